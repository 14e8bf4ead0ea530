"""The agent `api` of a device: a stand-in for Claude Code that loses answers, and dies."""

import itertools
import queue
import re
import threading
import time
from concurrent.futures import wait

from tests.faults.orders import Order
from tests.features.agents.standin import StandIn

SCRIPTS = ("reply", "approval", "question", "die", "silent", "escape", "error", "background")
# The last order of each agent, which is still in hand when the stores are read.
ENDINGS = {"macbook": "reply at last", "wsl": "work on", "macmini": "stay blocked"}
LOST_ANSWERS = 0.1
# How long a prompt waits for the phone, before someone presses Escape.
PATIENCE_SECONDS = 9
TRIED = (
    "a lost answer to /next",
    "a lost answer to /event",
    "an agent's death",
    "an update",
    "a yes",
    "a no",
)


class Agent:
    def __init__(self, world, device):
        self._world, self._device = world, device
        self._dice = world.dice(f"agent {device.name}")
        self._numbers, self._program = itertools.count(1), None
        self._scripts = itertools.cycle(self._dice.sample(SCRIPTS, len(SCRIPTS)))
        self._closed = threading.Event()
        self.has_done_its_last = False

    def close(self):
        self._closed.set()
        if self._program:
            self._program.kill()

    def is_behind(self):
        return sum(o.code == 0 and not o.begun for o in self._own_orders()) > 1

    def be_given(self, origin, script=None):
        """Have a device's lead order work, and return whether that exited 0."""
        name = self._device.name
        tag = f"order-{name}-{next(self._numbers)}"
        order = Order(tag, origin.name, name, script or next(self._scripts))
        self._world.orders[tag] = order
        words = f"{origin.name}/lead", f"{name}/api", "명령", f"{tag} please"
        order.code = origin.call("send", "--queue", "--deadline", "365d", *words)[0].returncode
        return order.code == 0

    def live(self):
        self._start()
        while not self._closed.is_set():
            if prompt := self._next_prompt():
                self._turn(prompt)

    def _own_orders(self):
        return [o for o in list(self._world.orders.values()) if o.destination == self._device.name]

    def _start(self):
        self._program = StandIn(self._device, "api", patience=0.5, loses=self._loses)
        # Its hook, like its commands, waits while the device's store is being meddled with.
        self._program.run = lambda *words, stdin: self._call(*words, stdin=stdin)
        self._program.join()

    def _loses(self, path):
        if is_lost := self._dice.random() < LOST_ANSWERS:
            self._world.seen[f"a lost answer to {path}"] += 1
        return is_lost

    def _next_prompt(self):
        try:
            return self._program.offer()
        except queue.Empty:
            return None

    def _turn(self, prompt):
        program = self._program
        if not program.begin(prompt):
            return
        if not (tag := re.search(r"order-\w+-\d+", prompt)):
            program.end("Hm.")  # It is reminded, and still has nothing to say.
            return
        order = self._world.orders[tag[0]]
        order.begun += 1
        order.truth = "working"
        ending = self._work(order, program.prompt["message_id"])
        order.truth = "stalled"
        if order.script == "die":
            self._world.seen["an agent's death"] += 1
            program.kill()
            self._start()
        elif not self._closed.is_set():
            program.end("Hm.", ending)
        self.has_done_its_last |= order.script in ENDINGS.values()

    def _hold_on(self):
        self.has_done_its_last = True
        self._closed.wait()

    def _work(self, order, order_id):
        """Return the reason that Claude Code gives for the end of the turn."""
        update = f"{order.tag}.{order.begun}"
        if self._call("update", order_id, update).returncode == 0:
            order.updates.append(update)
            self._world.seen["an update"] += 1
        match order.script:
            case "approval" | "stay blocked":
                self._ask_approval(order)
            case "question":
                asked = self._call("ask", "--yes-no", "--wait", PATIENCE_SECONDS, f"{order.tag}?")
                self._note_answer(order, {0: True, 3: False}.get(asked.returncode))
            case "work on":
                self._hold_on()
            case "background":
                self._program.tasks = [order.tag]
                self._program.end("It is building.")
                self._program.begin(f"<task-id>{order.tag}</task-id>", "task-notification")
                self._program.tasks = []
            case "silent" | "error" | "escape" | "die":
                return {"silent": "answer", "error": "error"}.get(order.script, "aborted")
        if self._closed.is_set():
            return "aborted"
        order.replied = self._call("reply", "--queue", order_id, "done").returncode == 0
        return "answer"

    def _ask_approval(self, order):
        order.truth = "blocked"
        asking = self._program.ask("Bash", command=f"rm {order.tag}")
        wait([asking], PATIENCE_SECONDS)
        if order.script == "stay blocked":
            self._hold_on()
            return
        asking.close()
        order.truth = "working"
        if asking.done() and (decision := asking.result()):
            self._note_answer(order, decision["behavior"] == "allow")

    def _note_answer(self, order, is_yes):
        if is_yes is not None:
            order.was_allowed |= is_yes
            self._world.seen["a yes" if is_yes else "a no"] += 1

    def _call(self, *arguments, **options):
        done, _, _ = self._device.call(*arguments, **options, variables=self._program.variables)
        if "Traceback" in done.stderr:
            self._world.troubles.append(f"{arguments[0]} crashed in an agent: {done.stderr}")
        time.sleep(0.05)
        return done
