"""Finding the tables in a grid: their titles, headings, rows and notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from relay.errors import RelayError
from relay.features.finance.broker.grids import Covered, Grid, Line
from relay.features.finance.broker.headings import (
    AMOUNTS,
    FOREIGN,
    Column,
    are_headings,
    column_of,
    columns_of,
)
from relay.features.finance.broker.rows import Reading, TableRow, cleaned, read_row
from relay.features.finance.broker.sums import is_subtotal, is_sum
from relay.features.finance.money import KRW, currencies_in, is_amount
from relay.protocol.text import excerpt

_OTHER_UNIT = re.compile(
    r"(?:단위\W{0,5}|[(\[]\s?|^)((?:[천만억]|[십백천]만)\s?(?:원|달러|엔|USD))"
    r"|\b(in (?:thousand|million)s)"
)
_NOTE = ("#", "※", "*", "//", "```", "조회일", "기준일", "출력일")
_NEVER_LEFT_OUT = ("deposit", "eval_amount", "total", "net_total")
_RULE = re.compile(r"[-=_:]+")
# A rate, or a remark that amounts have been converted, names a currency that the table is not in.
_RATE = re.compile(r"(?:[\w/]+ ?)?(?:환율|\brate\b).*|.*(?:환산|convert).*", re.IGNORECASE)
_UNIT = re.compile(r"(?:단위|통화|\bunits?|currency)[\s:(=]*(\S+)", re.IGNORECASE)
_SPLIT_AMOUNT = re.compile(r"[-+₩\\$]{0,2}[1-9][0-9]{0,2},[0-9]{3}(\.[0-9]+)?\s?원?")


@dataclass
class _Table:
    titles: list[Line]
    heading_line: Line
    body: list[Line] = field(default_factory=list)


def tables_in(grid: Grid, what: str, reading: Reading) -> list[list[TableRow]]:
    """Return the rows of each table that are accounts, holdings or their sums."""
    place = f"{what}, sheet {excerpt(grid.name)}, row" if grid.name else f"{what}, line"
    found, currency = [], KRW
    tables = _split(grid, reading)
    if tables:
        _check_units(grid, place)
    for table in tables:
        headings = _headings(table, reading)
        columns = columns_of(headings, reading.columns, f"{place} {table.heading_line[0]}")
        lines, notes = _without_notes(table.body, columns)
        titles = [grid.name, *(" ".join(cells) for _, cells in table.titles)]
        reading.dated += titles + notes
        # Headings that merely repeat, as on a new page, go on in the same currency.
        currency = _currency(titles, notes, currency, continued=not table.titles)
        above = dict(_amounts_above(table.titles, columns, place, reading))
        rows = []
        for number, cells in lines:
            where = f"{place} {number}"
            _check_cells(cells, columns, where, grid.delimiter)
            row = read_row(where, columns, cells, currency, reading)
            row.left_out |= above
            for name in (_filled(cells)[0], row.text("holding")):  # A sum is named in any column.
                if (is_sum(name) or is_subtotal(name)) and not is_sum(row.text("label")):
                    row.texts["label"] = name if row.text("holding") else row.text("label") or name
            rows.append(row)
        _note_owners_above(rows)
        found.append(rows)
    return found


def _split(grid: Grid, reading: Reading) -> list[_Table]:
    tables: list[_Table] = []
    pending: list[Line] = []
    for line in grid.lines:
        if not _filled(line[1]):
            continue
        # A heading that is merged over two rows shows again in the second.
        is_second = bool(tables) and not pending and any(isinstance(c, Covered) for c in line[1])
        if is_second or not are_headings(line[1], reading.columns) or any(map(is_amount, line[1])):
            pending.append(line)
            continue
        # Between two tables, the last lines that hold a single text are the second one's titles.
        titles, pending = ([], pending) if tables else (pending, [])
        while pending and len(set(_filled(pending[-1][1]))) == 1:
            titles.insert(0, pending.pop())
        tables.append(_Table(titles, line))
        if len(tables) > 1:
            tables[-2].body, pending = pending, []
    if tables:
        tables[-1].body = pending
    return tables


def _headings(table: _Table, reading: Reading) -> list[str]:
    """Return the headings, with the units or subheadings of a second row, which leaves the body."""
    above = table.heading_line[1]
    pairs = list(zip_longest(above, table.body[0][1] if table.body else [], fillvalue=""))
    names = ("label", "account_no", "holding")
    is_second = not any(
        is_amount(low)
        or (low.strip() not in ("", top) and column_of(top, reading.columns).field in names)
        for top, low in pairs
    )
    if is_second and table.body and not _filled(table.body[0][1])[0].startswith(_NOTE):
        del table.body[0]
        above = [_joined(top, low, reading) for top, low in pairs]
    # A heading that is merged over several columns names the first.
    return [
        f"number {place}" if not top.strip() or (isinstance(top, Covered) and top == left) else top
        for place, (left, top) in enumerate(pairwise(["", *above]), 1)
    ]


def _joined(top: str, low: str, reading: Reading) -> str:
    both = top if low in ("", top) else f"{top} {low}"
    only_low = column_of(low, reading.columns).field in AMOUNTS
    return low if only_low and column_of(both, reading.columns).field is None else both


def _without_notes(body: list[Line], columns: list[Column]) -> tuple[list[Line], list[str]]:
    lines: list[Line] = []
    notes, summed = [], False
    for number, cells in body:
        filled = _filled(cells)
        has_amounts = any(
            column.field in AMOUNTS and re.search(r"\d", cell) and not isinstance(cell, Covered)
            for column, cell in zip(columns, cells, strict=False)
        )
        is_banner = len(filled) > 1 and len(set(filled)) == 1
        is_note = summed or is_banner or filled[0].startswith(_NOTE)
        if not has_amounts and (is_note or all(map(_RULE.fullmatch, filled))):
            notes.append(" ".join(filled))
            continue
        # Below a last 합계 come footnotes. Below one that leads the table come the accounts.
        summed = bool(lines) and any(map(is_sum, filled))
        lines.append((number, cells))
    return lines, notes


def _currency(titles: list[str], notes: list[str], before: str, *, continued: bool) -> str:
    """Return the currency that the text around a table gives it, or all that it might mean."""
    stated = _named(titles) | currencies_in(" ".join(_UNIT.findall("\n".join(titles + notes))))
    if not stated and any(FOREIGN in _RATE.sub("", title[:300]) for title in titles):
        return FOREIGN
    assumed = {before} if continued else {before, KRW}
    return " or ".join(sorted((stated or assumed) | (_named(notes) - {KRW})))


def _named(texts: list[str]) -> set[str]:
    return {code for text in texts for code in currencies_in(_RATE.sub("", text[:300]))}


def _amounts_above(
    titles: list[Line], columns: list[Column], place: str, reading: Reading
) -> Iterator[tuple[str, str]]:
    """Yield what `TableRow.left_out` holds, for money that the table has no column for."""
    advice = 'Move it into the table, or set it to "ignore" in [balance.columns].'
    stems = {column.stem for column in columns}
    for number, cells in titles:
        for name, value in pairwise(_filled(cells)):
            named = column_of(name, reading.columns)
            is_money = named.field in ("other_cash", "other_holdings", "loan") and is_amount(value)
            if is_money and named.stem not in stems:
                yield name, f"{place} {number}: {excerpt(name)} is above the table. {advice}"


def _note_owners_above(rows: list[TableRow]) -> None:
    for above, row in pairwise(rows):
        if not row.text("owner"):
            row.owner_above = above.text("owner") or above.owner_above


def _filled(cells: list[str]) -> list[str]:
    return [text for cell in cells if (text := cleaned(cell))]


def _check_units(grid: Grid, place: str) -> None:
    for number, cells in grid.lines:
        for cell in _filled(cells):
            unit = _OTHER_UNIT.search(cell)
            # At the start of a longer text, it is part of a name, such as 천원적금.
            if unit and (unit[0] != unit[1] or unit[0] == cell):
                raise RelayError(
                    f"{place} {number}: the file counts in {unit[1] or unit[2]}. "
                    "Save it with the amounts in full."
                )


def _check_cells(cells: list[str], columns: list[Column], where: str, delimiter: str) -> None:
    """Refuse a line whose cells may have slipped out of their columns."""
    if _filled(cells[len(columns) :]):
        raise RelayError(
            f"{where} has more cells than there are headings. "
            'An amount with commas needs quotes: "1,234,000".'
        )
    known = [(column.field, cell) for column, cell in zip(columns, cells, strict=False)]
    for name, cell in known:
        if delimiter and name not in (None, "ignore") and "\n" in cell and delimiter in cell:
            raise RelayError(f"{where}: a quote in {excerpt(cell, 20)!r} is never closed.")
    given = {name for name, cell in known if cell.strip()}
    # The pieces of a number would not add up to the total, so a row that has one is safe.
    if delimiter != "," or given >= {"deposit", "eval_amount", "total"}:
        return
    # An unquoted 50,500 reads as 50 and 500, and the spare columns hide that the row grew.
    spare = len(cells) < len(columns) or columns[-1].field not in _NEVER_LEFT_OUT
    for (name, first), (_, second) in pairwise(known):
        joined = f"{first},{second}".strip()
        if name in AMOUNTS and spare and _SPLIT_AMOUNT.fullmatch(joined):
            raise RelayError(
                f"{where}: {joined} may be one amount or two cells. "
                "Put quotes around one amount, or 원 after the first of two."
            )
