from hypothesis import given
from hypothesis import strategies as st

from relay.protocol.header import MessageType
from relay.protocol.states import QUEUED, TRANSITIONS, Event, State, advance, is_open

COMMAND = MessageType.ORDER
NEWS = [Event.ACCEPTED, Event.DELIVERED, Event.TAKEN, Event.ANSWERED]


def walk(kind, events):
    path = [QUEUED]
    for event in events:
        path.append(advance(kind, path[-1], event) or path[-1])
    return path


@given(st.lists(st.sampled_from(Event)))
def test_nothing_follows_an_answer(events):
    path = walk(COMMAND, events)
    answered = [status for status in path if status.detail == "answered"]
    assert answered == [path[-1]] * len(answered)
    assert not any(is_open(COMMAND, status) for status in answered)


@given(st.lists(st.sampled_from(Event)))
def test_only_an_answer_completes_an_order(events):
    completed = {s.detail for s in walk(COMMAND, events) if s.state is State.COMPLETED}
    assert completed <= {"answered"}


@given(st.sampled_from(MessageType), st.lists(st.sampled_from(NEWS)), st.randoms())
def test_good_news_ends_the_same_in_any_order_and_however_often(kind, events, random):
    shuffled = random.sample(events * 2, len(events) * 2)
    assert walk(kind, shuffled)[-1] == walk(kind, events)[-1]


def test_what_is_taken_cannot_be_cancelled_and_only_a_failure_is_retried():
    for table in TRANSITIONS.values():
        assert all(before.detail != "taken" for before, e in table if e is Event.CANCELLED)
        assert {before.state for before, e in table if e is Event.RETRIED} == {State.FAILED}
