"""The ledger must name each broken promise, and accept no excuse without its evidence."""

from dataclasses import replace

import pytest

from tests.faults.ledger import Ledger, Record, Sent, Taken, Verdict, classify

NOW = 10_000
EXPIRED, CANCELLED = "FAILED expired", "FAILED cancelled"


class Story:
    """Messages from macbook to wsl. A send takes a second, and so does a `recv`."""

    def __init__(self):
        self.ledger = Ledger()

    def send(self, tag, at, kind="notice", code=0, **facts):
        sent = Sent(tag, kind, "macbook", "wsl", "text", at, at + 1, code, f"id-{tag}")
        self.ledger.sent.append(replace(sent, **facts))

    def order(self, tag, at, lifetime=100, **facts):
        self.send(tag, at, "command", lifetime=lifetime, **facts)

    def reply(self, tag, at, to, **facts):
        self.send(tag, at, "result", origin="wsl", destination="macbook", answers=to, **facts)

    def take(self, tag, at, **facts):
        taken = Taken(tag, "wsl", f"id-{tag}", "text", len(self.ledger.taken), at, at + 1)
        self.ledger.taken.append(replace(taken, **facts))

    def ends(self, tag, ours, theirs=None, **facts):
        for device, status in (("macbook", ours), ("wsl", theirs)):
            if status:
                self.ledger.records.append(Record(tag, device, status, **facts))

    def verdict(self, tag):
        return classify(self.ledger, NOW)[tag][0]


@pytest.fixture
def story():
    return Story()


@pytest.mark.parametrize("kind", ["notice", "result", "envelope"])
@pytest.mark.parametrize(
    ("times", "verdict"), [(0, Verdict.LOST), (1, Verdict.DELIVERED), (2, Verdict.TWICE)]
)
def test_an_accepted_message_must_be_taken_exactly_once(story, kind, times, verdict):
    story.send("a", 0, kind)
    for _ in range(times):
        story.take("a", 5)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize("change", [{"device": "macmini"}, {"id": "other"}, {"content": "txet"}])
def test_it_must_arrive_as_it_was_sent_and_where(story, change):
    story.send("a", 0)
    story.take("a", 5, **change)
    assert story.verdict("a") is Verdict.ALTERED


def test_a_message_that_nobody_sent_is_noticed(story):
    story.take("stray", 5)
    assert story.verdict("stray") is Verdict.ALTERED


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        ({"at": 2}, Verdict.OUT_OF_ORDER),
        ({"at": 0.5}, Verdict.DELIVERED),
        ({"at": 2, "origin": "macmini"}, Verdict.DELIVERED),
        ({"at": 2, "kind": "envelope"}, Verdict.DELIVERED),
    ],
)
def test_order_binds_the_sends_of_one_pair_that_did_not_overlap(story, second, verdict):
    story.send("a", 0)
    story.send("b", **second)
    story.take("b", 5)
    story.take("a", 6)
    assert (story.verdict("a"), story.verdict("b")) == (verdict, Verdict.DELIVERED)


@pytest.mark.parametrize(
    ("ours", "theirs", "taken", "verdict"),
    [
        (None, None, False, Verdict.REFUSED),
        ("FAILED uncertain", None, False, Verdict.REFUSED),
        ("FAILED uncertain", None, True, Verdict.AFTER_EXIT_1),
        ("FAILED uncertain", "COMPLETED delivered", False, Verdict.AFTER_EXIT_1),
        ("COMPLETED sent", None, False, Verdict.UNCLEAR),
    ],
)
def test_after_exit_1_the_destination_must_know_nothing(story, ours, theirs, taken, verdict):
    story.send("a", 0, code=1)
    story.ends("a", ours, theirs)
    if taken:
        story.take("a", 5)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize("told", [{"code": -9}, {"code": 1, "error": "Traceback"}, {"id": None}])
def test_a_crash_or_a_missing_id_is_no_answer(story, told):
    story.send("a", 0, **told)
    assert story.verdict("a") is Verdict.UNCLEAR


