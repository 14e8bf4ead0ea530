"""What `relay.toml` and the `RELAY_*` variables may set."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from relay.errors import RelayError, SettingsError
from relay.protocol.devices import Devices
from relay.protocol.masking import covered, own_spans
from relay.settings.devices import TOKEN_PREFIX, DeviceSettings, build_table
from relay.settings.fields import LOADING, AgentName, Sections, SettingsPath, Url
from relay.settings.paths import Paths
from relay.settings.sections import HttpSettings, MailboxSettings, McpSettings, QuietHours
from relay.settings.sources import Layer, Sources, Variable, read_env_file
from relay.settings.tables import Key

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

SHARED_SECRET = "CLAW_WEBHOOK_SECRET"
# Files in the state folder.
GENERATED_TOKENS = ("http-token", "orders-token", "page-token")

_SHORTEST_SECRET = 6
_TOKEN = re.compile(r"\d{5,16}(?::|%3A)[\w-]{20,}")
_SECRET_NAME = re.compile(
    r"(TELEGRAM|RELAY|WHOOING|CLAW)_\w*(TOKEN|SECRET|KEY|PASSWORD|WEBHOOK)\w*"
)


class Settings(BaseSettings):
    """The settings in force. They never change.

    These are the keys of relay's core. `with_sections` adds those of the features.
    """

    model_config = SettingsConfigDict(
        env_prefix="RELAY_",
        env_nested_delimiter="__",
        defer_build=True,
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        validate_default=False,
    )

    device: str | None = None
    owner_id: int | None = Field(None, gt=0)
    secret: SecretStr | None = None
    env_file: SettingsPath | None = None
    api_url: Url = "https://api.telegram.org"
    proxy: SecretStr | None = None
    ca_file: SettingsPath | None = None
    ip_version: Literal["auto", "4", "6"] = "auto"
    chat_token: SecretStr | None = None
    listen: Literal["auto"] | bool = "auto"
    pending_dir: SettingsPath | None = None
    history_days: int = Field(90, ge=1, le=36500)
    timezone: str = "Asia/Seoul"
    language: Literal["ko", "en"] | None = None
    quiet_hours: QuietHours | None = None
    log_level: Literal["debug", "info", "warning"] = "info"
    devices: dict[str, DeviceSettings] = {}
    default_agent: AgentName | None = None
    max_hops: int = Field(30, ge=1)
    mailbox: MailboxSettings = MailboxSettings()
    http: HttpSettings = HttpSettings()
    mcp: McpSettings = McpSettings()

    _sources: Sources

    @field_validator("ip_version", "log_level", mode="before")
    @classmethod
    def _as_word(cls, value: object) -> str:
        return str(value).lower()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        from zoneinfo import ZoneInfo

        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("it must be a time zone such as 'Asia/Seoul'") from None
        return name

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, **_: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # Never the process's own environment: the daemon loads settings for its callers too.
        return tuple(LayerSource(settings_cls, layer) for layer in LOADING.get().layers)

    def model_post_init(self, context: Any) -> None:
        self._sources = LOADING.get()

    @cached_property
    def sources(self) -> Sources:
        return self._sources

    @property
    def paths(self) -> Paths:
        return self.sources.paths

    @property
    def pending_folder(self) -> Path:
        return self.pending_dir or self.paths.state / "pending"

    def variable(self, name: str) -> Variable | None:
        """Look a variable up in the environment and in the env files."""
        return self.sources.variable(name)

    def origin(self, *key: str | int) -> str:
        """Say where a setting came from, such as `origin("http", "port")`."""
        return origin_of(type(self), self.sources, key)

    @cached_property
    def table(self) -> Devices:
        def token_of(device: str) -> str | None:
            found = self.variable(TOKEN_PREFIX + device.upper())
            return found.value if found else None

        return build_table(self.devices, token_of, lambda key: self.origin("devices", key))

    @property
    def peers(self) -> list[str]:
        """The other devices that are in use."""
        return [device.name for device in self.table.in_use if device.name != self.here]

    def device_named(self, spelling: str, *key: str | int) -> str:
        """Return the canonical name of the device that the setting at `key` names."""
        try:
            return self.table.find(spelling).name
        except RelayError as error:
            where = ".".join(map(str, key))
            raise SettingsError(f"{where} (from {self.origin(*key)}): {error}") from None

    @cached_property
    def here(self) -> str | None:
        """This device's canonical name, if it is set."""
        return self.device_named(self.device, "device") if self.device else None

    def key_of(self, variable: str) -> str | None:
        """Return the top-level key that a variable sets, if it sets one."""
        key = variable.removeprefix("RELAY_").partition("__")[0].lower()
        return key if variable.startswith("RELAY_") and key in type(self).model_fields else None

    def sections(self) -> list[type[Sections]]:
        return [base for base in reversed(type(self).__bases__) if issubclass(base, Sections)]

    def require_device(self) -> str:
        """Return this device's name, or explain how to set it."""
        if self.here is None:
            names = ", ".join(device.name for device in self.table.in_use)
            raise SettingsError(
                f"relay does not know which device this is. Run `relay init DEVICE`, or set "
                f"RELAY_DEVICE, to one of: {names}."
            )
        return self.here

    @property
    def zone(self) -> "ZoneInfo":
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.timezone)

    def local_time(self, timestamp: float) -> datetime:
        return datetime.fromtimestamp(timestamp, self.zone)

    def is_quiet_at(self, now: float) -> bool:
        return self.quiet_hours is not None and self.local_time(now).time() in self.quiet_hours

    def redact(self, text: str) -> str:
        """Mask relay's own secrets and well-known credentials, in text that relay quotes."""
        from relay.protocol.credentials import credential_spans

        return covered(text, [*own_spans(text, self.own_secrets()), *credential_spans(text)])

    def mask_own_secrets(self, text: str) -> str:
        """Mask only relay's own secrets, in text that somebody chose to send."""
        return covered(text, own_spans(text, self.own_secrets()))

    def own_secrets(self) -> list[str]:
        """Return `secrets`, and the tokens in files, which may be made or replaced at any time."""
        found = []
        for name in GENERATED_TOKENS:
            with suppress(OSError):
                found.append((self.paths.state / name).read_text("utf-8-sig", "replace").strip())
        if self.http.token_file:
            with suppress(RelayError):
                found.append(read_env_file(self.http.token_file).get(SHARED_SECRET, "").strip())
        return [*self.secrets, *(token for token in found if len(token) >= _SHORTEST_SECRET)]

    def is_secret(self, name: str | Key) -> bool:
        """Whether the variable of this name, or the setting at this key, is a secret."""
        if isinstance(name, str):
            return bool(_SECRET_NAME.fullmatch(name)) and not name.endswith("_FILE")
        value: object = self
        for part in name:
            value = getattr(value, part, None)
        return isinstance(value, SecretStr)

    @cached_property
    def secrets(self) -> list[str]:
        """Every secret value in any layer."""
        found = set(_secret_fields(self))
        for layer in self.sources.layers:
            for name, value in layer.variables.items():
                if self.is_secret(name):
                    found.add(value.strip())
                elif name.upper().endswith("_PROXY"):
                    found.add(value.strip() if "@" in value else "")
        # A bot's id is public, so the rest of its token is a secret by itself.
        found |= {value.partition(":")[2] for value in found if _TOKEN.fullmatch(value)}
        for url in [value for value in found if "@" in value]:
            try:
                password = urlsplit(url if "//" in url else f"//{url}").password or ""
            except ValueError:
                continue
            found |= {password, unquote(password)}
        return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]


