"""Telling rows of totals from accounts. One that passed for an account would be booked twice."""

import re
from itertools import accumulate

from relay.errors import RelayError
from relay.features.finance.accounts import AMOUNTS, Source

_SUM = re.compile(
    r"\W*(총?합계?|총계|총액|총자산|합산|계|전체(계좌|합계)?|(grand)?totals?|sum)(\(.*\))?\W*",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r".*(소계|합계|subtotal)(\(.*\))?\W*", re.IGNORECASE)


def is_sum(name: str) -> bool:
    """Whether a row of this name adds up the accounts."""
    return bool(_SUM.fullmatch(name.replace(" ", "")))


def is_subtotal(name: str) -> bool:
    """Whether a row of this name adds up some of the accounts."""
    return bool(_SUBTOTAL.fullmatch(name.replace(" ", "")))


def without_sums(rows: list[Source]) -> list[Source]:
    """Return the accounts alone, once each 합계 has been found to agree with them.

    It may add up the whole table, all that is above it, or all since the one before.
    """
    accounts: list[Source] = []
    sums: list[tuple[Source, int, int]] = []
    for row in rows:
        if is_sum(name := row.text("label")):
            sums.append((row, sums[-1][2] if sums else 0, len(accounts)))
        elif not is_subtotal(name):
            accounts.append(row)
    for name in AMOUNTS if sums else ():
        amounts = [account.number(name) for account in accounts]
        if any(amount is not None for amount in amounts):
            _check(name, [amount or 0 for amount in amounts], sums)
    return accounts


def _check(name: str, amounts: list[int], sums: list[tuple[Source, int, int]]) -> None:
    running = [0, *accumulate(amounts)]
    for row, start, end in sums:
        stated, above = row.number(name), running[end]
        if stated not in (None, running[-1], above, above - running[start]):
            raise RelayError(
                f"{row.where}: the sum of {name} is given as {stated:,}, but the accounts add up "
                f"to {above or running[-1]:,}. An account may be missing, or the sum out of date."
            )
