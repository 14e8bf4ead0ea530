"""What an account is worth, and whose it is."""

import re
from collections.abc import Collection, Mapping
from decimal import ROUND_HALF_UP, Decimal
from itertools import product
from typing import Any

from relay.errors import RelayError
from relay.features.finance.broker.headings import are_korea_investments
from relay.features.finance.broker.rows import Reading, TableRow
from relay.features.finance.money import KRW, currencies_in, parse_won
from relay.features.finance.settings import SELF
from relay.protocol.text import excerpt, normalized

Account = dict[str, Any]
_ZERO = Decimal(0)
_DEPOSITS = ("settled_deposit", "deposit")


def accounts_of(
    rows: list[TableRow], prefixes: Mapping[str, str], owners: Collection[str], reading: Reading
) -> list[Account]:
    """Return the accounts with all their fields, as a payload holds them."""
    accounts, holders = [], set()
    for row in rows:
        if not row.label:
            raise RelayError(f"{row.where}: the account has no label (계좌). Give it one.")
        owner = _owner(row, prefixes, owners, reading)
        if owner is None:
            holders.add(row.text("holder"))
        if row.currencies == {KRW} and (named := currencies_in(row.label) - {KRW}):
            _note_foreign_label(row, min(named), reading)
        deposit, total = map(_rounded, _worth(row, reading))
        _check_left_out(row, reading)
        accounts.append(
            {
                "label": row.label,
                "owner": owner or SELF,
                "account_no": row.text("account_no"),
                "deposit": deposit,
                "eval_amount": total - deposit,
                "total": total,
                "position_count": _position_count(row) or 0,
            }
        )
    if len(holders := holders - {""}) > 1:
        reading.warn(
            f"the accounts of {excerpt(', '.join(sorted(holders)), 100)} all count as {SELF}'s. "
            "To keep them apart, add a column 소유자, or set balance.label_prefixes."
        )
    return accounts


def _owner(
    row: TableRow, prefixes: Mapping[str, str], owners: Collection[str], reading: Reading
) -> str | None:
    """Return the owner in the settings' spelling, or None if nothing names one."""
    known = {_folded(owner): owner for owner in owners}
    if given := row.text("owner"):
        return given if given in owners else known.get(_folded(given), given)
    if matching := [prefix for prefix in prefixes if row.label.startswith(prefix)]:
        return prefixes[max(matching, key=len)]
    if holder := known.get(_folded(row.text("holder"))):
        return holder
    if _folded(row.owner_above) not in ("", SELF):
        raise RelayError(
            f"{row.where}: the owner of {excerpt(row.label)} is blank, which is ambiguous: it may "
            f"be {excerpt(row.owner_above)}, as above, or {SELF}. Fill it in."
        )
    for prefix, owner in prefixes.items():
        word = re.sub(r"[\W_]", "", _folded(prefix))
        if word and owner != SELF and word in _folded(row.label):
            reading.warn(
                f"{row.where}: {excerpt(row.label)} counts as {SELF}'s, since it does not start "
                f"with {prefix!r}. If it is {owner}'s, rename it or add a prefix."
            )
    return None


def _worth(row: TableRow, reading: Reading) -> tuple[Decimal, Decimal]:
    """Return the cash and the net total. An amount that is merely absent is never a zero."""
    given = row.amounts
    more_cash, loan = given.get("other_cash", _ZERO), given.get("loan", _ZERO)
    # The D+2 deposit comes first: the valuation already counts what was traded and not yet paid.
    deposits = [given[name] + more_cash for name in _DEPOSITS if name in given]
    valued = _valuation(row, reading)
    stated = given.get("net_total", given.get("total"))
    if stated is None:
        cash, valued = _complete(row, deposits, valued, reading)
        total = cash + valued - loan
    elif deposits and valued is not None:
        cash, total = _against_total(row, deposits, valued, stated, reading)
    else:
        total = stated if "net_total" in given else stated - loan
        cash = deposits[0] if deposits else more_cash if valued is None else total + loan - valued
    # A payload's sums cannot be negative, so what is owed on D+2 is taken off the valuation.
    return (max(cash, _ZERO) if "settled_deposit" in given else cash), total


def _check_left_out(row: TableRow, reading: Reading) -> None:
    """Refuse an amount in an unknown column, unless the broker's total shows the worth anyway."""
    given = row.amounts
    has_total = bool(given.keys() & {"total", "net_total"})
    if given.keys() >= {"all_holdings", "eval_amount"}:
        cash = given["all_holdings"] - given["eval_amount"] - given.get("other_holdings", _ZERO)
        has_total |= any(_same(cash, each) for each in _cash_readings(row)[1:])
    for name, why in row.left_out.items():
        if not has_total:
            raise RelayError(f"{why} The account has no total (총자산) to check it by.")
        reading.warn(f"{why} Until then, the account's own total counts.", about=name)


