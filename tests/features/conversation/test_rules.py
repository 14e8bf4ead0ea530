"""Whom the owner's words reach."""

from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relay.errors import RelayError
from relay.features.conversation.rules import (
    LAST_SECONDS,
    Doubt,
    Rule,
    Situation,
    addresses_meant,
    command_in,
    decide,
)
from relay.protocol.addresses import Address
from relay.protocol.devices import Devices

DEVICES, HERE = Devices(), Address("wsl")
API, WEB, BLOG = Address("wsl", "api"), Address("wsl", "web"), Address("macbook", "blog")
KNOWN = Situation(DEVICES, "wsl", {API: True, WEB: True, BLOG: False}, last=WEB)

NAMES = ("api", "web", "blog", "가계부", "docs-v2")
names = st.sampled_from(NAMES)
agents = st.sampled_from([Address(device.name, name) for device in DEVICES for name in NAMES])
situations = st.builds(
    Situation,
    st.just(DEVICES),
    st.just("wsl"),
    st.dictionaries(agents, st.booleans(), max_size=4),
    replied=st.lists(agents, max_size=2, unique=True),
    topic=st.none() | agents,
    used=st.none() | agents,
    default=st.none() | st.just(HERE) | agents,
    last=st.none() | agents,
    last_age=st.sampled_from([0, LAST_SECONDS, LAST_SECONDS + 1]),
)
prose = st.sampled_from(
    ["run it", "고쳐 줘", "see wsl/api: it fails", "https://a.example", "a\nb: c"]
)


def offered(verdict):
    return [(str(to), text) for to, text in verdict.choices]


def by_the_rules(known, name):
    """Return the candidates of the first rule that has any, after the first."""
    rules = [
        known.replied,
        [known.topic],
        [each for each in known.agents if each.agent == name],
        [known.used],
        [known.default],
        [known.last if known.last_age <= LAST_SECONDS else None],
        [each for each, is_running in known.agents.items() if is_running],
        [HERE],
    ]
    return next(found for each in rules if (found := [*filter(None, each)]))


@settings(max_examples=200)
@given(situations, st.none() | names, prose)
def test_the_first_rule_that_applies_decides_and_several_are_a_question(known, name, text):
    words = f"{name}: {text}" if name else text
    verdict, expected = decide(words, known), by_the_rules(known, name)
    assert isinstance(verdict, Doubt) == (len(expected) > 1)
    is_named = {each: each.agent == name and each in known.agents for each in expected}
    assert offered(verdict) == [(str(each), text if is_named[each] else words) for each in expected]


@settings(max_examples=40)
@given(situations, agents, prose, st.data())
def test_an_address_in_any_spelling_outranks_everything(known, to, text, data):
    device = data.draw(st.sampled_from(DEVICES.find(to.device).spellings))
    verdict = decide(f"{device.upper()}/{to.agent.upper()}: {text}", known)
    assert verdict == ((to, text), Rule.ADDRESS)


@settings(max_examples=200)
@given(situations, agents, prose, st.data())
def test_one_slip_in_an_address_never_reaches_another_agent(known, to, text, data):
    known = replace(known, agents={**known.agents, to: True})
    head = f"{to}:"
    at, typo = data.draw(st.integers(0, len(head) - 1)), data.draw(st.sampled_from("xz ;,."))
    start, end = head[:at], head[at:]
    slipped = [start + end[1:], start + typo + end[1:], start + typo + end]
    slipped += [start + end[1:2] + end[0] + end[2:]]
    for each in slipped:
        with suppress(RelayError):  # It is refused, as no agent's name.
            verdict = decide(f"{each} {text}", known)
            if str(to) not in dict(offered(verdict)):  # It spells the address of no agent.
                assert verdict.rule is Rule.ADDRESS
                assert verdict.choice.to.agent not in NAMES


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("wsl/api run it", [("wsl/api", "run it"), ("wsl/web", "wsl/api run it")]),
        ("wsl/api에게 고쳐", [("wsl/api", "고쳐"), ("wsl/web", "wsl/api에게 고쳐")]),
        ("wsl/apj: go", [("wsl/api", "go"), ("wsl/apj", "go")]),
        ("wls/api: go", [("wsl/api", "go"), ("wsl/web", "wls/api: go")]),
        ("@blog go", [("macbook/blog", "go"), ("wsl/web", "@blog go")]),
        ("mac: go", [("macbook", "go"), ("wsl/web", "mac: go")]),
        ("wsl/api /clear", [("wsl/api", "/clear")]),
    ],
)
def test_a_slip_offers_what_was_meant_and_where_the_words_would_go(words, expected):
    verdict = decide(words, KNOWN)
    assert (verdict.is_slip, offered(verdict)) == (True, expected)


@pytest.mark.parametrize(
    "words",
    ["api is down", "src/app.py: why?", "note: go", "mac api is slow", "src/api/a.py", "12:30 ok"],
)
def test_ordinary_words_are_no_slip(words):
    assert decide(words, KNOWN) == ((WEB, words), Rule.LAST)


def test_a_command_for_one_agent_is_not_prose_for_another():
    assert offered(decide("api: /clear", replace(KNOWN, topic=WEB))) == [("wsl/api", "/clear")]


def test_a_devices_name_means_the_device():
    known = replace(KNOWN, agents={Address("macbook", "wsl"): True, API: True})
    assert [addresses_meant(word, known) for word in ("wsl", "api")] == [[HERE], [API]]


def test_a_command_is_told_from_a_path_and_from_prose():
    commands = ["/clear", "/code-review now", "/plugin:skill", "/리뷰 지금"]
    others = ["/var/log 정리", "/tmp is full", "/a.py", "/login이 깨져", "`/clear`", "/ 2", "a /b"]
    assert [*filter(command_in, commands + others)] == commands
