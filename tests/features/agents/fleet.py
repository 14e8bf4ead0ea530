"""Three devices with real stores and parcels, no daemons, and a pretend program for each agent.

The test decides when anything happens: a parcel arrives, a program speaks, a job takes a step.
"""

import os
from collections import Counter, deque
from contextlib import suppress
from itertools import count, permutations

from relay.errors import RelayError, TimedOut
from relay.features.agents import dispatcher, events, roster, store, tracker
from relay.features.agents.continuation import Continuation
from relay.features.agents.events import Ended, Ending, Leaving, Prompted, Source
from relay.features.agents.model import Agent, Seat
from relay.features.messages import api as messages
from relay.features.messages.sending.sender import order_from_owner
from relay.operations.context import Context, Face
from relay.operations.dispatch import call, parse
from relay.protocol.addresses import parse_address
from relay.protocol.ids import new_id
from relay.sync.exchange import Exchange
from relay.system.processes import Process


class Program:
    """Like Claude Code, it may go on by itself after a limit, unless it is told not to."""

    def __init__(self, device, name, *, continues):
        self.device, self.name, self.continues = device, name, continues
        self.address, self.numbers, self.is_running = f"{device.name}/{name}", count(), False
        self.heard, self.starts = [], 0
        self.start()

    @property
    def rt(self):
        return self.device.machine.rt

    def start(self):
        if not self.is_running:
            self.turn = self.at_work = self.prompt = self.waits_with = None
            self.is_running, self.unsent, self.additions = True, deque(), []
            self.starts += 1
            self.greet()

    def greet(self):
        folder, process = str(self.device.machine.home), Process.find(os.getpid())
        seat = Seat("claude", folder, process, self.name)
        if not (agent := store.get(self.rt, self.name)):
            store.save(self.rt, agent := Agent(self.name, seat))
        if not agent.is_running:
            tracker.record(self.rt, agent, events.Joined())

    def tell(self, *said):
        self.unsent.extend(said)

    def report(self):
        said, self.unsent = self.unsent, deque()
        return tracker.record(self.rt, store.get(self.rt, self.name), *said)

    def serve(self):
        match dispatcher.look_for_request(self.rt, self.report())[0]:
            case events.Prompt() as prompt:
                self.prompt, self.waits_with = prompt, None
            case events.Add() as addition:
                self.additions.append(addition)
            case events.Interrupt():
                self.end(Ending.INTERRUPTED)
            case events.Halt(message_id, background, was_limited):
                if self.prompt and self.prompt.message_id == message_id:
                    self.prompt = None
                self.additions = [each for each in self.additions if each.message_id != message_id]
                self.waits_with = None if was_limited else self.waits_with
                self.tell(events.Halted(message_id, background))

    def begin(self):
        if self.prompt and not self.turn:
            prompt, self.prompt = self.prompt, None
            self.heard.append(prompt.text)
            self._begin(prompt.message_id, Source.RELAY)

    def reset(self):
        if self.waits_with and not self.turn and self.rt.now() > self.waits_with[1]:
            order, self.waits_with = self.waits_with[0], None
            self._begin(order, Source.RESET)

    def step(self, command="pytest"):
        if self.turn:
            self.tell(events.Stepped(events.Doing.RUN, command))
            for addition in self.additions:
                self.heard.append(addition.text)
                self.tell(Prompted(self.turn, Source.RELAY, (addition.message_id,)))
            self.additions = []

    def end(self, ending=Ending.FINISHED, seconds=None):
        if self.turn:
            at = seconds and self.rt.now() + seconds
            if ending is Ending.LIMITED and at and self.continues:
                self.waits_with = self.at_work, at
            elif ending is Ending.FINISHED:
                self.device.fleet.finished[self.at_work] += 1
            ended = Ended(self.turn, ending, "Done.", resets_at=at, continues=self.continues)
            self.tell(ended, *(events.Declined(each.offer) for each in self.additions))
            self.turn, self.at_work, self.additions = None, None, []

    def leave(self, how=Leaving.VANISHED):
        self.tell(events.Left(how))
        self.is_running, self.turn, self.at_work, self.prompt = False, None, None, None
        self.waits_with = None
        self.report()

    def work(self):
        """Take whatever comes next, and finish it."""
        for act in (self.reset, self.serve, self.begin, self.end) if self.is_running else ():
            act()
        self.report()

    def _begin(self, order, source):
        self.turn, self.at_work = f"{self.starts}.{next(self.numbers)}", order
        self.tell(Prompted(self.turn, source, (order,)))


