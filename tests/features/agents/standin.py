"""Stands in for Claude Code: a process, an inbox socket, its record, and hooks fired by hand."""

import json
import os
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

from relay.sandbox.machine import eventually


class StandIn:
    def __init__(self, machine, folder, *, patience=60, **variables):
        self.machine, self.folder = machine, machine.home / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(["sleep", "86400"])
        self.conversation = str(uuid.uuid4())
        self._short = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self._inbox = socket.socket(socket.AF_UNIX)
        self._inbox.bind(f"{self._short.name}/inbox")
        self._inbox.listen()
        self._inbox.settimeout(patience)
        self.variables = {
            "CLAUDE_PID": str(self.process.pid),
            "CLAUDE_CODE_MESSAGING_SOCKET": self._inbox.getsockname(),
            "CLAUDE_CODE_MESSAGING_TOKEN": "inbox-token",
        } | variables
        self.record("idle")

    @property
    def transcript(self):
        return self.machine.home / f".claude/projects/p/{self.conversation}.jsonl"

    def remember(self, prompt):
        self.transcript.parent.mkdir(parents=True, exist_ok=True)
        with self.transcript.open("a") as file:
            print(json.dumps(prompt), file=file)

    def said(self, event, **fields):
        common = {"session_id": self.conversation, "cwd": str(self.folder)}
        return json.dumps(
            {"hook_event_name": event, "transcript_path": str(self.transcript), **common, **fields}
        )

    def hook(self, event, **fields):
        """Run relay's hook, and return what it decided."""
        out = self.ok("hook", "claude", event, os.getpid(), stdin=self.said(event, **fields))
        return json.loads(out) if out else None

    def ok(self, *arguments, stdin=""):
        """Run a command inside the agent."""
        done = self.machine.run(*arguments, stdin=stdin, variables=self.variables)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def record(self, status):
        path = Path(self.machine.home, f".claude/sessions/{self.process.pid}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"status": status}))

    def offer(self):
        """Wait for the next prompt that relay puts to it."""
        connection, _ = self._inbox.accept()
        with connection, connection.makefile() as lines:
            auth, prompt = map(json.loads, lines)
        assert auth == {"type": "auth", "token": "inbox-token"}
        return prompt["message"]["content"]

    def begin(self, prompt=None):
        """Begin a turn, by default with the next offer, and return its prompt."""
        prompt = prompt or self.offer()
        self.record("busy")
        assert self.hook("UserPromptSubmit", prompt=prompt) is None
        return prompt

    def end(self, words="Done.", **fields):
        """End the turn unless the hook prolongs it, and return the reason that it gives if so."""
        if decision := self.hook("Stop", last_assistant_message=words, **fields):
            return decision["reason"]
        self.record("idle")
        return None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self._inbox.close()
        self._short.cleanup()


def roster(machine):
    return {each["address"]: each["activity"] for each in machine.rows("agents", "--json")}


def wait_for_activity(machine, order, activity):
    """Return the note that comes with it."""
    eventually(lambda: machine.one("show", order, "--json")["activity"] == activity)
    return machine.one("show", order, "--json")["activity_note"]
