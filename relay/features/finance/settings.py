"""Settings of the balance, the ledger and the settlement's mail."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)

from relay.settings.fields import (
    Arguments,
    Name,
    Seconds,
    Section,
    Sections,
    SettingsPath,
    Timeout,
    Url,
    as_list,
)
from relay.settings.model import Settings

SELF = "self"

Address = Annotated[str, StringConstraints(pattern=r"^[!-~]+@[!-~]+$")]
Currency = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]{3}$", to_upper=True)]
ColumnMeaning = Literal[
    "label", "owner", "holder", "account_no", "holding", "currency", "date", "position_count",
    "deposit", "settled_deposit", "other_cash", "eval_amount", "all_holdings", "other_holdings",
    "loan", "total", "net_total", "ignore",
]  # fmt: skip


def _check_rates(rates: dict[str, float]) -> dict[str, float]:
    # Korean banks quote these for 100 units, so a copied rate would be 100 times too high.
    for code, highest in {"JPY": 100, "VND": 1, "IDR": 1}.items():
        if rates.get(code, 0) > highest:
            raise ValueError(f"the rate of {code} must be the won for 1 {code}, not for 100")
    return rates


Rates = Annotated[
    dict[Currency, Annotated[float, Field(gt=0, le=100_000)]], AfterValidator(_check_rates)
]


class BalanceSettings(Section):
    command: Arguments | None = None
    timeout: Timeout = 300
    file: SettingsPath | None = None
    label_prefixes: dict[Name, Name] = Field(default_factory=dict)
    columns: dict[Name, ColumnMeaning] = Field(default_factory=dict)
    rates: Rates = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.command and self.file:
            raise ValueError("it must have a command or a file, not both")
        return self


class LedgerSettings(Section):
    kind: Literal["local", "whooing"] = "local"
    owners: dict[Name, Name] = Field({SELF: "증권"}, min_length=1)
    gain_account: Name = "주식평가수익"
    loss_account: Name = "주식평가손실"
    aligned_under: int = Field(10_000, ge=1)
    rejected_over: int = Field(100_000_000, ge=1)
    auto: bool | None = None
    reports: SettingsPath | None = None
    section: Name | None = None
    url: Url = "https://whooing.com/api"
    rate_wait: Timeout = 20
    repost_after: Annotated[Seconds, Field(ge=0)] = 600

    @model_validator(mode="after")
    def _distinct_accounts(self) -> Self:
        assets = set(self.owners.values())
        # Each owner's entry would undo the other's.
        if len(assets) < len(self.owners) or assets & {self.gain_account, self.loss_account}:
            raise ValueError("each owner needs an asset account that nothing else here names")
        return self

    def counterpart(self, difference: int) -> str:
        """Return the account for the other side of a gain, or of a loss."""
        return self.gain_account if difference > 0 else self.loss_account


class SmtpSettings(Section):
    host: Name
    port: int = Field(587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] | None = None
    user: str | None = None
    password: SecretStr | None = None
    sender: Address | None = Field(None, alias="from")
    to: Annotated[list[Address], BeforeValidator(as_list), Field(min_length=1)]


class FinanceSections(Sections):
    balance: BalanceSettings = BalanceSettings()
    ledger: LedgerSettings = LedgerSettings()
    smtp: SmtpSettings | None = None

    def named_data(self) -> list[Path | None]:
        return [self.ledger.reports]


def ledger_settings(settings: Settings) -> LedgerSettings:
    return FinanceSections.of(settings).ledger


def balance_settings(settings: Settings) -> BalanceSettings:
    return FinanceSections.of(settings).balance