@pytest.mark.parametrize(
    ("cancel", "ours", "theirs", "verdict"),
    [
        ("cancelled", CANCELLED, None, Verdict.CANCELLED),
        ("asked", CANCELLED, CANCELLED, Verdict.CANCELLED),
        (None, CANCELLED, CANCELLED, Verdict.LOST),
        ("asked", CANCELLED, None, Verdict.LOST),
        ("asked", "WAITING sent", None, Verdict.LOST),
        ("asked", CANCELLED, "WAITING delivered", Verdict.DISAGREED),
    ],
)
def test_cancelled_needs_a_cancel_that_was_granted(story, cancel, ours, theirs, verdict):
    story.order("a", 0, cancel=cancel)
    story.ends("a", ours, theirs)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize(
    ("cancel", "status", "verdict"),
    [
        ("asked", "COMPLETED taken", Verdict.DELIVERED),
        ("asked", CANCELLED, Verdict.AFTER_CANCEL),
        ("cancelled", "COMPLETED taken", Verdict.AFTER_CANCEL),
    ],
)
def test_only_a_cancel_that_was_not_granted_may_be_taken(story, cancel, status, verdict):
    story.send("a", 0, cancel=cancel)
    story.take("a", 5)
    story.ends("a", status, status)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize(("at", "verdict"), [(50, Verdict.LOST), (150, Verdict.EXPIRED)])
def test_expired_is_no_excuse_if_a_later_message_came_in_time(story, at, verdict):
    story.order("a", 0)
    story.ends("a", EXPIRED, EXPIRED)
    story.send("b", 2)
    story.take("b", at)
    assert story.verdict("a") is verdict


def test_expired_is_no_excuse_before_the_deadline(story):
    story.order("a", 0, lifetime=2 * NOW)
    story.send("b", 0)
    story.order("c", 0)
    story.ledger.seen_expired["c"] = 50
    for tag in "abc":
        story.ends(tag, EXPIRED)
    assert [*map(story.verdict, "abc")] == [Verdict.LOST, Verdict.LOST, Verdict.EXPIRED_EARLY]


@pytest.mark.parametrize(("acked", "verdict"), [(True, Verdict.LOST), (False, Verdict.EXPIRED)])
def test_expired_is_no_excuse_for_what_was_acknowledged_and_not_stored(story, acked, verdict):
    story.order("a", 0)
    story.ends("a", EXPIRED, acknowledged=acked)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize(
    ("at", "verdict"), [(99, Verdict.DELIVERED), (110, Verdict.AFTER_DEADLINE)]
)
def test_an_order_is_not_handed_over_past_its_deadline(story, at, verdict):
    story.order("a", 0)
    story.take("a", at)
    story.ends("a", EXPIRED, EXPIRED)
    assert story.verdict("a") is verdict


@pytest.mark.parametrize(
    ("reply", "ours", "theirs", "result", "agreed"),
    [
        ({}, "COMPLETED answered", "COMPLETED answered", "id-r", True),
        ({"failed": True}, "FAILED answered", "FAILED answered", "id-r", True),
        ({"code": 1}, EXPIRED, EXPIRED, None, True),
        ({}, EXPIRED, "COMPLETED answered", "id-r", False),
        ({}, "COMPLETED answered", None, "id-r", False),
        ({}, EXPIRED, EXPIRED, None, False),
        ({}, "COMPLETED answered", "COMPLETED answered", "id-other", False),
        ({"failed": True}, "COMPLETED answered", "COMPLETED answered", "id-r", False),
        ({"code": 1}, "COMPLETED answered", "COMPLETED answered", "id-r", False),
        ({"code": 1}, "WAITING taken", "WAITING taken", None, False),
    ],
)
def test_both_ends_must_agree_with_each_other_and_with_the_reply(
    story, reply, ours, theirs, result, agreed
):
    story.order("a", 0)
    story.take("a", 5)
    story.reply("r", 7, to="a", **reply)
    story.ends("a", ours, theirs, result_id=result)
    assert story.verdict("a") is (Verdict.DELIVERED if agreed else Verdict.DISAGREED)


@pytest.mark.parametrize(
    ("ours", "verdict"), [("WAITING taken", Verdict.DELIVERED), ("WAITING sent", Verdict.DISAGREED)]
)
def test_an_order_that_is_still_open_is_taken_at_both_ends(story, ours, verdict):
    story.order("a", 0, lifetime=2 * NOW)
    story.take("a", 5)
    story.ends("a", ours, "WAITING taken")
    assert story.verdict("a") is verdict


@pytest.mark.parametrize(
    ("slow_files", "verdict"), [(True, Verdict.OVERTAKEN), (False, Verdict.OUT_OF_ORDER)]
)
def test_only_a_file_that_was_reported_slow_excuses_being_overtaken(story, slow_files, verdict):
    story.send("a", 0)
    story.send("b", 10)
    story.take("b", 100)
    story.take("a", 110)
    story.ends("a", "COMPLETED taken", "COMPLETED taken", slow_files=slow_files)
    assert story.verdict("a") is verdict
