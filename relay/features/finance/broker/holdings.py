"""Joining the rows of one account, in a list that has a row for each holding or each currency."""

from dataclasses import replace
from decimal import Decimal

from relay.errors import RelayError
from relay.features.finance.broker.headings import column_of
from relay.features.finance.broker.rows import Reading, TableRow
from relay.features.finance.money import KRW
from relay.protocol.text import excerpt

_IDENTITY = ("owner", "holder", "label", "account_no")
_CASH = ("deposit", "settled_deposit", "other_cash", "loan", "net_total")
_CASH_ROWS = dict.fromkeys(("현금", "현금잔고", "현금성자산", "cash"), "deposit")
_VALUATIONS = ("eval_amount", "all_holdings")
# In a list of holdings these are the account's own figures, which each of its rows may repeat.
_OF_THE_ACCOUNT = ("deposit", "settled_deposit", "other_cash", "total", "net_total")


def cash_field(row: TableRow) -> str | None:
    """Return what a row of a list of holdings is, if it is no security: cash, say, or a loan."""
    column = column_of(row.text("holding"), _CASH_ROWS)
    if column.field == "deposit" and column.abroad:
        return "other_cash"
    return column.field if column.field in _CASH else None


def by_account(rows: list[TableRow], reading: Reading) -> list[TableRow]:
    """Return one row for each account. Rows that merely repeat an account stay apart."""
    groups: dict[tuple[str, ...], list[TableRow]] = {}
    above: dict[str, str] = {}
    for row in rows:
        # A list of holdings often names an account, or its owner, only in its first row.
        own = {name: text for name in _IDENTITY if (text := row.text(name))}
        if row.text("holding") and own.items() <= above.items():
            row.texts |= above
        else:
            above = own
        groups.setdefault(tuple(map(row.text, _IDENTITY)), []).append(row)
    accounts = []
    for group in groups.values():
        if _is_list_of_holdings(group) or _is_one_for_each_currency(group):
            accounts.append(_joined(group, reading))
        else:
            accounts += group
    return accounts


def _is_list_of_holdings(rows: list[TableRow]) -> bool:
    """A single row with its own deposit or total is an account, whatever it says it holds."""
    first = rows[0]
    if len(rows) == 1 and first.amounts.keys() & set(_OF_THE_ACCOUNT):
        return cash_field(first) in ("deposit", "settled_deposit")
    return all(row.text("holding") for row in rows)


def _is_one_for_each_currency(rows: list[TableRow]) -> bool:
    complete = all(row.amounts.keys() == rows[0].amounts.keys() for row in rows)
    return complete and len({row.currencies for row in rows}) == len(rows) > 1


def _joined(rows: list[TableRow], reading: Reading) -> TableRow:
    _check_none_is_a_sum(rows)
    amounts: dict[str, Decimal] = {}
    repeated: dict[tuple[str, frozenset[str]], Decimal] = {}
    seen, positions = set(), 0
    for row in rows:
        cash, holding = cash_field(row), excerpt(row.text("holding"))
        _check_holding(row, cash, holding)
        if (likeness := (holding, *row.amounts.items())) in seen and any(row.amounts.values()):
            reading.warn(f"{row.where}: {holding} is there twice, and was counted twice.")
        seen.add(likeness)
        positions += bool(holding and not cash)
        for name, amount in _as_cash(row, cash).items():
            if name in _OF_THE_ACCOUNT and amount and name != cash:
                if (name, row.currencies) not in repeated:
                    repeated[name, row.currencies] = amount
                elif repeated[name, row.currencies] == amount:
                    continue
                else:
                    raise RelayError(
                        f"{row.where}: the rows of {excerpt(row.label)} disagree on its {name}. "
                        "Give it once."
                    )
            amounts[name] = amounts.get(name, Decimal(0)) + amount
    if any(cash_field(row) == name for row in rows for name, _ in repeated):
        raise RelayError(
            f"{rows[0].where}: {excerpt(rows[0].label)} has its cash both in a column and in a "
            "row, which may count it twice. Keep one."
        )
    if not positions and rows[0].text("holding"):
        amounts.setdefault("eval_amount", Decimal(0))
    counted = {"position_count": str(positions)} if len(rows) > 1 else {}
    return replace(
        rows[0],
        texts=counted | rows[0].texts,
        amounts=amounts,
        clues=rows[0].clues if len(rows) == 1 else {},
        currencies=frozenset().union(*(row.currencies for row in rows)),
        left_out={name: why for row in rows[::-1] for name, why in row.left_out.items()},
    )


def _as_cash(row: TableRow, cash: str | None) -> dict[str, Decimal]:
    """Return a row's amounts. One of cash has its figure wherever the table has room for it."""
    if cash is None:
        return row.amounts
    amount = next(filter(None, map(row.amounts.get, (cash, *_VALUATIONS))), Decimal(0))
    others = {name: given for name, given in row.amounts.items() if name not in _VALUATIONS}
    return others | {cash: abs(amount) if cash == "loan" else amount}


def _check_holding(row: TableRow, cash: str | None, holding: str) -> None:
    if holding and not row.amounts.keys() & {cash, "other_holdings", *_VALUATIONS}:
        raise RelayError(
            f"{row.where}: {holding} has no eval_amount (평가액), which would be booked as a "
            "loss. Fill it in, with 0 if there is none."
        )
    named = column_of(holding, {}).currency
    if cash and named not in (None, KRW) and row.currencies == {KRW} and not row.text("currency"):
        raise RelayError(
            f"{row.where}: {holding} may be in {named} or in won. Say which in a column named 통화."
        )


def _check_none_is_a_sum(rows: list[TableRow]) -> None:
    """A last row of totals under a name that relay does not know would double the account."""
    values = [sum(row.amounts.get(name, 0) for name in _VALUATIONS) for row in rows]
    held = [value for value, row in zip(values, rows, strict=True) if value and not cash_field(row)]
    # Round figures may well add up by chance, but those rows have a quantity.
    if len(held) > 1 and held[-1] in (sum(held[:-1]), sum(values) - held[-1]):
        last = rows[len(values) - 1 - values[::-1].index(held[-1])]
        if not last.text("ignore"):
            raise RelayError(
                f"{last.where}: {excerpt(last.text('holding'))} equals the other rows together. "
                "If it is their total, name it 합계. If it is a holding, give its quantity (수량)."
            )
