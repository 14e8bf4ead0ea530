"""Devices with no daemons, whose parcels the test carries. It is quick, and nothing races."""

from contextlib import contextmanager
from itertools import permutations

from relay.features.messages.receiving.arrivals import HANDLERS
from relay.sync.exchange import Exchange


class Lane:
    def __init__(self, *machines):
        self.ends = {}
        for machine in machines:
            self.boot(machine)
        self.carry()

    def boot(self, machine, handlers=HANDLERS):
        self.ends[machine.name] = Exchange(machine.rt, handlers)

    def carry(self, *machines):
        """Exchange parcels until nobody has news: between these, or between all."""
        names = [machine.name for machine in machines] or self.ends
        for _ in range(3):
            for one, other in permutations(names, 2):
                self.ends[other].accept(self.ends[one].pack(other).sealed, "direct")


@contextmanager
def inside(machine, agent="", handling=""):
    """Run commands as an agent or a hook would."""
    before = machine.env
    machine.env = before | {"RELAY_AGENT": agent, "RELAY_MESSAGE_ID": handling}
    try:
        yield
    finally:
        machine.env = before


def shown(machine, message_id):
    return machine.one("show", message_id, "--json")


def events(machine, message_id):
    return [entry["event"] for entry in shown(machine, message_id)["history"]]
