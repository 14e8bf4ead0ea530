"""Every setting in force and where it came from, with no secret in it."""

import json
from collections.abc import Iterator

from pydantic import BaseModel, JsonValue

from relay.settings.model import Settings
from relay.settings.routing import fingerprint, mend_token, token_variable

_DEFAULT = "the default"
_PLAIN = ("TELEGRAM_CHAT_ID", "NO_PROXY", "no_proxy", "MEMORYBOX")
_SECRET = ("HTTPS_PROXY", "https_proxy", "CLAW_", "WHOOING_")
Key = tuple[str | int, ...]


class Setting(BaseModel):
    """`value` is None for one that is not set."""

    name: str
    value: JsonValue
    origin: str


def list_settings(settings: Settings) -> list[Setting]:
    values = settings.model_dump(mode="json", by_alias=True)
    values["devices"] = {
        device.name: {"emoji": device.emoji, "aliases": list(device.aliases), "url": device.url}
        for device in settings.table
    }
    fields = [
        Setting(name=_name(key), value=_masked(settings, value), origin=settings.origin(*key))
        for key, value in _leaves((), values)
    ]
    return [*_variables(settings), *fields]


def shown(value: JsonValue) -> str:
    if isinstance(value, str):
        return value
    return "-" if value is None else json.dumps(value, ensure_ascii=False)


def _variables(settings: Settings) -> Iterator[Setting]:
    tokens = [token_variable(device.name) for device in settings.table]
    names = {name for layer in settings.sources.layers for name in layer.variables}
    others = sorted(name for name in {*names, _PLAIN[0]} if name.startswith(_PLAIN + _SECRET))
    for name in (*tokens, *others):
        variable = settings.variable(name)
        if variable is None:
            yield Setting(name=name, value=None, origin=_DEFAULT)
            continue
        value = settings.redact(variable.value) if name.startswith(_PLAIN) else "<secret>"
        if name in tokens:
            token = mend_token(variable.value)
            value = f"<token {fingerprint(token)}>" if token else "<not a whole token>"
        yield Setting(name=name, value=value, origin=variable.origin)


def _leaves(key: Key, value: JsonValue) -> Iterator[tuple[Key, JsonValue]]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves((*key, name), inner)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for number, inner in enumerate(value, 1):
            yield from _leaves((*key, number), inner)
    else:
        yield key, value


def _name(key: Key) -> str:
    return ".".join(map(str, key))


def _masked(settings: Settings, value: JsonValue) -> JsonValue:
    if isinstance(value, list):
        return [_masked(settings, item) for item in value]
    if isinstance(value, str):
        return "<secret>" if value == "*" * 10 else settings.redact(value)
    return value