class Device(Continuation):
    def __init__(self, fleet, machine):
        super().__init__(machine.rt)
        self.fleet, self.machine, self.name = fleet, machine, machine.name
        self.is_awake, self.programs, self.published = True, {}, {}
        self.boot()

    def boot(self):
        self.rt, self.busy = self.machine.rt, {}
        kinds = self.rt.gather(lambda feature: feature.envelopes)
        self.exchange = Exchange(self.rt, {k: v for each in kinds for k, v in each.items()})

    def ask(self, device, operation, **fields):
        other = self.fleet.devices[device]
        yield
        if not other.is_awake:
            raise TimedOut(f"{device} did not answer")
        answer = operation(Context(other.rt), parse(operation.request, fields))
        yield
        return answer

    def start(self, name):
        yield
        self.programs[name].start()

    def tick(self):
        """Take one step of each job."""
        for key, job in self.jobs().items():
            self.busy[key] = self.busy.get(key) or job()
        self.busy = {key: steps for key, steps in self.busy.items() if next(steps, 0) is None}

    def publish(self):
        roster.tell_peers(self.rt)
        self.published = {peer: self.exchange.pack(peer).sealed for peer in self.exchange.peers}

    def read(self, other):
        if sealed := other.published.get(self.name):
            self.exchange.accept(sealed, "mailbox")

    def restore(self, backup):
        """Its daemon then finds its own mailbox, and its programs say how they stand."""
        self.machine.close()
        self.machine.ok("restore", backup)
        self.boot()
        for peer, sealed in self.published.items():
            self.exchange.restore(peer, self.exchange.open(sealed, own=True)[1])
        self.publish()
        for program in self.programs.values():
            if not program.is_running:
                program.leave()
                continue
            program.greet()
            standing, program.unsent = store.get(self.rt, program.name).standing, deque()
            program.tell(*(events.Unconfirmed(offer.key) for offer in standing.offers))
            if program.turn:
                program.tell(Prompted(program.turn, Source.KEYBOARD))
            elif standing.turn:
                program.tell(Ended(standing.turn.id, Ending.INTERRUPTED))
            program.report()

    def order(self, to, text="Fix it", **more):
        address = parse_address(to, self.rt.settings.table)
        return order_from_owner(self.rt, address, text, order_id=new_id(), **more).id

    def as_owner(self, operation, **fields):
        return call(operation, Context(self.rt, face=Face.CHAT), fields)

    def try_as_owner(self, operation, **fields):
        with suppress(RelayError):
            self.as_owner(operation, **fields)

    def get(self, order):
        return messages.get_message(self.rt, order)


class Fleet:
    def __init__(self, *machines, agents):
        self.devices = {machine.name: Device(self, machine) for machine in machines}
        self.finished, self.programs = Counter(), {}
        for number, address in enumerate(agents):
            device, name = self.devices[address.split("/")[0]], address.split("/")[1]
            program = Program(device, name, continues=number % 2 == 0)
            self.programs[address] = device.programs[name] = program
        self.carry()

    def awake(self):
        return [device for device in self.devices.values() if device.is_awake]

    def carry(self, rounds=2):
        for _ in range(rounds):
            for device in self.awake():
                device.publish()
            for one, other in permutations(self.awake(), 2):
                one.read(other)

    def settle(self):
        """Carry parcels and do jobs, and let no turn begin or end."""
        for _ in range(3):
            self.carry(1)
            for device in self.awake():
                for _ in range(3):
                    device.tick()
                for program in device.programs.values():
                    if program.is_running:
                        program.serve()
                    program.report()
        self.carry(1)
