"""From a file's bytes to one row for each account, whichever kind of file it is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from relay.errors import RelayError
from relay.features.finance.broker import grids
from relay.features.finance.broker.headings import column_of, columns_of
from relay.features.finance.broker.holdings import by_account
from relay.features.finance.broker.rows import Reading, TableRow, currency_named, read_row
from relay.features.finance.broker.sums import without_sums
from relay.features.finance.broker.tables import tables_in
from relay.features.finance.money import KRW, is_amount
from relay.features.inbox.api import LARGEST, parse_json
from relay.protocol.encoding import decode_saved
from relay.protocol.text import excerpt

_DELIMITERS = ",\t;|"
_DATE = re.compile(
    r"(?<![0-9-])(20[0-9]{2})"
    r"(?:\s?[-./년]\s?([0-9]{1,2})(?:\s?[-./월]\s?([0-9]{1,2})|월)|([0-9]{2})([0-9]{2}))(?![0-9-])"
)


def rows_in(data: bytes, what: str, reading: Reading, *, is_json: bool = False) -> list[TableRow]:
    """Read JSON, CSV, a workbook or HTML. The content decides which, as names often lie."""
    if len(data) > LARGEST:
        raise RelayError(f"{what} is over 1 MiB. Keep only the balances in it.")
    if data.startswith(grids.WORKBOOKS):
        tables = _workbook_tables(grids.workbook_grids(data, what), what, reading)
    # A title row may well start with a bracket.
    elif is_json or re.match(r"[\s\[]*\{", text := decode_saved(data, what)):
        tables = [list(_json_rows(parse_json(data, what), what, reading))]
    else:
        tables = _text_tables(text, what, reading)
    # Headings that repeat, as on each page of a printout, go on with the same table.
    alike: dict[object, list[TableRow]] = {}
    for rows in filter(None, tables):
        sheet = rows[0].where.rpartition(" ")[0]
        alike.setdefault((sheet, *rows[0].columns), []).extend(rows)
    accounts = [by_account(without_sums(rows), reading) for rows in alike.values()]
    _check_apart(accounts)
    if not any(accounts):
        raise RelayError(f"{what} has no accounts, so there is nothing to send.")
    return [row for rows in accounts for row in rows]


def newest_date(texts: list[str]) -> date | None:
    """Return the latest day that the texts name. A month alone stands for its 28th."""
    days = []
    for match in _DATE.finditer("\n".join(texts)):
        year, month, day, *_ = *map(int, filter(None, match.groups())), 28
        with suppress(ValueError):
            days.append(date(year, month, day))
    return max(days, default=None)


def _text_tables(text: str, what: str, reading: Reading) -> list[list[TableRow]]:
    if re.match(r"\s*<", text) and re.search("<table", text, re.IGNORECASE):
        candidates = iter([grids.html_grid(text, what)])
    else:
        candidates = (grids.csv_grid(text, delimiter, what) for delimiter in _DELIMITERS)
    tried = []
    for grid in candidates:
        if tables := tables_in(grid, what, reading):
            return tables
        tried.append(grid)
    raise _no_headings(tried, what)


def _workbook_tables(sheets: list[grids.Grid], what: str, reading: Reading) -> list[list[TableRow]]:
    tables, read, unread = [], [], []
    for sheet in sheets:
        if not sheet.hidden and (found := tables_in(sheet, what, reading)):
            tables += found
            read.append(excerpt(sheet.name))
        elif any(is_amount(cell) for _, cells in sheet.lines for cell in cells):
            if sheet.hidden:
                reading.warn(f"{what}: the hidden sheet {excerpt(sheet.name)} was left out.")
            elif column_of(sheet.name, reading.columns).field != "ignore":
                unread.append(excerpt(sheet.name))
    if not tables:
        raise _no_headings(sheets, what)
    if unread:
        raise RelayError(
            f"{what}: the sheet {unread[0]} has amounts, and no headings that relay knows. In "
            '[balance.columns], map its headings, or set its name to "ignore".'
        )
    if len(read) > 1:
        reading.warn(f"{what}: the sheets {', '.join(read)} were added together.")
    return tables


def _no_headings(tried: list[grids.Grid], what: str) -> RelayError:
    lines = ([c for c in cells if c.strip()] for grid in tried for _, cells in grid.lines[:50])
    found = max(lines, key=lambda cells: len({c for c in cells if not is_amount(c)}), default=[])
    return RelayError(
        f"{what} has no row of headings that names an account and an amount, such as 계좌, 예수금 "
        f"and 평가액. It has: {excerpt(', '.join(found), 300) or 'nothing'}. "
        "Map your own headings in [balance.columns]."
    )


def _json_rows(value: Any, what: str, reading: Reading) -> Iterator[TableRow]:
    objects = value.get("accounts") if isinstance(value, dict) else value
    if not isinstance(objects, list) or not all(isinstance(one, dict) for one in objects):
        raise RelayError(f'{what} must be a list of accounts, or an object with one as "accounts".')
    currency = KRW
    for key, cell in value.items() if isinstance(value, dict) else ():
        meaning = column_of(key, reading.columns).field
        if meaning == "currency" and cell:
            currency = currency_named(str(cell))
        elif meaning == "date":
            reading.dated.append(str(cell))
    for number, one in enumerate(objects, 1):
        where = f"{what}, account {number}"
        given = {key: cell for key, cell in one.items() if cell is not None}
        columns = columns_of(list(given), reading.columns, where)
        cells = []
        for column, cell in zip(columns, given.values(), strict=True):
            if isinstance(cell, dict | list | bool) and column.field not in (None, "ignore"):
                raise RelayError(f"{where}: {column.field} must be text or a number.")
            # Use an amount nested in a list or an object, so that it is not silently ignored.
            inner = filter(is_amount, _leaves(cell)) if isinstance(cell, dict | list) else None
            cells.append(grids.cell_text(cell) if inner is None else next(inner, ""))
        yield read_row(where, columns, cells, currency, reading)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield grids.cell_text(value)


def _check_apart(tables: list[list[TableRow]]) -> None:
    """A summary beside its details, or last month's sheet beside this one's, would count twice."""
    seen: dict[tuple[str, str], TableRow] = {}
    for rows in tables:
        names = {
            (name, row.text(name)): row
            for row in rows
            for name in ("label", "account_no")
            if row.text(name)
        }
        for key in sorted(names.keys() & seen.keys()):
            one, other = seen[key], names[key]
            if all(
                one.text(name) == other.text(name) or not (one.text(name) and other.text(name))
                for name in ("owner", "account_no")
            ):
                raise RelayError(
                    f"{excerpt(key[1])} is there twice ({one.where}; {other.where}), which may "
                    "count its money twice. Keep one, or give each a name of its own."
                )
        seen |= names
