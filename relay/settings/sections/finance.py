"""Settings of the balance, the ledger and the settlement's mail."""

from typing import Annotated, Literal, Self

from pydantic import (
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
    SettingsPath,
    Timeout,
    Url,
    as_list,
)

SELF = "self"

Address = Annotated[str, StringConstraints(pattern=r"^[!-~]+@[!-~]+$")]


class BalanceSettings(Section):
    command: Arguments | None = None
    timeout: Timeout = 300
    file: SettingsPath | None = None
    label_prefixes: dict[Name, Name] = Field(default_factory=dict)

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


class SmtpSettings(Section):
    host: Name
    port: int = Field(587, ge=1, le=65535)
    security: Literal["starttls", "tls", "none"] | None = None
    user: str | None = None
    password: SecretStr | None = None
    sender: Address | None = Field(None, alias="from")
    to: Annotated[list[Address], BeforeValidator(as_list), Field(min_length=1)]
