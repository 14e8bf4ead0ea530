"""The payload of a `securities_balance`, and its rules."""

import re
from collections import Counter
from collections.abc import Collection
from datetime import date, timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from relay.features.finance.settings import SELF, Currency
from relay.features.inbox.api import Invalid, Payload, read_payload, whole
from relay.protocol.text import composed, excerpt
from relay.runtime import Runtime

DAYS = (1, 10, 20)
LARGEST_AMOUNT = 10_000_000_000
SELF_ONLY = "self_only"


def today(rt: Runtime) -> date:
    """Return the date in the settings' time zone."""
    return rt.settings.local_time(rt.now()).date()


def _day(value: object) -> date:
    if not isinstance(value, str) or not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        raise ValueError("should be a date written YYYY-MM-DD")
    return date.fromisoformat(value)


Won = Annotated[int, BeforeValidator(whole)]
Amount = Annotated[int, Field(ge=0, le=LARGEST_AMOUNT), BeforeValidator(whole)]


class Sums(Payload):
    deposit: Amount
    eval_amount: Amount
    total: Amount


class Account(Payload):
    """One account's deposit may be negative, as it is while a purchase settles."""

    owner: str | None = None
    deposit: Won | None = None
    eval_amount: Won | None = None
    total: Won


class Balance(Payload):
    as_of: Annotated[date, BeforeValidator(_day)]
    owner_scope: str
    accounts: list[Account] = Field(min_length=1)
    by_owner: dict[str, Sums] | None = Field(None, min_length=1)
    totals: Sums
    # The won for one unit of each currency that was converted.
    exchange_rates: dict[Currency, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)

    @property
    def owners(self) -> dict[str, int]:
        """Each owner's total."""
        by_owner = self.by_owner or {SELF: self.totals}
        return {composed(owner): sums.total for owner, sums in by_owner.items()}


def check_balance(
    payload: dict[str, Any], version: int, *, on: date, owners: Collection[str] | None
) -> None:
    """Raise Invalid unless a payload keeps every rule. With no `owners`, any will do."""
    balance = read_payload(Balance, payload)
    if balance.as_of.day not in DAYS or balance.as_of.year < 1900:
        raise Invalid(f"as_of is {balance.as_of}, but must be a month's 1st, 10th or 20th.")
    if balance.as_of > on + timedelta(days=1):
        raise Invalid(f"as_of is {balance.as_of}, which is more than a day ahead of {on}.")
    only_self = balance.owner_scope == SELF_ONLY and all(
        account.owner in (None, SELF) for account in balance.accounts
    )
    if version == 1 and not (only_self and balance.by_owner is None):
        raise Invalid(
            f'version 1 has owner_scope "{SELF_ONLY}", no by_owner and no other owner. '
            "Use schema_version 2."
        )
    if balance.by_owner is None and not only_self:
        raise Invalid("by_owner is missing, so the total cannot be shared out. Add it.")
    parts = {
        "accounts": sum(account.total for account in balance.accounts),
        "owners": sum(balance.owners.values()),
    }
    for name, total in parts.items():
        if total != balance.totals.total:
            raise Invalid(
                f"the {name}' totals add up to {total:,}, "
                f"but totals.total is {balance.totals.total:,}."
            )
    of_accounts = (composed(account.owner) for account in balance.accounts if account.owner)
    for owner in (*balance.owners, *of_accounts):
        if owners is not None and owner not in owners:
            raise Invalid(
                f"the owner {excerpt(owner)!r} is not in [ledger.owners], which has "
                f"{', '.join(owners)}. Add the owner there, with an asset account."
            )
    _check_shares(balance)


def _check_shares(balance: Balance) -> None:
    """Refuse a `by_owner` that gives one owner's accounts to another."""
    held: Counter[str] = Counter()
    unowned = any(not account.owner for account in balance.accounts)
    for account in balance.accounts:
        if account.owner:
            held[composed(account.owner)] += account.total
    for owner in {**held, **balance.owners}:
        stated = balance.owners.get(owner, 0)
        # An account that names no owner may be anyone's.
        if stated < held[owner] or (stated > held[owner] and not unowned):
            raise Invalid(
                f"by_owner gives {excerpt(owner)} {stated:,}, but that owner's accounts add up "
                f"to {held[owner]:,}. Correct the one that is wrong."
            )
