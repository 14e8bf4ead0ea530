"""The cells of a CSV file, a workbook or an HTML page, all as text."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from relay.errors import RelayError
from relay.features.finance.money import currencies_in

MOST_CELLS = 200_000
_LARGEST_UNPACKED = 16 << 20
_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
WORKBOOKS = (_XLSX, _XLS)

Line = tuple[int, list[str]]
# The first row, the row after the last, the first column, and the column after the last.
_Span = tuple[int, int, int, int]


class Covered(str):
    """The text of a merged cell, in a place other than its first. An amount there counts once."""


@dataclass(frozen=True)
class Grid:
    """Numbered lines of cells. `name` is a worksheet's, and `delimiter` a CSV file's."""

    lines: list[Line]
    name: str = ""
    delimiter: str = ""
    hidden: bool = False


def cell_text(value: object, number_format: str = "") -> str:
    """Write a typed value so that it has one reading, with the currency that its format shows."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    digits = f"{value:.6f}" if value % 1 else str(int(value))
    # `[$-412]` is a locale, `_x` a gap as wide as x, and a backslash quotes what follows it.
    shown = re.sub(r"\[\$|_.|\\", "", number_format)
    return " ".join([digits, *sorted(currencies_in(shown))])


def csv_grid(text: str, delimiter: str, what: str) -> Grid:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, cells) for cells in reader]
    except csv.Error as error:
        raise RelayError(
            f"{what}, line {reader.line_num}: {error}. Look for a quote that is never closed."
        ) from None
    _check_size(sum(len(cells) for _, cells in lines), what)
    return Grid(lines, delimiter=delimiter)


def workbook_grids(data: bytes, what: str) -> list[Grid]:
    """Return each sheet of an .xlsx or .xls file."""
    try:
        return list((_xlsx if data.startswith(_XLSX) else _xls)(data, what))
    except RelayError:
        raise
    except Exception:  # A damaged workbook makes these libraries raise nearly anything.
        raise RelayError(
            f"{what} cannot be read as a workbook: it is damaged, of another kind, or has a "
            "password. In the spreadsheet, save it as CSV or .xlsx."
        ) from None


def html_grid(text: str, what: str) -> Grid:
    """Return the rows of all tables in turn. Text outside them becomes notes."""
    from lxml import etree

    page = etree.fromstring(text.encode(), etree.HTMLParser(encoding="utf-8"))
    if page is None:
        return Grid([])
    etree.strip_elements(page, "head", "script", "style", etree.Comment, with_tail=False)
    parts: Any = page.xpath("//tr[not(.//tr)] | //text()[not(ancestor::tr[not(.//tr)])]")
    parts = [part for part in parts if not isinstance(part, str) or part.strip()]
    cells: dict[tuple[int, int], str] = {}
    for row, part in enumerate(parts):
        if isinstance(part, str):
            cells[row, 0] = f"※ {part}"
            continue
        column = 0
        for cell in part.xpath("td | th"):
            while (row, column) in cells:
                column += 1
            height, width = (_span(cell.get(name)) for name in ("rowspan", "colspan"))
            _check_size(max(len(cells), len(parts) * (column + width)), what)
            cells[row, column] = " ".join("".join(cell.itertext()).split())
            _cover(cells, [(row, min(row + height, len(parts)), column, column + width)])
    return Grid(_lines(cells))


def _xlsx(data: bytes, what: str) -> Iterator[Grid]:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise RelayError(f"{what} unpacks to over 16 MiB. Keep only the balances in it.")
    with warnings.catch_warnings(action="ignore"):  # They are about styles.
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    for sheet in book.worksheets:
        _check_size(sheet.max_row * sheet.max_column, what)
        cells = {
            (row, column): cell_text(cell.value, cell.number_format)
            for row, line in enumerate(sheet.iter_rows())
            for column, cell in enumerate(line)
        }
        merged = sheet.merged_cells.ranges
        _cover(cells, [(m.min_row - 1, m.max_row, m.min_col - 1, m.max_col) for m in merged])
        yield Grid(_lines(cells), sheet.title, hidden=sheet.sheet_state != "visible")


def _xls(data: bytes, what: str) -> Iterator[Grid]:
    import xlrd

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())

    def text(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype in (xlrd.XL_CELL_ERROR, xlrd.XL_CELL_BOOLEAN):  # Their values are numbers.
            return "#VALUE!"
        shown = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        return cell_text(cell.value, shown or "")

    for sheet in book.sheets():
        _check_size(sheet.nrows * sheet.ncols, what)
        cells = {
            (row, column): text(cell)
            for row, line in enumerate(sheet.get_rows())
            for column, cell in enumerate(line)
        }
        _cover(cells, sheet.merged_cells)
        yield Grid(_lines(cells), sheet.name, hidden=bool(sheet.visibility))


def _span(attribute: str | None) -> int:
    digits = re.match(r"\s*0*([1-9][0-9]{0,5})", attribute or "")
    return int(digits[1]) if digits else 1


def _cover(cells: dict[tuple[int, int], str], spans: Iterable[_Span]) -> None:
    for top, bottom, left, right in spans:
        first = cells.get((top, left), "")
        for row in range(top, bottom):
            cells.update({(row, column): Covered(first) for column in range(left, right)})
        cells[top, left] = first


def _lines(cells: dict[tuple[int, int], str]) -> list[Line]:
    widths: dict[int, int] = {}
    for row, column in sorted(cells):
        widths[row] = column + 1
    return [
        (row + 1, [cells.get((row, column), "") for column in range(width)])
        for row, width in widths.items()
    ]


def _check_size(cells: int, what: str) -> None:
    if cells > MOST_CELLS:
        raise RelayError(f"{what} has over {MOST_CELLS:,} cells. Keep only the balances in it.")
