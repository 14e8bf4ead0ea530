"""The state table, against a model of a program whose hooks and offers go missing."""

import random
from collections import Counter

import pytest

from relay.features.agents import turns
from relay.features.agents.turns import Act, Facts, Offered, Phase, Stage, Standing, advance


class World:
    """A store, a program and a daemon. The program's own record is always true."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loss = self.random.choice([0, 0.1, 0.5, 0.9])
        self.now, self.standing = 0.0, Standing()
        self.untaken, self.open, self.stopping, self.set_aside = [], set(), set(), set()
        self.by_owner, self.stalled, self.begun, self.reminded = set(), set(), Counter(), Counter()
        self.phase, self.inbox, self.conversation, self.turn = Phase.GONE, [], set(), []
        self.awaits_results = False

    def tell(self, event):
        offer = self.standing.offer
        facts = Facts(
            self.now,
            open=frozenset(self.open),
            stopping=frozenset(self.stopping),
            awaits_results=self.awaits_results,
            next=next((order for order in self.untaken if order not in self.set_aside), None),
            offer_was_read=bool(offer and offer.id in self.conversation),
        )
        self.standing, effects = advance(self.standing, event, facts)
        for effect in effects:
            self.carry_out(effect.act, effect.id)
        return {effect.act for effect in effects}

    def carry_out(self, act, order):
        if act is Act.OFFER and not self.is_lost():
            self.inbox.append(order)
        elif act is Act.TAKE:
            self.untaken.remove(order)
            self.stalled.discard(order)
        elif act in (Act.STALL, Act.SET_ASIDE):
            self.stalled.add(order)
            self.set_aside |= {order} if act is Act.SET_ASIDE else set()
        elif act is Act.REMIND:
            self.reminded[order] += 1
        elif act in (Act.ANSWER, Act.CONFIRM_STOP):
            assert order in (self.by_owner if act is Act.ANSWER else self.stopping)
            self.open.remove(order)

    def is_lost(self):
        return self.random.random() < self.loss

    def hook(self, event):
        return set() if self.is_lost() else self.tell(event)

    # What can happen.

    def an_order_arrives(self):
        self.untaken.append(order := f"order {self.now} {self.random.random()}")
        self.open.add(order)
        self.by_owner |= {order} if self.random.random() < 0.3 else set()

    def its_sender_stops_one(self):
        self.stopping |= set(sorted(self.open - set(self.untaken))[:1])

    def the_daemon_looks(self):
        self.now += self.random.choice([1, 1, 5, 25])
        self.read_inbox()
        self.tell(turns.Left() if self.phase is Phase.GONE else turns.Seen(self.phase))

    def read_inbox(self):
        while self.inbox and self.phase is Phase.IDLE:
            order = self.inbox.pop(0)
            offered = Offered(order, order in self.untaken, True, order in self.by_owner)
            if Act.REFUSE not in self.hook(turns.Prompted(offered)):
                self.phase, self.turn = Phase.WORKING, [order]
                self.conversation.add(order)
                self.begun[order] += 1

    def the_user_types(self):
        if self.phase in (Phase.IDLE, Phase.WORKING):
            self.hook(turns.Prompted())
            self.phase = Phase.WORKING

    def it_calls_a_tool(self):
        if self.phase is Phase.WORKING and Act.HALT in self.hook(turns.Stepping()):
            self.phase = Phase.IDLE

    def it_asks_or_is_answered(self):
        if self.phase is Phase.WORKING:
            self.hook(turns.Asked("call", "approval"))
            self.phase = Phase.BLOCKED
        elif self.phase is Phase.BLOCKED:
            self.hook(turns.Answered("call"))
            self.phase = Phase.WORKING

    def it_replies(self):
        if self.phase is Phase.WORKING:
            self.open -= set(self.turn)
            self.untaken = [order for order in self.untaken if order in self.open]

    def it_gives_an_order_or_gets_the_result(self):
        self.awaits_results = self.phase is Phase.WORKING and not self.awaits_results

    def its_turn_ends(self):
        ended = turns.Ended("words", has_background=self.random.random() < 0.2)
        if self.phase is Phase.WORKING and Act.REMIND not in self.hook(ended):
            self.phase = Phase.IDLE

    def it_is_interrupted(self):
        if self.phase in (Phase.WORKING, Phase.BLOCKED):
            self.hook(turns.Cut("interrupted"))
            self.phase = Phase.IDLE

    def it_dies_or_starts(self):
        if self.phase is Phase.GONE:
            self.tell(turns.Left())  # Joining notices that the last program has died.
            self.conversation = set()
            self.tell(turns.Opened())
        self.phase, self.inbox = Phase.IDLE if self.phase is Phase.GONE else Phase.GONE, []


HAPPENINGS = {
    World.an_order_arrives: 2,
    World.its_sender_stops_one: 1,
    World.the_daemon_looks: 10,
    World.read_inbox: 3,
    World.the_user_types: 1,
    World.it_calls_a_tool: 2,
    World.it_asks_or_is_answered: 2,
    World.it_replies: 2,
    World.it_gives_an_order_or_gets_the_result: 1,
    World.its_turn_ends: 5,
    World.it_is_interrupted: 1,
    World.it_dies_or_starts: 1,
}


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)])
def test_no_order_is_lost_begun_twice_or_left_working(seeds):
    begun = 0
    for seed in seeds:
        world = World(seed)
        for happening in world.random.choices([*HAPPENINGS], [*HAPPENINGS.values()], k=120):
            happening(world)
            assert max(world.begun.values(), default=0) <= 1, seed

        # From now on nothing is lost, and the agent neither replies nor waits.
        world.loss, world.awaits_results = 0, False
        if world.phase is Phase.GONE:
            world.it_dies_or_starts()
        for _ in range(8 * len(world.untaken) + 8):
            world.it_is_interrupted()
            world.now += turns.BACKGROUND_SECONDS
            world.the_daemon_looks()
        assert world.open <= world.stalled, seed
        assert set(world.untaken) <= world.set_aside, seed
        assert not world.stopping & world.open, seed
        assert set(world.standing.orders.values()) <= {Stage.STALLED}, seed
        assert max(world.begun.values(), default=0) <= 1, seed
        begun += len(world.begun)
    assert begun > len(seeds)


def play(*events, **facts):
    """Return the acts of each event, for an agent that has just joined."""
    standing, acts = Standing(Phase.IDLE), []
    for second, event in enumerate(events):
        known = Facts(second * turns.PROOF_SECONDS, frozenset("ab"), **facts)
        standing, effects = advance(standing, event, known)
        acts.append(" ".join(effect.act.name for effect in effects))
    return acts


ORDER = turns.Prompted(Offered("a", is_free=True, is_order=True))
OWNERS = turns.Prompted(Offered("a", is_free=True, is_order=True, by_owner=True))
END, IDLE = turns.Ended("words"), turns.Seen(Phase.IDLE)


def test_last_words_answer_only_an_owners_order_that_had_its_turn_to_itself():
    assert play(OWNERS, END) == ["TAKE", "ANSWER"]
    assert play(ORDER, END, END) == ["TAKE", "REMIND", "STALL"]
    assert play(OWNERS, turns.Prompted(), END) == ["TAKE", "", "REMIND"]
    assert play(turns.Prompted(), OWNERS, END) == ["", "TAKE", "REMIND"]


def test_a_turn_gets_one_order():
    second = turns.Prompted(Offered("b", is_free=True, is_order=True))
    assert play(ORDER, second) == ["TAKE", "REFUSE"]


def test_an_order_with_no_proof_is_offered_a_few_times_and_again_after_a_sign_of_life():
    acts = play(*[IDLE] * 8, turns.Prompted(), END, IDLE, IDLE, next="a")
    # One look after a long gap is not enough, since the program may have slept through it too.
    assert acts == [*["OFFER", ""] * 3, "STALL", "", "", "", "", "OFFER"]
