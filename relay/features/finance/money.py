"""Amounts and currencies, as people write and read them. The books know only whole won."""

import re
from decimal import Decimal
from typing import NamedTuple

from relay.errors import RelayError
from relay.protocol.text import excerpt, normalized

KRW = "KRW"
_CODES = (
    "KRW USD EUR JPY CNY CNH HKD GBP CHF CAD AUD NZD SGD TWD VND THB IDR INR MYR PHP SEK NOK DKK "
    "BRL MXN"
)
# Longer names come first, so that 홍콩달러 is not taken for 달러.
_NAMES = {
    "HKD": r"홍콩 ?달러|HK\$",
    "CAD": r"캐나다 ?달러|CA?\$",
    "AUD": r"호주 ?달러|AU?\$",
    "SGD": r"싱가포르 ?달러|SG?\$",
    "TWD": r"대만 ?달러|NT\$",
    "USD": r"(?:미국 ?)?달러화?|미화|(?:US)?\$|(?:US )?dollars?",
    "EUR": r"유로화?(?![가-힣])|€|euros?\b",
    "JPY": r"엔화|(?:일본 ?|(?<![가-힣]))엔(?![가-힣])|[¥円]|\byen\b",
    "CNY": r"위안화?|元|\b(?:yuan|RMB)\b",
    "GBP": r"파운드(?![가-힣])|£",
    "VND": r"베트남 ?동|₫",
    # CP949 has its won sign where ASCII has the backslash.
    KRW: r"원화|(?<![가-힣])원(?![가-힣])|[₩\\]|\bwon\b",
}
CURRENCY = re.compile(
    "|".join(f"(?P<{code}>{names})" for code, names in _NAMES.items())
    + rf"|(?<![a-z])(?:{_CODES.replace(' ', '|')})(?![a-z])",
    re.IGNORECASE,
)
# Each has the whole part as its first group, and the fraction as its second.
_NUMBERS = (
    r"(?![1-9][0-9]{0,2}\.[0-9]{3}$)([0-9]{1,15})(?:\.([0-9]+)|,0{1,2})?",
    r"([1-9][0-9]{0,2}(?:,[0-9]{3}){1,4})(?:\.([0-9]+))?",
    r"([1-9][0-9]{0,2}(?:['’][0-9]{3}){1,4})(?:[.,]([0-9]+))?",
    r"([1-9][0-9]{0,2}(?:(?:\.[0-9]{3}){2,4}|\.[0-9]{3}(?=,)))(?:,([0-9]+))?",
)


class Money(NamedTuple):
    """An amount, with its currency if it names one."""

    amount: Decimal
    currency: str | None


def won(amount: int) -> str:
    """Return `1,050,000원`."""
    return f"{amount:,}원"


def signed(amount: int) -> str:
    """Return `+1,050,000원`, `-20,000원` or `0원`."""
    return f"{amount:+,}원" if amount else won(0)


def currencies_in(text: str) -> set[str]:
    """Return the code of each currency that a text names, by code, sign or word."""
    found = CURRENCY.finditer(normalized("NFKC", text))
    return {match.lastgroup or match[0].upper() for match in found}


def parse_money(text: str) -> Money:
    """Read `1,234,000원`, `$120.50` or `(5,000)`. Whatever has two readings is refused."""
    plain = normalized("NFKC", text[:100]).replace("−", "-")
    named = currencies_in(plain)
    plain = re.sub(r"(?<=[0-9]) (?=[0-9]{3}(?![0-9]))", "'", plain)
    # A currency between two digits leaves a mark, so that `1원2` cannot pass for 12.
    plain = re.sub(r"(?<![0-9])\0|\0(?![0-9])", "", CURRENCY.sub("\0", plain).replace(" ", ""))
    amount = _number(plain)
    if amount is None or len(named) > 1:
        advice = "Write it like 1,234,000."
        if re.fullmatch(r"[0-9.,]+e\+?[0-9]+", plain, re.IGNORECASE):
            advice = (
                "The spreadsheet dropped digits: format the column as a number, and save again."
            )
        raise RelayError(f"{excerpt(text, 30)!r} is not an amount. {advice}")
    return Money(amount, next(iter(named), None))


def is_amount(text: str) -> bool:
    """Whether a text is an amount other than zero."""
    try:
        return bool(parse_money(text).amount)
    except RelayError:
        return False


def parse_won(text: str) -> int:
    """Read an amount that a person gives for the books."""
    amount, currency = parse_money(text)
    if currency not in (None, KRW) or amount % 1:
        raise RelayError(
            f"{excerpt(text, 30)!r} is not an amount in whole won. Write it like 1,234,000."
        )
    return int(amount)


def _number(plain: str) -> Decimal | None:
    if plain in ("-", "–", "—"):  # Excel's accounting format shows a zero so.
        return Decimal(0)
    sign = re.fullmatch(r"-(.+)|\((.+)\)|(.+)-", plain, re.DOTALL)
    digits = sign[sign.lastindex or 0] if sign else plain.removeprefix("+")
    for shape in _NUMBERS:
        if number := re.fullmatch(shape, digits):
            whole = re.sub(r"\D", "", number[1])
            return Decimal(f"{'-' if sign else ''}{whole}.{number[2] or 0}")
    # Only with every digit spelt out: 3.1E+07 is what Excel makes of 31,049,000.
    full = re.fullmatch(r"-?[1-9](?:\.|(?=e))([0-9]*)e\+?(0?[0-9]|1[0-4])", plain, re.IGNORECASE)
    return Decimal(plain) if full and len(full[1]) >= int(full[2]) else None
