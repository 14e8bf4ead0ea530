"""The judge of orders must name each broken promise."""

from dataclasses import replace

import pytest

from tests.faults.orders import Order, Verdict, judge

DONE, STALLED, WORKING = ("COMPLETED", None), ("WAITING", "stalled"), ("WAITING", "working")
SOUND = Order("a", "macbook", "wsl", "reply", code=0, begun=1, ends=[STALLED, STALLED])


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, Verdict.OPEN),
        ({"replied": True, "ends": [DONE, DONE]}, Verdict.ANSWERED),
        ({"code": 1, "begun": 0}, Verdict.REFUSED),
        ({"was_allowed": True, "owner_said_yes": True}, Verdict.OPEN),
        ({"was_allowed": True}, Verdict.UNAPPROVED),
        ({"begun": 0}, Verdict.LOST),
        ({"begun": 2}, Verdict.TWICE),
        ({"code": 1}, Verdict.TWICE),
        ({"ends": [WORKING, STALLED]}, Verdict.FALSE_ACTIVITY),
        ({"truth": "working"}, Verdict.FALSE_ACTIVITY),
        ({"ends": [DONE, DONE]}, Verdict.FALSE_ACTIVITY),
        ({"replied": True, "ends": [STALLED, DONE]}, Verdict.UNANSWERED),
        ({"updates": ["a.1"]}, Verdict.UPDATES),
        ({"updates": ["a.1"], "thread": ["a.1", "a.1"]}, Verdict.UPDATES),
    ],
)
def test_each_order_gets_its_class(changes, verdict):
    assert judge(replace(SOUND, **changes))[0] is verdict
