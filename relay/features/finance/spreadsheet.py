"""Finding the accounts in a CSV file, as spreadsheets save one."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import pairwise

from relay.errors import RelayError
from relay.features.finance.accounts import AMOUNTS, Source, field_named
from relay.features.finance.sums import is_subtotal, is_sum
from relay.protocol.text import excerpt

_DELIMITERS = ",\t;|"
_OTHER_UNIT = re.compile(r"(?:단위\W{0,5}|[(\[]\s?)([천만억]|[십백천]만)\s?원")
_NOTE = ("#", "※", "*", "//", "```", "조회일", "기준일", "출력일")
# A rule under the headings, or their units.
_DECORATION = re.compile(r"[-=_:]+|[(\[]?(원|won|krw|₩|개)[)\]]?", re.IGNORECASE)
_SPLIT_AMOUNT = re.compile(r"[-+₩\\]{0,2}[1-9][0-9]{0,2},[0-9]{3}(\.0+)?\s?원?")

Rows = Iterator[tuple[int, list[str]]]


def sources_in_csv(text: str, what: str) -> list[Source]:
    """Return the rows below the headings that are accounts or their sums."""
    if unit := _OTHER_UNIT.search(text):
        raise RelayError(f"{what} counts in {unit[1]}원. Save it with amounts in won.")
    delimiter, headings, rows = _table(text, what)
    columns = [field_named(heading) for heading in headings]
    sources: list[Source] = []
    summed = False
    for line, cells in rows:
        where, filled = f"{what}, line {line}", [cell.strip() for cell in cells if cell.strip()]
        if not filled or [field_named(cell) for cell in cells] == columns:
            continue
        source = Source(
            where, {name: cell for name, cell in zip(columns, cells, strict=False) if name}
        )
        has_amounts = any(re.search(r"\d", source.text(name)) for name in AMOUNTS)
        if not has_amounts and (summed or filled[0].startswith(_NOTE) or _is_decoration(filled)):
            continue
        _check_width(cells, columns, where)
        if delimiter == ",":
            _check_unsplit(cells, columns, source)
        if is_sum(filled[0]) or is_subtotal(filled[0]):  # Its name may be in another column.
            source = Source(where, {**source.cells, "label": source.text("label") or filled[0]})
        # Below a last 합계 come footnotes. Below one that leads the table come the accounts.
        summed = bool(sources) and is_sum(source.text("label"))
        sources.append(source)
    return sources


def _table(text: str, what: str) -> tuple[str, list[str], Rows]:
    """Find the delimiter under which some row is the headings."""
    for delimiter in _DELIMITERS:
        rows = _rows(text, delimiter, what)
        for line, cells in rows:
            names = [name for cell in cells if (name := field_named(cell))]
            if {"label", "account_no"} & set(names) and set(AMOUNTS) & set(names):
                if twice := [name for name in names if names.count(name) > 1]:
                    raise RelayError(f"{what}, line {line}: two columns mean {twice[0]}. Keep one.")
                return delimiter, cells, rows
    raise RelayError(
        f"{what} has no row of headings. It needs 계좌, 예수금 and 평가액, "
        "or label, deposit and eval_amount."
    )


def _rows(text: str, delimiter: str, what: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise RelayError(
            f"{what}, line {reader.line_num}: {error}. Look for a quote that is never closed."
        ) from None


def _is_decoration(filled: list[str]) -> bool:
    return all(_DECORATION.fullmatch(cell) for cell in filled)


def _check_width(cells: list[str], columns: list[str | None], where: str) -> None:
    if any(cell.strip() for cell in cells[len(columns) :]):
        raise RelayError(
            f"{where} has more cells than there are headings. "
            'An amount with commas needs quotes: "1,234,000".'
        )
    for name, cell in zip(columns, cells, strict=False):
        if name and "\n" in cell and re.search(r"[,;\t]", cell):
            raise RelayError(f"{where}: a quote in {excerpt(cell, 20)!r} is never closed.")


def _check_unsplit(cells: list[str], columns: list[str | None], source: Source) -> None:
    """An unquoted 50,500 reads as 50 and 500, and the spare columns hide that the row grew."""
    if all(source.text(name) for name in AMOUNTS):
        return  # The pieces of a number would fail the check against the total.
    for name, pair in zip(columns, pairwise(cells), strict=False):
        if name in AMOUNTS and _SPLIT_AMOUNT.fullmatch(joined := ",".join(pair).strip()):
            raise RelayError(
                f"{source.where}: {joined} may be one amount or two cells. "
                "Put quotes around one amount, or 원 after the first of two."
            )
