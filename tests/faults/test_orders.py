"""The judge of orders must name each broken promise."""

from dataclasses import replace

import pytest

from tests.faults import orders
from tests.faults.orders import End, Order, Stint, Verdict, finished, has_ended, judge


def both(status, activity=None, **facts):
    return dict.fromkeys(("macbook", "wsl"), End(status, activity, **facts))


CUT, AT_WORK = Stint("wsl", 1, 2), Stint("wsl", 1)
HEIR = Stint("macmini", 3, 4, was_warned=True, has_finished=True)
DONE = Order(
    "a",
    "macbook",
    "wsl",
    code=0,
    stints=[CUT, HEIR],
    ends=both(orders.ANSWERED),
    closed_at=5,
    results={"r": ["macmini", "macbook"]},
)
OPEN = replace(DONE, stints=[CUT], ends=both("WAITING taken", "stalled"), results={})
STOPPED = replace(OPEN, is_doomed=True, ends=both(orders.CANCELLED))
ADDED = replace(OPEN, stints=[], heard=1, ends=both(orders.JOINED))
QUEUED = replace(OPEN, stints=[], ends=both("WAITING delivered", is_taken=False))


@pytest.mark.parametrize(
    ("order", "changes", "verdict"),
    [
        (DONE, {}, Verdict.ANSWERED),
        (DONE, {"stints": [replace(CUT, ended=3.5), HEIR]}, Verdict.AT_ONCE),
        (DONE, {"stints": [HEIR, AT_WORK]}, Verdict.AT_ONCE),
        (DONE, {"stints": [CUT, replace(HEIR, was_warned=False)]}, Verdict.AGAIN),
        (DONE, {"stints": [replace(CUT, has_finished=True), HEIR]}, Verdict.AGAIN),
        (DONE, {"stints": [Stint("wsl", 1, 2, False, True, "", True), HEIR]}, Verdict.ANSWERED),
        (DONE, {"closed_at": 2.5}, Verdict.AGAIN),
        (DONE, {"code": 1}, Verdict.AGAIN),
        (DONE, {"results": {}}, Verdict.RESULTS),
        (DONE, {"results": {"r": ["macmini"]}}, Verdict.RESULTS),
        (DONE, {"results": {"r": ["macbook"], "s": ["wsl"]}}, Verdict.RESULTS),
        (DONE, {"stints": [CUT]}, Verdict.RESULTS),
        (DONE, {"ends": DONE.ends | {"wsl": End("WAITING taken")}}, Verdict.DISAGREED),
        (DONE, {"was_allowed": True, "owner_said_yes": True}, Verdict.ANSWERED),
        (DONE, {"was_allowed": True}, Verdict.UNAPPROVED),
        (DONE, {"updates": ["a.1"], "thread": ["a.1"]}, Verdict.ANSWERED),
        (DONE, {"updates": ["a.1"]}, Verdict.UPDATES),
        (DONE, {"updates": ["a.1"], "thread": ["a.1", "a.1"]}, Verdict.UPDATES),
        (OPEN, {}, Verdict.OPEN),
        (OPEN, {"stints": [AT_WORK]}, Verdict.FALSE_ACTIVITY),
        (OPEN, {"ends": both("WAITING taken", "working")}, Verdict.FALSE_ACTIVITY),
        (OPEN, {"stints": [CUT, HEIR]}, Verdict.RESULTS),
        (STOPPED, {}, Verdict.STOPPED),
        (STOPPED, {"closed_at": 1.5}, Verdict.UNSTOPPED),
        (STOPPED, {"stints": [CUT, Stint("wsl", 6, 7, was_warned=True)]}, Verdict.UNSTOPPED),
        (STOPPED, {"ends": OPEN.ends}, Verdict.UNSTOPPED),
        (STOPPED, {"is_doomed": False}, Verdict.LOST),
        (ADDED, {}, Verdict.JOINED),
        (ADDED, {"heard": 0}, Verdict.ADDITION),
        (ADDED, {"heard": 0, "is_kept": True}, Verdict.JOINED),
        (ADDED, {"heard": 2}, Verdict.ADDITION),
        (ADDED, {"stints": [CUT]}, Verdict.ADDITION),
        (ADDED, {"was_left_out": True}, Verdict.ADDITION),
        (QUEUED, {}, Verdict.LOST),
        (QUEUED, {"ends": {}}, Verdict.LOST),
        (QUEUED, {"ends": {}, "code": 1}, Verdict.REFUSED),
        (QUEUED, {"ends": both("WAITING delivered", "held")}, Verdict.OPEN),
        (QUEUED, {"ends": both(orders.EXPIRED, is_taken=False)}, Verdict.EXPIRED),
    ],
)
def test_each_order_gets_its_class(order, changes, verdict):
    assert judge(replace(order, **changes))[0] is verdict


def test_open_and_expired_orders_count_against_the_share_that_must_finish():
    expired = replace(QUEUED, ends=both(orders.EXPIRED, is_taken=False))
    assert finished([DONE, OPEN, expired, STOPPED, ADDED, replace(QUEUED, code=1)]) == (1, 3)


def test_the_run_waits_only_for_what_can_still_come_right():
    assert all(map(has_ended, [DONE, STOPPED, ADDED, replace(ADDED, heard=2)]))
    assert not any(map(has_ended, [OPEN, QUEUED, replace(DONE, results={})]))