def _valuation(row: TableRow, reading: Reading) -> Decimal | None:
    """Return what the holdings are worth. 총평가금액 includes those that have a column too."""
    given = row.amounts
    whole, other = given.get("all_holdings"), given.get("other_holdings", _ZERO)
    if "eval_amount" in given:
        valued = given["eval_amount"] + other
        if whole is not None and not any(_same(whole, valued + c) for c in _cash_readings(row)):
            raise RelayError(
                f"{row.where}: the valuations add up to {valued:,.0f}, but their total says "
                f"{whole:,.0f}. Correct one, or say what each is in [balance.columns]."
            )
        return valued
    if whole is None:
        return other if "other_holdings" in given and not row.has_column("eval_amount") else None
    valued = whole - _cash_within(whole, row)
    if valued < 0 <= whole:
        raise RelayError(
            f"{row.where}: the total valuation seems to include the cash, but is less than it. "
            "Correct one, or say what each is in [balance.columns]."
        )
    if other and not _same(valued, other):
        reading.warn(f"{row.where}: the total valuation is taken to include the other holdings.")
    return valued


def _cash_readings(row: TableRow) -> list[Decimal]:
    """Return each sum of cash that a broker may have counted into 총평가금액, from none on."""
    more_cash = row.amounts.get("other_cash", _ZERO)
    deposits = [row.amounts[name] for name in _DEPOSITS if name in row.amounts]
    return [_ZERO, *deposits, *(deposit + more_cash for deposit in deposits)]


def _cash_within(whole: Decimal, row: TableRow) -> Decimal:
    """Return how much of 총평가금액 is cash, by the first of the other columns that can tell."""
    given, readings = row.amounts, _cash_readings(row)
    if len(readings) == 1:
        return _ZERO
    stated = given.get("net_total", given.get("total"))
    more_cash, loan = given.get("other_cash", _ZERO), given.get("loan", _ZERO)
    valuations = [
        stated + owed - given[name] - more_cash
        for name in _DEPOSITS
        for owed in (loan, _ZERO)
        if stated is not None and name in given
    ]
    if row.clues.keys() == {"cost", "gain"}:
        valuations.append(sum(row.clues.values(), _ZERO))
    if given.get("other_holdings"):
        valuations.append(given["other_holdings"])
    # A gain may be given after fees, so a miss that is small beside the cash still decides.
    for leeway in (1, abs(readings[1]) / 10):
        for valued, cash in product(valuations, readings):
            if abs(whole - cash - valued) < leeway:
                return cash
    return readings[1] if are_korea_investments(row.columns) else _ZERO


def _complete(
    row: TableRow, deposits: list[Decimal], valued: Decimal | None, reading: Reading
) -> tuple[Decimal, Decimal]:
    """Return the cash and the valuation of a row with no total, which must give both."""
    if valued is None and deposits and _position_count(row) == 0:
        valued = row.amounts.get("other_holdings", _ZERO)
    if valued is not None and not deposits and any(map(row.has_column, _DEPOSITS)):
        reading.warn(f"{row.where}: the deposit is blank, and counts as 0.")
        deposits = [row.amounts.get("other_cash", _ZERO)]
    if valued is None or not deposits:
        missing = "eval_amount (평가액)" if valued is None else "deposit (예수금)"
        found = excerpt(", ".join(column.heading for column in row.columns), 300)
        raise RelayError(
            f"{row.where}: {excerpt(row.label)} has no {missing}, which would be booked as a "
            f"loss. Fill it in, with 0 if there is none. If it is among the headings ({found}), "
            "map it in [balance.columns]."
        )
    return deposits[0], valued


def _against_total(
    row: TableRow, deposits: list[Decimal], valued: Decimal, stated: Decimal, reading: Reading
) -> tuple[Decimal, Decimal]:
    """Return the cash and the net total, where the broker gives a total and its parts."""
    loan, is_net = row.amounts.get("loan", _ZERO), "net_total" in row.amounts
    for cash in deposits:
        if _same(cash + valued - loan, stated):
            return cash, stated
        if _same(cash + valued, stated) and not is_net:
            return cash, stated - loan
    fault = (
        f"{row.where}: the amounts add up to {deposits[0] + valued - loan:,.0f}, "
        f"but the total says {stated:,.0f}."
    )
    # Other columns may overlap, or make up the rest. With none, one of the figures is wrong.
    has_others = row.left_out or row.amounts.keys() & {"other_cash", "other_holdings"}
    if not is_net and (loan or not has_others):
        raise RelayError(f"{fault} Correct the one that is wrong.")
    reading.warn(f"{fault} The total counts.")
    return min(deposits[0], stated), stated


def _note_foreign_label(row: TableRow, currency: str, reading: Reading) -> None:
    if not row.text("currency") and all(column.currency != KRW for column in row.columns):
        reading.warn(
            f"{row.where}: {excerpt(row.label)} was read as won. If its amounts are in "
            f"{currency}, say so in a column named 통화."
        )


def _position_count(row: TableRow) -> int | None:
    text = re.sub("(개|종목)$", "", row.text("position_count"))
    try:
        return parse_won(text) if text else None
    except RelayError as error:
        raise RelayError(f"{row.where}, position_count: {error}") from None


def _same(one: Decimal, other: Decimal) -> bool:
    return abs(one - other) < 1


def _rounded(amount: Decimal) -> int:
    return int(amount.to_integral_value(ROUND_HALF_UP))


def _folded(name: str) -> str:
    return normalized("NFKC", name).casefold()
