"""The rules of turns and runs, against a pretend program that does all that real ones do."""

import random
from collections import Counter, deque
from dataclasses import replace
from itertools import count

import pytest

from relay.features.agents import events, turns
from relay.features.agents.events import Ended, Ending, Interrupt, Prompted, Source
from relay.features.agents.model import Offer, Purpose, Standing
from relay.features.agents.runs import STAGES, Stage
from relay.features.agents.turns import Act, Facts, Known, advance
from relay.features.agents.turns.endings import BACKGROUND_SECONDS


class World:
    """A store, a dispatcher and a program. What the program says arrives late, and in order."""

    def __init__(self, seed=0):
        self.dice, self.numbers, self.now = random.Random(seed), count(), 0.0
        self.standing, self.runs, self.effects = Standing(), [], []
        # The store: each order that is not over, those that wait for a reader, and how each ended.
        self.orders, self.waiting, self.ends = {}, [], {}
        # The program: its queued prompt, its turn and that turn's order, and its work by order.
        self.prompt, self.turn, self.at_work, self.work = None, None, None, {}
        self.unsent, self.begun, self.said = deque(), Counter(), {}
        self.is_typed_in, self.outlasted = False, set()
        self.record(events.Joined())

    def facts(self):
        offered = self.standing.offer and self.standing.offer.message_id
        known = {k: v for k, v in self.orders.items() if k not in self.waiting or k == offered}
        return Facts("api", "c", self.now, known)

    def record(self, event=None):
        self.standing, runs, effects = advance(self.standing, self.runs, event, self.facts())
        self.runs = [run for run in runs if run.stage is not Stage.OVER]
        self.effects += effects
        for act, order, text in effects:
            if act is Act.TAKE and order in self.waiting:
                self.waiting.remove(order)
            elif act is Act.ANSWER:
                assert self.orders[order].takes_last_words
                assert not self.orders[order].is_to_stop
                assert self.said[text] == order, "the words were about something else"
                self.close(order, "answered")
            elif act is Act.CONFIRM_STOP:
                if self.standing.is_running and order not in self.outlasted:
                    assert order not in (self.at_work, *self.work.values()), "the work goes on"
                self.close(order, "stopped")
        assert len({run.order for run in self.runs}) == len(self.runs)

    def close(self, order, how):
        assert order not in self.ends
        self.ends[order] = how
        del self.orders[order]
        self.waiting = [each for each in self.waiting if each != order]

    # People

    def order(self, by_owner=None):
        by_owner = self.dice.random() < 0.6 if by_owner is None else by_owner
        self.orders[order := f"order {next(self.numbers)}"] = Known(True, takes_last_words=by_owner)
        self.waiting.append(order)
        return order

    def stop(self):
        if self.orders:
            order = self.dice.choice([*self.orders])
            if order in self.facts().messages:
                self.orders[order] = replace(self.orders[order], is_to_stop=True)
            else:
                self.close(order, "cancelled")

    def expire(self):
        """A deadline ends only an order that is not taken."""
        if self.waiting and not self.standing.offer:
            self.close(self.waiting[0], "expired")

    def wait(self):
        self.now += self.dice.choice([1, 60, BACKGROUND_SECONDS / 2])
        for run in self.runs:  # Work that lasts so long is a server, and no longer the order's.
            if run.stage is Stage.PARKED and self.now - run.since > BACKGROUND_SECONDS:
                self.outlasted.add(run.order)
        self.record()

    def type(self):
        if not self.turn:
            self.turn = f"turn {next(self.numbers)}"
        self.is_typed_in = True
        self.unsent.append(Prompted(self.turn, Source.KEYBOARD))

    # The daemon

    def deliver(self):
        if self.unsent:
            self.record(self.unsent.popleft())

    def dispatch(self):
        """Like the mod, the program asks for a request only once all its events are in."""
        if self.unsent:
            return
        self.record()
        wanted = [each for each, known in self.facts().messages.items() if not known.is_to_stop]
        standing, request = self.standing, turns.stopping(self.standing, self.runs, wanted)
        if isinstance(request, Interrupt):
            self.end(Ending.INTERRUPTED)
        elif request:
            self.prompt = (
                None if self.prompt and self.prompt[1] == request.message_id else self.prompt
            )
            self.work = {k: v for k, v in self.work.items() if k not in request.background}
            self.unsent.append(events.Halted(request.message_id, request.background))
        elif not (standing.turn or standing.offer):
            owed = [run.order for run in self.runs if run.stage in (Stage.OWING, Stage.DUE)]
            for order in self.waiting[:]:
                if self.orders[order].is_to_stop:
                    self.close(order, "cancelled")
            if order := next(iter(owed + self.waiting), None):
                purpose = Purpose.RESUME if owed else Purpose.BEGIN
                standing.offers.append(Offer(f"offer {next(self.numbers)}", order, purpose))
                self.prompt = standing.offer.key, order, bool(owed)

    def doubt(self):
        if self.standing.offer and not self.unsent:
            self.record(events.Unconfirmed(self.standing.offer.key))

    # The program

    def begin(self):
        if self.prompt and not self.turn:
            (_, order, is_reminder), self.prompt = self.prompt, None
            assert self.ends.get(order) not in ("stopped", "cancelled", "expired")
            self.begun[order] += not is_reminder
            self.start(order, Source.RELAY, order)

    def decline(self):
        if self.prompt:
            self.unsent.append(events.Declined(self.prompt[0], self.dice.choice(["", "blocked"])))
            self.prompt = None

    def start(self, order, source, subject):
        self.turn, self.at_work, self.is_typed_in = f"turn {next(self.numbers)}", order, False
        self.unsent.append(Prompted(self.turn, source, (subject,)))

    def spawn(self):
        if self.turn:
            self.work[f"task {next(self.numbers)};"] = self.at_work

    def finish_work(self):
        """Its notice begins a turn, or enters the one that is running."""
        if self.work and not self.turn:
            order = self.work.pop(task := self.dice.choice([*self.work]))
            self.start(order, Source.BACKGROUND, task)
        elif self.work:
            task = self.dice.choice([*self.work])
            del self.work[task]
            self.unsent.append(Prompted(self.turn, Source.BACKGROUND, (task,)))

    def reply(self):
        if self.at_work in self.orders:
            self.close(self.at_work, "replied")

    def end(self, ending=None):
        if self.turn:
            ending = ending or self.dice.choice([Ending.FINISHED] * 6 + [*Ending])
            self.said[words := f"words {next(self.numbers)}."] = (
                not self.is_typed_in and self.at_work
            )
            self.unsent.append(Ended(self.turn, ending, words, frozenset(self.work), wakes=True))
            self.turn = self.at_work = None

    def crash(self):
        """What it had not yet told the daemon is lost with it."""
        self.unsent.clear()
        self.prompt, self.turn, self.at_work, self.work = None, None, None, {}
        self.record(events.Left(events.Leaving.VANISHED))
        self.record(events.Joined())

    def act(self, *steps):
        for step in steps:
            getattr(self, step)()
            while self.unsent:
                self.deliver()

    def stage(self, order):
        return next((run.stage for run in self.runs if run.order == order), self.ends.get(order))


