"""Who gets which item."""

import random

from relay.features.board.matching import Availability, Candidate, Opening, match
from relay.protocol.addresses import Address

ROLES, ENGINES = ("coder", "reviewer", "writer"), ("claude", "codex")
ADDRESSES = [Address(device, name) for device in ("wsl", "macmini") for name in "abc"]
AT_HAND = (Availability.IDLE, Availability.BUSY)


def some(dice, things):
    return dice.sample(things, dice.randint(0, len(things)))


def a_night(dice):
    states = [Availability.IDLE] * 3 + list(Availability)
    agents = [
        Candidate(at, dice.choice(ENGINES), some(dice, ROLES), dice.choice(states), at.agent != "c")
        for at in some(dice, ADDRESSES)
    ]
    openings = [
        Opening(str(n), dice.choice(ADDRESSES))
        if dice.random() < 0.15
        else Opening(
            str(n),
            role=dice.choice(ROLES),
            engine=dice.choice(("", "", *ENGINES)),
            authors=dice.sample([*map(str, ADDRESSES), "a"], dice.randint(0, 2)),
        )
        for n in range(dice.randint(0, 8))
    ]
    return openings, agents, dice.sample(ADDRESSES, dice.randint(0, 2))


def may_have(opening, agents):
    if opening.to:
        return {opening.to}
    suited = [a for a in agents if opening.role in a.roles and opening.engine in ("", a.engine)]
    authors = [a for a in suited if {str(a.address), a.address.agent} & {*opening.authors}]
    if any(a not in authors and a.availability in AT_HAND for a in suited):
        suited = [a for a in suited if a not in authors]
    return {a.address for a in suited if a.availability is Availability.IDLE}


def test_each_item_goes_to_one_agent_that_may_have_it_and_none_waits_needlessly():
    made = 0
    for seed in range(2000):
        openings, agents, holders = a_night(random.Random(seed))
        given = match(openings, agents, holders)
        made += len(given)
        assert len({*given.values()} - {*holders}) == len(given), seed
        for place, opening in enumerate(openings):
            allowed = may_have(opening, agents) - {*holders}
            if opening.id in given:
                assert given[opening.id] in allowed, seed
                continue
            ahead = [o for n, o in enumerate(openings) if n < place or (o.to and not opening.to)]
            assert allowed <= {given.get(each.id) for each in ahead}, seed
    assert made > 2000


def test_a_running_specialist_goes_before_one_that_must_start_or_can_do_more():
    a, b, c = ADDRESSES[:3]
    agents = [
        Candidate(a, "claude", ["coder"], Availability.IDLE, is_running=False),
        Candidate(b, "claude", ["coder", "reviewer"], Availability.IDLE),
        Candidate(c, "claude", ["coder"], Availability.IDLE),
    ]
    openings = [Opening("1", role="coder"), Opening("2", role="reviewer")]
    assert match([*openings, Opening("3", role="coder")], agents, ()) == {"1": c, "2": b, "3": a}
