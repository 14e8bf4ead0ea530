from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.features.messages.lines.layout import LINE
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER, Fault
from relay.telegram import post_queue
from relay.telegram.courier import Courier, subjects_of
from relay.telegram.post import Button, Place, Post, SentPost, Upload
from relay.telegram.post_queue import Batch, Kind, Priority
from tests.clock import frozen

QUESTION, NEWS = Kind("question", Priority.QUESTION), Kind("news", Priority.PUSH)
YES = [[Button("Yes", "question:1")]]


@pytest.fixture
def wait(wsl, telegram):
    """Time passes only when it is told to."""
    wsl.ok("send", "wsl", "macmini", "알림", "What this imports must not see the frozen datetime.")
    with frozen(ignore=["relay.store", "_pytest.timing"]) as time:

        def wait(seconds):
            time.tick(seconds)
            telegram.clock_offset += seconds

        yield wait


def drain(machine, *kinds):
    courier = Courier(machine.rt, kinds)
    while due := [chat for chat, turn in courier.look().items() if not turn.wait]:
        courier.post_next(due[0])


def test_the_most_urgent_goes_first_and_each_post_is_remembered(wsl, telegram, wait):
    for number in range(7):
        post_queue.add(wsl.rt, NEWS, str(number), Place(), Post(f"news {number}"))
    whole = Post("whole", file=Upload("a.txt", b"\xff\0"))
    post_queue.add(wsl.rt, QUESTION, "q", Place("wsl", OWNER), whole, Post("ok?", buttons=YES))
    drain(wsl)
    document, question, *news = telegram.messages("wsl")
    assert (document.words, question.buttons) == ("whole", {"Yes": "question:1"})
    assert [each.text for each in news] == ["news 0", "news 1", "news 2"]
    sent = SentPost(telegram.bots["wsl"].id, OWNER, question.id)
    assert post_queue.about(wsl.rt, sent) == [("question", "q")]


def test_a_question_does_not_follow_a_document_that_was_refused(wsl, telegram, wait):
    empty = Post("whole", file=Upload("a.txt", b""))
    post_queue.add(wsl.rt, QUESTION, "q", Place(), empty, Post("ok?", buttons=YES))
    post_queue.add(wsl.rt, Kind("wordless", Priority.PUSH), "w", Place())
    post_queue.add(wsl.rt, NEWS, "n", Place(), Post("behind them"))
    drain(wsl)
    assert telegram.lines("wsl") == ["behind them"]


def test_a_long_queue_is_read_only_as_far_as_its_kind_looks_ahead(wsl, telegram, wait):
    class Joined(Kind):
        def compose(self, rt, turn):
            return Batch(Post(" ".join(entry.subject for entry in turn.waiting)), turn.waiting)

    kind = Joined("joined", Priority.ANSWER, lookahead=3)
    with wsl.rt.db.transaction():
        post_queue.add_all(wsl.rt, kind, "abcde", Place())
    drain(wsl, kind)
    assert telegram.lines("wsl") == ["a b c", "d e"]


def test_edits_are_coalesced_to_two_a_minute_unless_they_are_urgent(wsl, telegram, wait):
    post_queue.add(wsl.rt, NEWS, "n", Place(), Post("0", buttons=YES))
    for second in range(80):
        post_queue.edit(wsl.rt, NEWS, "n", Post(str(second), buttons=YES))
        drain(wsl)
        wait(1)
    assert telegram.count("editMessageText") == 2
    assert 56 <= int(telegram.lines("wsl")[0]) <= 64
    post_queue.edit(wsl.rt, NEWS, "n", Post("closed"), soon=True)
    drain(wsl)
    assert [(each.text, each.buttons) for each in telegram.messages("wsl")] == [("closed", {})]


def test_an_edit_that_crosses_its_post_is_not_lost(wsl, telegram):
    post_queue.add(wsl.rt, QUESTION, "q", Place(), Post("ok?", buttons=YES))
    telegram.round_trip = 0.2
    with ThreadPoolExecutor() as pool:
        posting = pool.submit(drain, wsl)
        eventually(lambda: wsl.rt.db.value("SELECT 1 FROM limiters"))
        post_queue.edit(wsl.rt, QUESTION, "q", Post("withdrawn"), soon=True)
        posting.result()
    drain(wsl)
    assert [(each.text, each.buttons) for each in telegram.messages("wsl")] == [("withdrawn", {})]


def test_a_reaction_waits_for_a_quiet_chat_and_may_fail(wsl, telegram, wait):
    first = wsl.ok("send", "wsl", "macbook", "알림", "하나")
    for emoji in "👀👍":
        post_queue.react(wsl.rt, LINE, first, emoji)
    wait(10)
    second = wsl.ok("send", "wsl", "macbook", "알림", "둘")
    wait(0.5)
    drain(wsl)
    assert telegram.count("setMessageReaction") == 0
    wait(5)
    drain(wsl)
    assert [each.reaction for each in telegram.messages("macbook")] == ["👍", None]
    telegram.fail(Fault.bad_gateway(), "setMessageReaction")
    post_queue.react(wsl.rt, LINE, second, "👀")
    wait(5)
    drain(wsl)
    assert (telegram.count("setMessageReaction"), post_queue.queues(wsl.rt)) == (2, [])


@pytest.mark.parametrize(("chat", "seconds_between_sends"), [(OWNER, 2), (GROUP, 6)])
def test_a_full_outbox_leaves_half_of_the_allowance_to_plain_sends(
    wsl, telegram, wait, chat, seconds_between_sends
):
    telegram.flood_limits, place = True, Place("wsl", chat)
    for number in range(40):
        for kind in (QUESTION, NEWS):
            post_queue.add(wsl.rt, kind, str(number), place, Post("x"))
    for _ in range(30):
        drain(wsl)
        wsl.rt.poster.post(place.route(wsl.rt.settings), Post("plain"))
        wait(seconds_between_sends)
    assert {call.status for call in telegram.calls("sendMessage")} == {200}
    assert telegram.lines("wsl", chat).count("x") > 20


def test_a_tap_that_overtakes_telegrams_answer_still_finds_its_subject(wsl, telegram):
    telegram.round_trip = 0.6
    post_queue.add(wsl.rt, QUESTION, "1", Place(), Post("Sure?", buttons=YES))
    with ThreadPoolExecutor() as pool:
        pool.submit(drain, wsl)
        post = eventually(lambda: telegram.find("wsl", "Sure?"))
        sent = SentPost(telegram.bots["wsl"].id, OWNER, post.id)
        assert subjects_of(wsl.rt, sent) == [("question", "1")]
