"""The agent `api` of a device: a stand-in for Claude Code that meets what each order scripts."""

import json
import queue
import re
import threading
import time

from relay.features.agents.turns.limits import GRACE_SECONDS
from relay.protocol.times import MINUTE
from tests.faults import clocks
from tests.faults.orders import Stint
from tests.features.agents.standin import StandIn

# Whoever has the order next meets the rest of its script, and then finishes it.
SCRIPTS = (
    ("approval",),
    ("approval", "background"),
    ("watched",),
    ("question", "long limit"),
    ("addition",),
    ("addition", "crash"),
    ("crash", "approval"),
    ("silence",),
    ("escape",),
    ("refused login",),
    ("passing error",),
    ("limit",),
    ("limit that it outlasts",),
    ("limit that it oversleeps",),
    ("long limit",),
    # In these the work goes on until it is stopped.
    ("stop",),
    ("approval", "stop"),
    ("limit that it outlasts", "stop"),
    ("escape", "stop"),
)
LOST_ANSWERS = 0.1
# How long a turn waits for the phone.
PATIENCE_SECONDS = 12
# Only the long limit outlasts `fallback_after`.
_LIMIT_SECONDS, _LONG_LIMIT_SECONDS = 30, 18 * MINUTE
# The real time for which a wait lasts before the rest is skipped. A long one leaves time for a
# hand-over, unless that has been made.
_NAP_SECONDS, _LONG_NAP_SECONDS = 1.5, 12
_WARNINGS = re.compile("whose work was cut short|had this order before you")
_STANDING = "SELECT record -> '$.standing' FROM agents WHERE name = 'api'"
# What a run must see, each with a script that brings it about.
TRIED = {
    "a lost answer to /next": (),
    "a lost answer to /event": (),
    "an update": (),
    "a yes": ("approval",),
    "a no": ("approval",),
    "an addition": ("addition",),
    "a turn stopped": ("question", "stop"),
    "a tap on Stop": ("escape", "stop"),
    "going on after: crash": ("crash",),
    "going on after: limit": ("limit",),
    "going on after: passing error": ("passing error",),
    "going on by itself": ("limit that it outlasts",),
    "going on by Go on": ("escape",),
    "going on after: refused login": ("refused login",),
    "hand-over by fallback": ("long limit",),
}


class _Program(StandIn):
    """It leaves the ending of turns to the agent's thread, so that a stint's times are exact."""

    def __init__(self, device, loses):
        super().__init__(device, "api", patience=0.25, loses=loses)
        self.obeys.clear()
        self._interrupted = None

    @property
    def is_interrupted(self):
        return self._closed.is_set() or self.turn == self._interrupted

    def catch_up(self):
        """Repeat the events that a full disk has refused, as the mod does each second."""
        self._flush()

    def hear_any(self):
        with self._lock:
            self.catch_up()
            return self.hear() if self._additions else None

    def _post(self, path, fields):
        answer = super()._post(path, fields)
        if answer and answer.get("kind") == "Interrupt":
            self._interrupted = answer["turn"]
        return answer


class _Cut(Exception):
    """The turn ends here, by calling its argument."""


