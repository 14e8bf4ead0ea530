"""Stands in for Claude Code: a process, and the mod's end of the link, with turns made by hand."""

import http.client
import json
import os
import queue
import socket
import subprocess
import threading
import uuid
from collections import deque
from concurrent.futures import Future
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from relay import frames
from relay.features.agents.programs.claude.adapter import UNSENT_FOLDER
from relay.sandbox.machine import eventually


class StandIn:
    """`loses` is asked, of each answer from the daemon, whether it is lost on the way."""

    def __init__(self, machine, folder, *, patience=60, loses=lambda path: False, **variables):
        self.machine, self.folder = machine, machine.home / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        # With the variables of a tmux that runs the tests, relay would read that screen.
        self.process = subprocess.Popen(["sleep", "86400"], env={})
        self.conversation, self.link = str(uuid.uuid4()), str(uuid.uuid4())
        self.variables = {"CLAUDE_PID": str(self.process.pid)} | variables
        self.turn, self.prompt, self.halts, self.tasks = None, None, [], []
        # While this is clear, it puts off the end of a turn that it is asked to interrupt.
        self.obeys = threading.Event()
        self.obeys.set()
        self._patience, self._loses = patience, loses
        self._offers, self._given, self._withdrawn = queue.Queue(), [], set()
        self._additions, self._commands, self._refuses_reset = {}, queue.Queue(), False
        self._unsent, self._made, self._accepted = deque(), 0, 0
        self._lock, self._closed, self._open = threading.RLock(), threading.Event(), set()

    @property
    def socket(self):
        own = Path(frames.socket_address(str(self.machine.paths.state)))
        return str(own.with_name(frames.LINK_SOCKET_NAME))

    def join(self, *, has_mod=True):
        said = json.dumps({"session_id": self.conversation, "cwd": str(self.folder)})
        self.run("hook", "claude", "SessionStart", os.getpid(), stdin=said)
        if has_mod:
            self.hello()
            threading.Thread(target=self._serve, daemon=True).start()
        return self

    def run(self, *arguments, stdin=""):
        """Run a command inside the agent."""
        return self.machine.run(*arguments, stdin=stdin, variables=self.variables)

    def ok(self, *arguments, stdin=""):
        done = self.run(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def hello(self):
        session = {"session_id": self.conversation, "cwd": str(self.folder)}
        self.tell(
            "hello", **session, variables=self.variables, is_idle=self.turn is None, turn=self.turn
        )

    def tell(self, name, **data):
        """Send an event now if the daemon is there, and otherwise when it is back."""
        with self._lock:
            self._made += 1
            self._unsent.append({"number": self._made, "name": name, "data": data})
            self._flush()

    def offer(self):
        """Wait for the next prompt that relay puts to it, and return its text."""
        self.prompt = self._offers.get(timeout=self._patience)
        return self.prompt["text"]

    def decline(self, **fields):
        self.tell("declined", offer=self.prompt["offer"], **fields)

    def begin(self, text=None, kind="composer"):
        """Begin a turn, by default with the next offer, and return its prompt unless withdrawn."""
        text = text or self.offer()
        with self._lock:
            is_offer = self.prompt and text == self.prompt["text"]
            if is_offer and self.prompt["offer"] in self._withdrawn:
                return None
            return self._begin(text, kind)

    def _begin(self, text, kind):
        is_offer = self.prompt and text == self.prompt["text"]
        self._refuses_reset |= bool(is_offer)
        cause = ("relay", self.prompt["message_id"]) if is_offer else (kind, text)
        name, self.turn = (
            "prompt.submit" if self.turn else "turn.start",
            self.turn or uuid.uuid4().hex,
        )
        self.tell(name, turnId=self.turn, cause=dict(zip(("kind", "text"), cause, strict=True)))
        return text

    def end(self, words="Done.", reason="answer", crons=(), usage=None, **failure):
        """End the turn. `reason="error"` takes `error`, such as `server_error`."""
        with self._lock:
            turn, self.turn = self.turn, None
            work = {"tasks": [{"id": t} for t in self.tasks], "crons": [{"id": c} for c in crons]}
            ending = {"reason": reason, "answer": words, "failure": failure or None}
            self.tell("turn.complete", turnId=turn, **ending, **work, **usage or {})
            self.decline_additions()

    def step(self, tool="Bash", **arguments):
        """Begin a tool call: `step(command="ls")`, or `step("Edit", file_path="a.py")`."""
        self.tell("step", tool=tool, input={name: str(each) for name, each in arguments.items()})

    def say(self, text):
        self.tell("words", text=text)

    def plan(self, *todos):
        """Each is its text and one of `pending`, `in_progress` and `completed`."""
        self.tell("todos", todos=[{"content": text, "status": state} for text, state in todos])

    def measure(self, percent=None, resets_at=None, **figures):
        """`percent` is of the five hours. The figures are `context`, `model` and `models`."""
        limits = [] if percent is None else [_five_hours(percent, resets_at)]
        self.tell("usage", rateLimits=limits, **figures)

    def meet_limit(self, resets_at=None, *, continues=True):
        """End the turn at a usage limit. If it `continues`, it is to go on with `reset`."""
        self._refuses_reset = False
        self.measure(100, resets_at)
        usage = {"rateLimits": [_five_hours(100, resets_at)], "continues": continues}
        self.end("", "error", usage=usage, error="rate_limit")

    def reset(self):
        """Go on by itself after a limit. Return False if it refuses to, as the mod would."""
        with self._lock:
            return not self._refuses_reset and bool(self._begin("The limit has reset.", "reset"))

    def cancel_wait(self):
        """Press Escape while it waits for a limit to lift."""
        self._refuses_reset = True
        self.tell("wait.cancelled")

    def additions(self, count=1):
        """Wait until this many additions are open, and return their texts."""
        eventually(lambda: len(self._additions) >= count, self._patience)
        return [each["text"] for each in list(self._additions.values())]

    def hear(self):
        """Wait for an addition, let the model read the oldest, and return its text."""
        self.additions()
        with self._lock:
            addition = self._additions.pop(next(iter(self._additions)))
            cause = {"kind": "relay", "text": addition["message_id"]}
            self.tell("prompt.submit", turnId=self.turn, cause=cause)
        return addition["text"]

    def decline_additions(self, why=""):
        """Decline those that are open, as the end of a turn does."""
        with self._lock:
            while self._additions:
                addition = self._additions.pop(next(iter(self._additions)))
                self.tell("declined", offer=addition["offer"], why=why)

    def command(self, outcome="done", output=""):
        """Wait for a command, run it, and return its name and arguments.

        The other outcomes are `unknown`, `needs_keyboard`, `failed`, and `turn` for a skill.
        """
        command = self._commands.get(timeout=self._patience)
        name, arguments = command["name"], command["arguments"]
        if outcome == "turn":
            self.prompt = command | {"text": f"/{name}"}
            self.begin(self.prompt["text"])
            return name, arguments
        if (name, outcome) == ("clear", "done"):
            self.conversation = str(uuid.uuid4())
            self.hello()
        elif (name, outcome) == ("model", "done"):
            self.measure(model=(output := output or arguments))
        self.tell("ran", command=command, outcome=outcome, output=output)
        return name, arguments

    def quit(self):
        """End as after its user's `/exit`."""
        self._leave("prompt_input_exit")

    def close(self):
        """End as when its terminal is closed."""
        self._leave("other")

    def _leave(self, reason):
        self.tell("session.end", reason=reason)
        with self._lock:
            if self._unsent:
                folder, own = self.machine.paths.state / UNSENT_FOLDER, self.process.pid
                left = [{"pid": own, "link": self.link, **each} for each in self._unsent]
                folder.mkdir(exist_ok=True)
                (folder / f"{own}.json").write_text(json.dumps(left))
        self.kill()

    def ask(self, tool, suggestions=(), **fields):
        """Open a permission prompt. The future's `close` answers it at the keyboard."""
        permission = {"key": uuid.uuid4().hex, "tool_name": tool, "tool_input": fields}
        permission["suggestions"] = suggestions
        decided = Future()
        decided.close = lambda: self.tell("permission.over", key=permission["key"])
        self.tell("permission", **permission)
        fields = {"permission": permission, "after": self._made}

        def wait():
            while not self._closed.is_set():
                if (reply := self._post("/decision", fields)) and reply["kind"] == "Decision":
                    if reply["decision"]:
                        decided.close()
                    return decided.set_result(reply["decision"])
                self._closed.wait(0.1)
            return decided.set_result(None)

        threading.Thread(target=wait, daemon=True).start()
        return decided

    def kill(self):
        self._closed.set()
        self.process.kill()
        self.process.wait()
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self):
        while not self._closed.is_set():
            fields = self._flush() and {"accepted": self._accepted, "offers": self._given}
            request = (fields and self._post("/next", fields)) or {"kind": None}
            match request["kind"]:
                case "Prompt":
                    self._given = [request["offer"]]
                    self._offers.put(request)
                case "Command":
                    self._given = [request["offer"]]
                    self._commands.put(request)
                case "Add":
                    with self._lock:
                        self._given.append(request["offer"])
                        self._additions[request["message_id"]] = request
                        if self.turn != request["turn"]:
                            self.decline_additions()
                case "Interrupt" if self.obeys.is_set() and self.turn == request["turn"]:
                    self.end("", "aborted")
                case "Halt":
                    self.tasks = [task for task in self.tasks if task not in request["background"]]
                    with self._lock:  # Whoever sees the halt then finds its prompt withdrawn.
                        self.halts.append(request)
                        self._withdrawn.update(self._given)
                        self._additions.pop(request["message_id"], None)
                        self._refuses_reset |= request["was_limited"]
                        self.tell("halted", **request)
                case "Hello":
                    self.hello()
                case _:
                    self._closed.wait(0.1)

    def _flush(self):
        with self._lock:
            while self._unsent and self._post("/event", self._unsent[0]) is not None:
                self._accepted = self._unsent.popleft()["number"]
            return not self._unsent

    def _post(self, path, fields):
        """Return the daemon's answer, or None if there is none."""
        body = json.dumps({"pid": self.process.pid, "link": self.link, **fields})
        with closing(http.client.HTTPConnection("relay")) as client:
            self._open.add(connection := socket.socket(socket.AF_UNIX))
            client.sock = connection
            try:
                connection.connect(self.socket)
                client.request("POST", path, body)
                response = client.getresponse()
                answer = json.load(response) if response.status == 200 else None
            except (OSError, http.client.HTTPException):
                return None
            finally:
                self._open.remove(connection)
        return None if self._loses(path) else answer


def _five_hours(percent, resets_at):
    when = resets_at and datetime.fromtimestamp(resets_at, UTC).isoformat()
    return {"kind": "five_hour", "percentUsed": percent, "resetsAt": when}


def roster(machine):
    return {each["address"]: each["activity"] for each in machine.rows("agents", "--json")}


def wait_for_activity(machine, order, activity):
    """Return the note that comes with it."""

    def has_it():
        shown = machine.one("show", order, "--json")
        return shown["activity"] == activity and shown

    return eventually(has_it)["activity_note"]
