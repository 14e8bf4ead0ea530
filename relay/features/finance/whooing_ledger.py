"""A section of Whooing as a ledger. What it cannot understand is an error, never a zero."""

import math
import threading
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from relay.features.finance.model import BalanceSheet, LedgerError, Valuation
from relay.features.finance.settings import ledger_settings
from relay.features.finance.whooing_api import WhooingApi
from relay.protocol.text import composed, excerpt
from relay.settings.model import Settings

T = TypeVar("T")
_KINDS = ("assets", "liabilities", "capital", "income", "expenses")


def _as_rows(accounts: object) -> object:
    if not isinstance(accounts, dict):
        return accounts
    return [
        {"account_id": key, "money": value.get("money") if isinstance(value, dict) else value}
        for key, value in accounts.items()
    ]


Money = Annotated[Decimal, Field(gt=-1e18, lt=1e18)]
Title = Annotated[str, AfterValidator(composed)]


class _Reply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, hide_input_in_errors=True)


class _Section(_Reply):
    section_id: str
    title: Title
    webhook_token: str | None = Field(None, repr=False)


class _Account(_Reply):
    account_id: str
    title: Title
    type: str = "account"
    open_date: int = 0
    close_date: int = 29991231

    def takes_entries(self, day: date) -> bool:
        return self.type != "group" and self.open_date <= int(f"{day:%Y%m%d}") <= self.close_date


class _Row(_Reply):
    account_id: str
    money: Money


class _Side(_Reply):
    total: Money
    accounts: Annotated[list[_Row], BeforeValidator(_as_rows)] = []

    def adds_up(self, amounts: dict[str, Decimal]) -> bool:
        return abs(sum(amounts.values()) - self.total) < 1


def _side_of(kind: str) -> AliasChoices:
    """Whooing's reference nests these under `aggregate`, but they have also been seen bare."""
    return AliasChoices(AliasPath("aggregate", kind), kind)


class _Assets(_Reply):
    side: _Side = Field(validation_alias=_side_of("assets"))


class _Liabilities(_Reply):
    side: _Side = Field(validation_alias=_side_of("liabilities"))