class Agent:
    def __init__(self, world, device):
        self._world, self._device = world, device
        self._dice = world.dice(f"agent {device.name}")
        self._program, self._closed = None, threading.Event()
        self._stint = None
        # The order that it goes on with by itself, its id, and when.
        self._resuming = None
        self._idle_since = 0

    def close(self):
        self._closed.set()
        if self._program:
            self._program.kill()

    def note_restore(self):
        if self._stint and not self._stint.has_finished:
            self._stint.is_doubted = True

    def live(self):
        self._start()
        while not self._closed.is_set():
            try:
                self._obey(self._program.offer())
            except queue.Empty:
                self._idle()

    def _start(self, conversation=None):
        self._program, self._resuming = _Program(self._device, self._loses), None
        self._program.conversation = conversation or self._program.conversation
        # Its hook, like its commands, waits while the device's store is being meddled with.
        self._program.run = lambda *words, stdin: self._call(*words, stdin=stdin)
        self._program.join()

    def _loses(self, path):
        if is_lost := self._dice.random() < LOST_ANSWERS:
            self._world.seen[f"a lost answer to {path}"] += 1
        return is_lost

    def _idle(self):
        """Go on by itself at a reset. Otherwise let the time pass that relay waits for."""
        self._act(self._program.catch_up)
        if self._resuming and clocks.true_time() >= self._resuming[2]:
            (order, order_id, _), self._resuming = self._resuming, None
            began = time.monotonic()
            if self._act(self._program.reset):
                self._world.seen["going on by itself"] += 1
                stint = Stint(self._device.name, began, was_warned=True, is_doubted=order.by_owner)
                self._work(order, order_id, stint)
        elif (idle := time.monotonic() - self._idle_since) > _NAP_SECONDS:
            wait, is_halted = self._next_try() - clocks.true_time(), bool(self._program.halts)
            is_long = wait > GRACE_SECONDS and idle < _LONG_NAP_SECONDS and not is_halted
            if wait > 0 and not is_long:
                self._world.hurry(wait)

    def _next_try(self):
        standing = json.loads(self._device.peek(_STANDING) or "{}")
        if not (limit := standing.get("limit")):
            return standing.get("retry_at", 0)
        is_overdue = limit["continues"] and limit["until"] < clocks.true_time()
        return limit["until"] + is_overdue * GRACE_SECONDS

    def _obey(self, prompt):
        program, began = self._program, time.monotonic()
        if not self._act(program.begin, prompt):
            return
        order_id = program.prompt["message_id"]
        if "still waits for its result" in prompt:
            self._answer_reminder(order_id)
            return
        order = self._world.orders[re.search(r"order-\d+", prompt)[0]]
        for tag in order.additions:
            self._world.orders[tag].was_left_out |= f"{tag} " not in prompt
        # An addition that was unread at a hand-over comes with the order.
        for tag in set(re.findall(r"(order-\d+) please", prompt)) - {order.tag, *order.additions}:
            self._hear(order, tag)
        if order.stints:
            self._note_going_on(order)
        is_warned = bool(_WARNINGS.search(prompt))
        self._work(order, order_id, Stint(self._device.name, began, was_warned=is_warned))

    def _answer_reminder(self, order_id):
        """It says again what it has done, and otherwise has nothing to say."""
        text = self._device.peek("SELECT text FROM messages WHERE id = ?", order_id) or ""
        order = self._world.orders.get(text.partition(" ")[0])
        is_done = order and (order.heard or any(each.has_finished for each in order.stints))
        self._act(self._program.end, f"{order.tag} done" if is_done else "")

    def _note_going_on(self, order):
        request, order.last_request = order.last_request, None
        self._world.seen[f"going on after: {order.stints[-1].cut_by}"] += 1
        if order.stints[-1].device != self._device.name:
            self._world.seen[f"hand-over by {request or 'fallback'}"] += 1
        elif request:
            self._world.seen[f"going on by {request}"] += 1

    def _work(self, order, order_id, stint):
        program, self._stint = self._program, stint
        order.stints.append(stint)
        program.halts.clear()
        try:
            self._act(program.step, command=f"make {order.tag}")
            update = f"{order.tag}.{len(order.stints)}"
            if self._call("update", order_id, update).returncode == 0:
                order.updates.append(update)
                self._world.seen["an update"] += 1
            while order.steps:
                self._wait(order)
                stint.cut_by = order.steps.pop(0)
                self._meet(stint.cut_by, order, order_id)
            self._wait(order, lambda: not order.is_doomed)
            if not order.by_owner:
                self._reply(order, order_id)
            with self._device.admitted():
                stint.has_finished, stint.ended = True, time.monotonic()
                program.end(f"{order.tag} done")
        except _Cut as cut:
            stint.ended = time.monotonic()
            self._act(*cut.args)
        if program.process.poll() is not None and not self._closed.wait(self._dice.choice((0, 2))):
            self._start(self._dice.choice((program.conversation, None)))
        self._idle_since = time.monotonic()

    def _reply(self, order, order_id):
        words = "reply", "--queue", order_id, f"{order.tag} done"
        self._wait(order, lambda: self._call(*words).returncode == 0)
        self._stint.has_finished, self._stint.is_doubted = True, False

    def _meet(self, step, order, order_id):
        program = self._program
        match step:
            case "approval" | "watched":
                self._ask_approval(order, is_watched=step == "watched")
            case "question":
                asked = self._call("ask", "--yes-no", "--wait", PATIENCE_SECONDS, f"{order.tag}?")
                self._note_answer(order, {0: True, 3: False}.get(asked.returncode))
            case "addition":
                self._world.owner.add_to(order, self._device.name)
                self._wait(order, lambda: order.additions, PATIENCE_SECONDS)
            case "background":
                self._act(self._wait_in_background, order)
            case "crash":
                raise _Cut(program.kill)
            case "silence":
                raise _Cut(program.end, "")
            case "escape":
                raise _Cut(program.end, "", "aborted")
            case "refused login" | "passing error":
                error = "server_error" if step == "passing error" else "authentication_failed"
                raise _Cut(lambda: program.end("", "error", error=error))
            case _:
                seconds = _LONG_LIMIT_SECONDS if step == "long limit" else _LIMIT_SECONDS
                resets_at = clocks.true_time() + seconds
                # A program waits for the reset only with the last turn that met a limit.
                resumes = step in ("limit that it outlasts", "long limit")
                self._resuming = (order, order_id, resets_at) if resumes else None
                raise _Cut(lambda: program.meet_limit(resets_at, continues=step != "limit"))

    def _wait(self, order, is_over=lambda: True, seconds=float("inf")):
        """Work on until something is so. Meanwhile it hears additions, and can be interrupted."""
        give_up = time.monotonic() + seconds
        while not self._program.is_interrupted:
            if text := self._act(self._program.hear_any):
                self._hear(order, re.search(r"order-\d+", text)[0])
            if is_over() or time.monotonic() > give_up:
                return
            time.sleep(0.1)
        self._world.seen["a turn stopped"] += 1
        raise _Cut(self._program.end, "", "aborted")

    def _hear(self, order, tag):
        self._world.orders[tag].heard += 1
        order.additions.append(tag)
        self._world.seen["an addition"] += 1

    def _wait_in_background(self, order):
        self._program.tasks = [order.tag]
        self._program.end("It is building.")
        self._program.begin(f"<task-id>{order.tag}</task-id>", "task-notification")
        self._program.tasks = []

    def _ask_approval(self, order, *, is_watched):
        """A watched order stays at work, and then blocked, until its origin shows each."""

        def is_shown(activity):
            end = order.ends.get(order.origin)
            return not is_watched or self._stint.is_doubted or (end and end.activity == activity)

        self._wait(order, lambda: is_shown("working"))
        order.is_blocked = True
        command = "rm unanswered" if is_watched else f"rm {order.tag}"
        asking = self._act(self._program.ask, "Bash", command=command)
        try:
            self._wait(order, lambda: is_watched or asking.done(), PATIENCE_SECONDS)
            self._wait(order, lambda: is_shown("blocked"))
        finally:
            self._act(asking.close)
            order.is_blocked = False
        if asking.done() and (decision := asking.result()):
            self._note_answer(order, decision["behavior"] == "allow")

    def _note_answer(self, order, is_yes):
        if is_yes is not None:
            order.was_allowed |= is_yes
            self._world.seen["a yes" if is_yes else "a no"] += 1

    def _act(self, action, *arguments, **options):
        """What it tells the daemon waits, like its commands, while the device is held still."""
        with self._device.admitted():
            return action(*arguments, **options)

    def _call(self, *arguments, **options):
        done, _, _ = self._device.call(*arguments, **options, variables=self._program.variables)
        if "Traceback" in done.stderr:
            self._world.troubles.append(f"{arguments[0]} crashed in an agent: {done.stderr}")
        return done
