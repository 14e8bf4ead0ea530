from hypothesis import given
from hypothesis import strategies as st

from relay.telegram.limiter import Limiter, Priority

TRIES = st.lists(st.tuples(st.integers(0, 8), st.sampled_from(Priority)), max_size=60)


@given(st.sampled_from([(1, 3), (-1, 9)]), TRIES)
def test_no_span_of_time_holds_more_than_a_burst_and_a_third_of_the_allowance(chat, tries):
    chat_id, interval = chat
    limiter, now, sent = Limiter(7, chat_id), 1000, []
    for gap, priority in tries:
        now += gap
        assert bool(limiter.allowed(priority, now)) == (limiter.next_try(priority) <= now)
        if limiter.allowed(priority, now):
            limiter = limiter.spent(now)
            sent.append(now)
            assert all(len(sent) - n <= 8 + (now - at) / interval for n, at in enumerate(sent))


def test_a_question_finds_room_that_a_storm_cannot_use():
    limiter = Limiter(7, 1)
    while limiter.allowed(Priority.PUSH, 1000):
        limiter = limiter.spent(1000)
    allowed = [each for each in Priority if limiter.allowed(each, 1000)]
    assert allowed == [Priority.QUESTION, Priority.ANSWER, Priority.CRITICAL]
