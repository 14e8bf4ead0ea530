"""The agent `api` of a device: a stand-in for Claude Code that loses hook events, and dies."""

import itertools
import json
import os
import re
import threading
import time

from tests.faults.orders import Order
from tests.features.agents.standin import StandIn

SCRIPTS = ("reply", "approval", "question", "die", "silent", "escape", "error", "reply")
# The last order of each agent, which is still in hand when the stores are read.
ENDINGS = {"macbook": "reply at last", "wsl": "work on", "macmini": "stay blocked"}
LOST_HOOKS = 0.1
# How long a prompt waits for the phone, before someone presses Escape.
PATIENCE_SECONDS = 9
TRIED = ("a lost prompt hook", "a lost stop hook", "an agent's death", "an update", "a yes", "a no")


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
            self._program.close()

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
        self._program = StandIn(self._device, "api", patience=0.5)
        self._hook("SessionStart", source="startup")
        # If that was lost, it joins when someone next types in it.
        joined = "SELECT 1 FROM agents WHERE running AND instr(record, ?)"
        while not (self._device.peek(joined, self._program.conversation) or self._closed.wait(0.5)):
            self._hook("UserPromptSubmit", prompt="hello")
            self._hook("Stop")

    def _next_prompt(self):
        try:
            return self._program.offer()
        except (OSError, ValueError):  # None has come, or the daemon died while it wrote.
            return None

    def _turn(self, prompt):
        program = self._program
        if self._hook("UserPromptSubmit", prompt=prompt):
            return
        program.remember(prompt)
        program.record("busy")
        order = self._world.orders[re.search(r"order-\w+-\d+", prompt)[0]]
        order.begun += 1
        order.truth = "working"
        ending = self._work(order, re.search(r"relay message (\w+)", prompt)[1])
        order.truth = "stalled"
        if order.script == "die":
            self._world.seen["an agent's death"] += 1
            program.close()
            self._start()
            return
        # A Stop that is refused prolongs the turn, and this agent still has nothing to say.
        if ending and self._hook(ending, last_assistant_message="Hm."):
            self._hook(ending)
        program.record("idle")
        self.has_done_its_last |= order.script in ENDINGS.values()

    def _hold_on(self):
        self.has_done_its_last = True
        self._closed.wait()

    def _work(self, order, order_id):
        """Return the hook that ends the turn, if one does."""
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
            case "silent":
                return "Stop"
            case "error":
                return "StopFailure"
            case "escape" | "die":
                return None
        order.replied = self._call("reply", "--queue", order_id, "done").returncode == 0
        return "Stop"

    def _ask_approval(self, order):
        program, decisions = self._program, []
        call = {"tool_name": "Bash", "tool_input": {"command": f"rm {order.tag}"}}
        program.record("waiting")
        order.truth = "blocked"
        hook = self._world.spawn(lambda: decisions.append(self._hook("PermissionRequest", **call)))
        hook.join(PATIENCE_SECONDS)
        if order.script == "stay blocked":
            self._hold_on()
            return
        program.record("busy")
        order.truth = "working"
        while hook.is_alive():
            self._hook("PostToolUse", **call)
            hook.join(1)
        if decision := decisions[0]:
            behavior = decision["hookSpecificOutput"]["decision"]["behavior"]
            self._note_answer(order, behavior == "allow")

    def _note_answer(self, order, is_yes):
        if is_yes is not None:
            order.was_allowed |= is_yes
            self._world.seen["a yes" if is_yes else "a no"] += 1

    def _hook(self, event, **fields):
        if self._closed.is_set():
            return None
        if self._dice.random() < LOST_HOOKS:
            kind = {"UserPromptSubmit": "prompt", "Stop": "stop"}.get(event, "other")
            self._world.seen[f"a lost {kind} hook"] += 1
            return None
        said = self._program.said(event, **fields)
        printed = self._call("hook", "claude", event, os.getpid(), stdin=said).stdout
        return json.loads(printed) if printed else None

    def _call(self, *arguments, **options):
        done, _, _ = self._device.call(*arguments, **options, variables=self._program.variables)
        if "Traceback" in done.stderr:
            self._world.troubles.append(f"{arguments[0]} crashed in an agent: {done.stderr}")
        time.sleep(0.05)
        return done
