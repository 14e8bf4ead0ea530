"""One row of a table, or one object in JSON, with its amounts in won."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from relay.errors import RelayError
from relay.features.finance.broker.grids import Covered
from relay.features.finance.broker.headings import AMOUNTS, FOREIGN, Column, Columns
from relay.features.finance.money import CURRENCY, KRW, currencies_in, is_amount, parse_money
from relay.protocol.text import composed, excerpt, for_terminal

_NO_WIDTH = re.compile("[\u200b\u200e\u200f\ufeff]")


@dataclass
class Reading:
    """What the user has said of a file, and what reading it has found beside the accounts."""

    columns: Columns
    rates: Mapping[str, float]
    on_warning: Callable[[str], None]
    rates_used: dict[str, float] = field(default_factory=dict)
    # Titles, notes and the cells of a column of dates: wherever the file may say how old it is.
    dated: list[str] = field(default_factory=list)
    _warned: set[str] = field(default_factory=set)

    def warn(self, text: str, *, about: str = "") -> None:
        """Warn once of each thing."""
        if (about or text) not in self._warned:
            self._warned.add(about or text)
            self.on_warning(text)

    def in_won(self, amount: Decimal, currency: str, where: str) -> Decimal:
        if currency == KRW or not amount:
            return amount
        if not re.fullmatch("[A-Z]{3}", currency):
            raise RelayError(
                f"{where}: the currency is given as {excerpt(currency)}, which is not one that "
                "relay can convert. Put its code, such as USD or KRW, in the heading or in a "
                "column named 통화."
            )
        if currency not in self.rates:
            raise RelayError(
                f"{where} is in {currency}, and the books are in won. Give the rate with "
                f"--rate {currency}=WON or in balance.rates, or export the amounts in won."
            )
        self.rates_used[currency] = self.rates[currency]
        return amount * Decimal(str(self.rates[currency]))


@dataclass
class TableRow:
    """`where` names its place, for errors. A blank cell is in neither `texts` nor `amounts`."""

    where: str
    columns: list[Column]
    texts: dict[str, str] = field(default_factory=dict)
    amounts: dict[str, Decimal] = field(default_factory=dict)
    currencies: frozenset[str] = frozenset()
    # The holdings' `cost` and `gain`, which only serve to check another column.
    clues: dict[str, Decimal] = field(default_factory=dict)
    # The amounts that relay could not place: by each one's name, a sentence with the next step.
    left_out: dict[str, str] = field(default_factory=dict)
    # The nearest owner above, if its own cell is blank.
    owner_above: str = ""

    def text(self, name: str) -> str:
        return self.texts.get(name, "")

    @property
    def label(self) -> str:
        return self.text("label") or self.text("account_no")

    def has_column(self, name: str) -> bool:
        return any(column.field == name for column in self.columns)


def cleaned(cell: str) -> str:
    """Return a cell without the marks that keep it text in a spreadsheet."""
    text = " ".join(_NO_WIDTH.sub("", for_terminal(cell)).split())
    return composed(re.sub(r'^="(.*)"$|^\'', r"\1", text))


def currency_named(text: str) -> str:
    """Return the code for a cell that says which currency, or the cell itself if it is unclear."""
    named = currencies_in(text)
    return named.pop() if len(named) == 1 else text.upper()


def read_row(
    where: str, columns: list[Column], cells: list[str], currency: str, reading: Reading
) -> TableRow:
    """Read the cells. An amount's own currency outranks its column's, its row's and `currency`."""
    row = TableRow(where, columns)
    filled = [
        (column, "0" if isinstance(cell, Covered) and column.field in AMOUNTS else text)
        for column, cell in zip(columns, cells, strict=False)
        if (text := cleaned(cell))
    ]
    for column, text in filled:
        if column.field is None and CURRENCY.fullmatch(text):
            row.texts.setdefault("currency", text)
        elif column.field is None:
            _note_unknown(row, column, text)
        elif column.field not in AMOUNTS:
            row.texts.setdefault(column.field, text)
    reading.dated.append(row.text("date"))
    currency = currency_named(row.text("currency")) or currency
    for column, text in filled:
        if column.field in AMOUNTS:
            _add(row, column, column.field, text, currency, reading)
        elif column.field == "ignore" and (clue := column.clue):
            with suppress(RelayError, KeyError):
                amount, own = parse_money(text)
                rate = {**reading.rates, KRW: 1}[own or column.currency or currency]
                row.clues[clue] = amount * Decimal(str(rate))
    return row


def _add(
    row: TableRow, column: Column, name: str, text: str, currency: str, reading: Reading
) -> None:
    try:
        amount, own = parse_money(text)
    except RelayError as error:
        raise RelayError(f"{row.where}, {name}: {error}") from None
    if column.currency != FOREIGN or currency == KRW:
        currency = column.currency or currency
    currency = own or currency
    amount = reading.in_won(amount, currency, f"{row.where}, {excerpt(column.heading)}")
    # Brokers write a loan with either sign.
    row.amounts[name] = row.amounts.get(name, Decimal(0)) + (
        abs(amount) if name == "loan" else amount
    )
    row.currencies |= {currency}


def _note_unknown(row: TableRow, column: Column, text: str) -> None:
    if not is_amount(text):
        return
    name = excerpt(column.heading)
    advice = 'Say what it is in [balance.columns], such as "other_holdings", "loan" or "ignore".'
    if (currency := parse_money(text).currency or column.currency) not in (None, KRW):
        raise RelayError(f"{row.where}: {name} has an amount in {currency}. {advice}")
    row.left_out[name] = f"{row.where}: relay does not know the column {name}. {advice}"