class WhooingLedger:
    """The section and the accounts are read once. Balances are read every time."""

    corrects_the_past = False

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._api = WhooingApi(settings, stop)
        self._wanted = ledger_settings(settings).section

    def balance(self, asset: str, day: date) -> int | None:
        found = self._find(asset, day, "assets")
        if found is None:
            return None
        side = self._side("assets", day)
        amounts = self._amounts(side, "assets")
        if found[1].account_id in amounts:
            return _whole(amounts[found[1].account_id])
        # Whooing may leave out an account that is at zero. Then the others add up to the total.
        if not amounts or not side.adds_up(amounts):
            raise LedgerError(f"Whooing's balance sheet has no amount for {asset}.")
        return 0

    def sheet(self, day: date) -> BalanceSheet:
        return BalanceSheet(
            assets=self._by_title("assets", day), liabilities=self._by_title("liabilities", day)
        )

    def post(self, valuation: Valuation) -> None:
        entry = valuation.entry()
        sides = (entry.debit, entry.credit)
        (left_kind, left), (right_kind, right) = (
            self._require(title, entry.day, title == valuation.asset) for title in sides
        )
        form = {
            "entry_date": f"{entry.day:%Y%m%d}",
            "item": entry.item,
            "money": entry.amount,
            "memo": entry.memo,
        }
        if self._api.webhook_token:
            for title in sides:  # The webhook goes by name alone, whatever the kind.
                self._find(title, entry.day, *_KINDS)
            self._api.post_to_webhook(form | {"left": left.title, "right": right.title})
        else:
            form |= {"l_account": left_kind, "l_account_id": left.account_id}
            form |= {"r_account": right_kind, "r_account_id": right.account_id}
            self._api.call("entries.json", form | {"section_id": self._section})

    def atomic(self) -> AbstractContextManager[None]:
        return nullcontext()

    @cached_property
    def _section(self) -> str:
        sections = self._get(list[_Section], "sections.json")
        chosen = [one for one in sections if self._wanted in (one.section_id, one.title)]
        if len(chosen) != 1:
            known = ", ".join(f"{one.section_id} ({excerpt(one.title)})" for one in sections)
            raise LedgerError(f"set ledger.section to one of your Whooing sections: {known}.")
        if token := self._api.webhook_token:
            for other in sections:
                if other.webhook_token == token and chosen[0].webhook_token != token:
                    raise LedgerError(
                        f"WHOOING_WEBHOOK_URL writes to the section {other.section_id}, but "
                        f"ledger.section reads {chosen[0].section_id}. Make them the same."
                    )
        return chosen[0].section_id

    @cached_property
    def _accounts(self) -> dict[str, list[_Account]]:
        found = self._get(dict[str, Any], "accounts.json", section_id=self._section)
        lists = {kind: found.get(kind, None if kind == "assets" else []) for kind in _KINDS}
        return _understand(dict[str, list[_Account]], lists, "accounts.json")

    def _side(self, kind: str, day: date) -> _Side:
        # Whooing refuses a long period, and carries earlier balances into a short one.
        period = {"start_date": f"{day:%Y%m}01", "end_date": f"{day:%Y%m%d}"}
        resource = f"report/{kind}.json"
        results = self._api.get(resource, section_id=self._section, rows_type="none", **period)
        if kind == "assets":
            return _understand(_Assets, results, resource).side
        if results is None:  # Code 204: there are no debts.
            return _Side(total=Decimal(0))
        return _understand(_Liabilities, results, resource).side

    def _amounts(self, side: _Side, kind: str) -> dict[str, Decimal]:
        groups = {account.account_id for account in self._accounts[kind] if account.type == "group"}
        return {row.account_id: row.money for row in side.accounts if row.account_id not in groups}

    def _by_title(self, kind: str, day: date) -> dict[str, int]:
        side = self._side(kind, day)
        amounts = self._amounts(side, kind)
        if not side.adds_up(amounts):
            raise LedgerError(f"Whooing's {kind} do not add up to the total that it gives.")
        titles = {account.account_id: account.title for account in self._accounts[kind]}
        sums: dict[str, int] = {}
        for account_id, amount in amounts.items():
            title = titles.get(account_id, account_id)
            sums[title] = sums.get(title, 0) + _whole(amount)
        return sums

    def _find(self, title: str, day: date, *kinds: str) -> tuple[str, _Account] | None:
        found = [
            (kind, account)
            for kind in kinds
            for account in self._accounts[kind]
            if account.title == title and account.takes_entries(day)
        ]
        if len(found) > 1:
            raise LedgerError(
                f"Whooing has {len(found)} accounts named {title}. Rename all but one."
            )
        return found[0] if found else None

    def _require(self, title: str, day: date, is_asset: bool) -> tuple[str, _Account]:
        kinds = ("assets",) if is_asset else ("income", "expenses", "capital")
        if found := self._find(title, day, *kinds):
            return found
        raise LedgerError(
            f"Whooing has no account {title} that is open on {day}. Add it there.", "account"
        )

    def _get(self, shape: type[T], resource: str, **query: object) -> T:
        return _understand(shape, self._api.get(resource, **query), resource)


def _whole(amount: Decimal) -> int:
    """Round halves up whatever the sign, so that an entry moves the result by its own amount."""
    return math.floor(amount + Decimal("0.5"))


def _understand(shape: type[T], results: object, resource: str) -> T:
    try:
        return TypeAdapter(shape).validate_python(results)
    except ValidationError as error:
        where = excerpt(".".join(map(str, ("results", *error.errors()[0]["loc"]))))
        raise LedgerError(
            f"Whooing's {resource} could not be understood (at {where}). Its API may have changed."
        ) from None
