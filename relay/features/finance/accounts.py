"""Securities accounts, from rows as a broker's export or a person names and fills them."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from relay.errors import RelayError
from relay.features.finance.money import parse_won
from relay.protocol.text import composed, excerpt, for_terminal
from relay.settings.sections.finance import SELF

_HEADINGS = {
    "label": ("계좌", "계좌명", "account"),
    "owner": ("소유자",),
    "account_no": ("계좌번호",),
    "deposit": ("예수금",),
    "eval_amount": ("평가액", "평가금액"),
    "total": ("총자산",),
    "position_count": ("종목수",),
}
_FIELDS = {
    heading.replace("_", ""): name
    for name, others in _HEADINGS.items()
    for heading in (name, *others)
}
AMOUNTS = ("deposit", "eval_amount", "total")
_NO_WIDTH = re.compile("[\u200b\u200e\u200f\ufeff]")

Warn = Callable[[str], None]


def field_named(heading: str) -> str | None:
    """Return the field that a column or a key stands for, whatever its case and spacing."""
    plain = unicodedata.normalize("NFKC", heading[:100]).lower()
    return _FIELDS.get(re.sub(r"[(\[]\s*(원|krw|₩|개)\s*[)\]]|[\W_]", "", plain))


@dataclass(frozen=True)
class Source:
    """One account as it was written. `where` names its place, for errors."""

    where: str
    cells: Mapping[str, Any] = field(default_factory=dict)

    def text(self, name: str) -> str:
        """Return a cell without the marks that keep it text in a spreadsheet."""
        value = self.cells.get(name)
        if isinstance(value, dict | list | bool):
            raise RelayError(f"{self.where}: {name} must be text or a number.")
        text = _NO_WIDTH.sub("", for_terminal("" if value is None else str(value)))
        return composed(re.sub(r'^="(.*)"$|^\'', r"\1", " ".join(text.split())))

    def number(self, name: str) -> int | None:
        """Return a cell's whole number, or None if it is blank."""
        text = self.text(name)
        try:
            if name == "position_count":
                text = re.sub("(개|종목)$", "", text)
            return parse_won(text) if text else None
        except RelayError as error:
            raise RelayError(f"{self.where}, {name}: {error}") from None


def account_of(
    source: Source, prefixes: Mapping[str, str], owners: Collection[str], warn: Warn
) -> dict[str, Any]:
    """Return an account with all its fields, as a payload holds it."""
    label, number = source.text("label"), source.text("account_no")
    if not (label := label or number):
        raise RelayError(f"{source.where}: the account has no label (계좌). Give it one.")
    prefix = max((prefix for prefix in prefixes if label.startswith(prefix)), key=len, default="")
    deposit, valued = _amounts(source, warn)
    return {
        "label": label,
        "owner": _as_known(source.text("owner"), owners) or prefixes.get(prefix, SELF),
        "account_no": number,
        "deposit": deposit,
        "eval_amount": valued,
        "total": deposit + valued,
        "position_count": source.number("position_count") or 0,
    }


def _as_known(owner: str, owners: Collection[str]) -> str:
    """Return the settings' spelling of an owner, whom a spreadsheet may have capitalised."""
    plain = unicodedata.normalize("NFKC", owner).casefold()
    alike = [known for known in owners if known.casefold() == plain]
    return alike[0] if len(alike) == 1 else owner


def _amounts(source: Source, warn: Warn) -> tuple[int, int]:
    """Return the deposit and the valuation. An amount that is merely absent is never a zero."""
    deposit, valued, total = map(source.number, AMOUNTS)
    if total is not None:
        if deposit is None:
            deposit = 0 if valued is None else total - valued
        if valued is not None and deposit + valued != total:
            raise RelayError(
                f"{source.where}: the deposit and the valuation add up to {deposit + valued:,}, "
                f"but the total says {total:,}. Correct one, or leave the total out."
            )
        return deposit, total - deposit
    if valued is None and deposit is not None and source.number("position_count") == 0:
        valued = 0
    if deposit is None and valued is not None and source.cells.get("deposit") is not None:
        warn(f"{source.where}: the deposit is blank, and counts as 0.")
        deposit = 0
    if deposit is None or valued is None:
        missing = "eval_amount (평가액)" if valued is None else "deposit (예수금)"
        raise RelayError(
            f"{source.where}: {excerpt(source.text('label'))} has no {missing}, which would be "
            "booked as a loss. Fill it in, with 0 if there is none."
        )
    return deposit, valued


def sources_in_json(value: Any, what: str) -> list[Source]:
    """Return the accounts of a list, or of an object's `accounts`."""
    rows = value.get("accounts") if isinstance(value, dict) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise RelayError(f'{what} must be a list of accounts, or an object with one as "accounts".')
    sources = []
    for number, row in enumerate(rows, 1):
        cells = [(name, cell) for key, cell in row.items() if (name := field_named(key))]
        if len(dict(cells)) < len(cells):
            raise RelayError(f"{what}, account {number}: two keys mean the same. Keep one.")
        sources.append(Source(f"{what}, account {number}", dict(cells)))
    return sources