WEIGHTS = {"deliver": 12, "dispatch": 8, "begin": 6, "end": 5, "order": 3, "spawn": 2, "wait": 2}
WEIGHTS |= dict.fromkeys(("stop", "expire", "type", "reply", "finish_work"), 1)
WEIGHTS |= dict.fromkeys(("decline", "doubt", "crash"), 0.4)


def test_under_any_events_an_order_begins_once_and_is_not_left_working():
    ends = Counter()
    for seed in range(200):
        world = World(seed)
        for step in world.dice.choices([*WEIGHTS], [*WEIGHTS.values()], k=120):
            getattr(world, step)()
        for _ in range(12 + 6 * len(world.orders)):
            world.act("deliver", "end", "dispatch", "begin", "finish_work", "wait")
        assert max(world.begun.values(), default=0) <= 1, seed
        assert not world.waiting, seed
        assert {run.order: run.stage for run in world.runs} == dict.fromkeys(
            world.orders, Stage.STALLED
        ), seed
        assert not any(known.is_to_stop for known in world.orders.values()), seed
        ends.update(world.ends.values())
    assert ends.keys() == {"answered", "replied", "stopped", "cancelled", "expired"}


def test_every_stage_but_the_last_can_be_left():
    assert {stage for stage, _ in STAGES} == set(Stage) - {Stage.OVER}


def test_only_its_own_background_work_keeps_an_order_open_and_not_for_ever():
    world = World()
    server = world.order(by_owner=True)
    world.act("dispatch", "begin", "spawn")
    world.end(Ending.FINISHED)
    question = world.order(by_owner=True)
    world.act("deliver", "dispatch", "begin")
    world.end(Ending.FINISHED)
    world.act("deliver")
    assert (world.stage(server), world.stage(question)) == (Stage.PARKED, "answered")
    assert [effect.message_id for effect in world.effects if effect.act is Act.UPDATE] == [server]

    world.now += BACKGROUND_SECONDS + 1
    world.act("dispatch", "begin")
    world.end(Ending.FINISHED)
    world.act("deliver")
    assert world.stage(server) == "answered"


@pytest.mark.parametrize(("meddling", "stage"), [("finish_work", "answered"), ("type", "owing")])
def test_a_typed_prompt_spoils_the_last_words_and_a_subagents_end_does_not(meddling, stage):
    world = World()
    order = world.order(by_owner=True)
    world.act("dispatch", "begin", "spawn", "finish_work", meddling)
    world.end(Ending.FINISHED)
    world.act("deliver")
    assert world.stage(order) == stage


def test_a_turn_that_goes_on_after_a_limit_and_late_proof_both_end_a_stall():
    world = World()
    order = world.order(by_owner=True)
    world.act("dispatch", "doubt")
    assert world.stage(order) is Stage.STALLED
    world.act("begin")
    assert world.stage(order) is Stage.BEGUN
    world.end(Ending.LIMITED)
    world.start(order, Source.RESET, "")
    world.end(Ending.FINISHED)
    world.act("deliver")
    assert world.stage(order) == "answered"


def test_a_typed_id_takes_nothing():
    world = World()
    order = world.order()
    world.record(Prompted("turn", Source.RELAY, (order,)))
    assert (world.waiting, world.runs) == ([order], [])


def test_a_prompt_that_waits_through_a_clear_begins_in_the_new_conversation():
    world = World()
    order = world.order()
    world.act("dispatch")
    world.record(events.Joined())
    world.act("begin")
    assert world.stage(order) is Stage.BEGUN
    assert Act.STALL not in [effect.act for effect in world.effects]
