"""Amounts, which are whole won, as people write and read them."""

import re
import unicodedata

from relay.errors import RelayError
from relay.protocol.text import excerpt

# CP949 has its won sign where ASCII has the backslash.
_CURRENCY = re.compile(r"^(?:KRW|[₩\\])|(?<=^[-+(])(?:KRW|[₩\\])|(?:KRW|[₩원])(?=\)?$)", re.I)
_NUMBER = re.compile(
    r"""(?P<whole>[0-9]{1,15})(?:[.,]0{1,2}|\.0{4,})?
    | (?P<commas>[1-9][0-9]{0,2}(?:,[0-9]{3}){1,4})(?:\.0+)?
    | (?P<marks>[1-9][0-9]{0,2}(?:['’][0-9]{3}){1,4})(?:[.,]0+)?
    | (?P<dots>[1-9][0-9]{0,2}(?:(?:\.[0-9]{3}){2,4}|\.[0-9]{3}(?=,)))(?:,0+)?""",
    re.VERBOSE,
)


def won(amount: int) -> str:
    """Return `1,050,000원`."""
    return f"{amount:,}원"


def signed(amount: int) -> str:
    """Return `+1,050,000원`, `-20,000원` or `0원`."""
    return f"{amount:+,}원" if amount else won(0)


def parse_won(text: str) -> int:
    """Read `1,234,000원`, `₩1234000` or `(5,000)`. Whatever has two readings is refused."""
    plain = unicodedata.normalize("NFKC", text).replace("−", "-")
    plain = _CURRENCY.sub("", re.sub(r"(?<=[0-9]) (?=[0-9]{3}\b)", "'", plain).replace(" ", ""))
    if plain in ("-", "–", "—"):  # Excel's accounting format shows a zero so.
        return 0
    sign = re.fullmatch(r"-(.+)|\((.+)\)|(.+)-", plain, re.DOTALL)
    number = _NUMBER.fullmatch(sign[sign.lastindex or 0] if sign else plain.removeprefix("+"))
    if number is None:
        # Only with every digit spelt out: 3.1E+07 is what Excel makes of 31,049,000.
        full = re.fullmatch(r"(-?[1-9])(?:\.|(?=e))([0-9]*)e\+?([0-9]{1,2})", plain, re.IGNORECASE)
        if full and len(full[2]) == int(full[3]):
            return int(full[1] + full[2])
        advice = "Write whole won, such as 1,234,000."
        if re.fullmatch(r"[0-9.,]+e\+?[0-9]+", plain, re.IGNORECASE):
            advice = (
                "The spreadsheet dropped digits: format the column as a number, and save again."
            )
        raise RelayError(f"{excerpt(text, 30)!r} is not an amount. {advice}")
    return int(re.sub(r"\D", "", number[number.lastgroup or 0])) * (-1 if sign else 1)
