"""Telling rows of totals from accounts. One that passed for an account would be booked twice."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate

from relay.errors import RelayError
from relay.features.finance.broker.headings import AMOUNTS
from relay.features.finance.broker.holdings import cash_field
from relay.features.finance.broker.rows import TableRow

_SUM = re.compile(
    r"\W*(총?합계?|총계|총액|총자산|합산|계|전체(계좌|합계)?|(grand)?totals?|sum)(\(.*\))?\W*",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r".*(소계|합계|subtotal)(\(.*\))?\W*", re.IGNORECASE)


def is_sum(name: str) -> bool:
    """Whether a row of this name adds up the accounts."""
    return bool(_SUM.fullmatch(name[:200].replace(" ", "")))


def is_subtotal(name: str) -> bool:
    """Whether a row of this name adds up some of the accounts."""
    return bool(_SUBTOTAL.fullmatch(name[:200].replace(" ", "")))


def without_sums(rows: list[TableRow]) -> list[TableRow]:
    """Return the other rows, once each 합계 has been found to agree with them.

    It may add up the whole table, all that is above it, or all since the one before.
    """
    kept: list[TableRow] = []
    sums: list[tuple[TableRow, int, int]] = []
    for row in rows:
        if is_sum(name := row.text("label")):
            sums.append((row, sums[-1][2] if sums else 0, len(kept)))
        elif not is_subtotal(name):
            kept.append(row)
    # The broker adds up different currencies at a rate of its own.
    if sums and len({code for row in rows for code in row.currencies}) == 1:
        for name in AMOUNTS:
            if any(name in row.amounts for row in kept):
                _check(name, kept, sums)
    return kept


def _check(name: str, rows: list[TableRow], sums: list[tuple[TableRow, int, int]]) -> None:
    readings = [[Decimal(0), *accumulate(amounts)] for amounts in _readings(name, rows)]
    # Where there are fractions, the broker may have rounded each row.
    slack = sum(bool(row.amounts.get(name, 0) % 1) for row in rows)
    for row, start, end in sums:
        stated = row.amounts.get(name)
        if stated is not None and not any(
            abs(stated - figure) <= slack
            for running in readings
            for figure in (running[-1], running[end], running[end] - running[start])
        ):
            raise RelayError(
                f"{row.where}: the sum of {name} is given as {stated:,.0f}, but the accounts add "
                f"up to {readings[0][end] or readings[0][-1]:,.0f}. An account may be missing, "
                "or the sum out of date."
            )


def _readings(name: str, rows: list[TableRow]) -> Iterator[list[Decimal]]:
    """Yield a column's amounts in each way that a broker may add them up."""
    zero = Decimal(0)
    yield [row.amounts.get(name, zero) for row in rows]
    if any(row.text("holding") for row in rows):
        # Without the rows of cash, and with a figure that an account's rows repeat counted once.
        yield [zero if cash_field(row) else row.amounts.get(name, zero) for row in rows]
        last = {(row.label, row.amounts.get(name)): row for row in rows}
        counted = set(map(id, last.values()))
        yield [row.amounts.get(name, zero) if id(row) in counted else zero for row in rows]