@cache
def with_sections(*sections: type[Sections]) -> type[Settings]:
    """Return the model of all the settings. pydantic lists the keys of the last base first."""
    whole = {"__module__": __name__, "model_config": Settings.model_config | {"defer_build": False}}
    return type("Settings", (*reversed(sections), Settings), whole)


def mask_tokens(text: str) -> str:
    """Mask all that may be a bot token, in an error about settings that could not be read."""
    return _TOKEN.sub("<token>", text)


def _secret_fields(model: BaseModel) -> Iterator[str]:
    for name in type(model).model_fields:
        value = getattr(model, name)
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, BaseModel):
            yield from _secret_fields(value)


class LayerSource(EnvSettingsSource):
    """Gives pydantic-settings one layer: its `RELAY_*` variables, or its tables."""

    def __init__(self, model: type[BaseSettings], layer: Layer) -> None:
        self.layer = layer
        super().__init__(model)
        # pydantic-settings tells its sources apart by this name.
        self.__name__ = layer.origin

    def _load_env_vars(self) -> Mapping[str, str | None]:
        return {
            name.lower(): value.strip()
            for name, value in self.layer.variables.items()
            if name.startswith("RELAY_") and value.strip()
        }

    def __call__(self) -> dict[str, Any]:
        return super().__call__() if self.env_vars else dict(self.layer.tables)


def origin_of(model: type[Settings], sources: Sources, key: tuple[str | int, ...]) -> str:
    """Return the highest layer that sets `key`, or `the default`."""
    for layer in sources.layers:
        value: Any = LayerSource(model, layer)()
        for part in key:
            if not isinstance(value, dict):
                break
            value = value.get(part)
        if value is not None:
            return layer.origin
    return "the default"
