from datetime import date

import pytest

from relay.features.finance.balance import check_balance
from relay.features.inbox.letters import Invalid
from tests.features.finance.samples import payload, sums

VERSION_1 = {
    "as_of": "2025-07-01",
    "owner_scope": "self_only",
    "accounts": [sums(5)],
    "totals": sums(5),
}


def check(content, version=2):
    check_balance(content, version, on=date(2025, 7, 19), owners=("self", "partner"))


@pytest.mark.parametrize(
    "content",
    [
        payload("2025-07-10"),
        payload("2025-07-20"),
        payload(self=0),
        payload(self=10_000_000_000),
        payload(self=5.0),
        payload(self=5) | {"accounts": [{"deposit": -1, "eval_amount": 6, "total": 5}]},
        payload(self=5, partner=9) | {"accounts": [sums(5), sums(9) | {"owner": "partner"}]},
        VERSION_1,
    ],
)
def test_the_edges_of_the_rules_pass(content):
    check(content)


@pytest.mark.parametrize("key", ["as_of", "accounts", "totals", "owner_scope", "by_owner"])
def test_a_missing_key_is_named(key):
    with pytest.raises(Invalid, match=f"{key}.* missing"):
        check({name: value for name, value in payload().items() if name != key})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (payload("2025-07-02"), "1st, 10th or 20th"),
        (payload("2025-08-01"), "more than a day ahead"),
        (payload("20250701"), "YYYY-MM-DD"),
        (payload("2025-13-01"), "month must be"),
        (payload(self=-1), "greater than or equal to 0"),
        (payload(self=10_000_000_001), "less than or equal to"),
        (payload(self=6, partner=-1), "by_owner.partner"),
        (payload(self=5) | {"totals": sums(5) | {"deposit": -1}}, "totals.deposit"),
        (payload(self=5.5), "integer"),
        (payload(self=True), "integer"),
        (payload(self=5) | {"totals": sums("5")}, "integer"),
        (payload(self=5) | {"accounts": [sums(4)]}, "accounts' totals add up to 4"),
        (payload(self=5) | {"by_owner": {"self": sums(6)}}, "owners' totals add up to 6"),
        (payload(self=0) | {"accounts": []}, "accounts"),
        (payload(self=5) | {"by_owner": {"self": 5}}, "by_owner.self: should be an object"),
        (payload(self=5) | {"by_owner": []}, "by_owner"),
        (payload(self=5) | {"by_owner": {}}, "by_owner"),
        (
            payload(self=5, partner=9) | {"by_owner": payload(self=9, partner=5)["by_owner"]},
            "gives self 9",
        ),
        (payload(self=5, partner=9) | {"by_owner": {"self": sums(14)}}, "gives self 14"),
        (payload(self=5, uncle=0) | {"by_owner": {"self": sums(5)}}, "'uncle' is not in"),
        (payload(uncle=5), "'uncle' is not in"),
    ],
)
def test_a_broken_rule_is_named(content, cause):
    with pytest.raises(Invalid, match=cause):
        check(content)


def test_two_days_ahead_is_too_far():
    with pytest.raises(Invalid, match="ahead"):
        check_balance(payload("2025-07-20"), 2, on=date(2025, 7, 18), owners=None)


@pytest.mark.parametrize(
    "change",
    [
        {"owner_scope": "self_and_partner"},
        {"by_owner": {"self": sums(5)}},
        {"accounts": [sums(5) | {"owner": "partner"}]},
    ],
)
def test_version_1_cannot_carry_another_owners_money(change):
    check(VERSION_1, 1)
    with pytest.raises(Invalid, match="Use schema_version 2"):
        check(VERSION_1 | change, 1)
