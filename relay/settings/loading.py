"""Loading the settings, and saying what is wrong with them without quoting a value."""

import typing
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

import pydantic_settings
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from relay.errors import SettingsError, did_you_mean
from relay.settings.fields import LOADING
from relay.settings.model import Settings, origin_of
from relay.settings.sources import Layer, Sources


def load(model: type[Settings], environ: Mapping[str, str], *above: Layer) -> Settings:
    """Read and check the settings that `environ` selects, or raise SettingsError.

    Layers `above` outrank all others, which lets a change be tried before it is written.
    """
    sources = Sources.read(environ)
    sources = replace(sources, layers=(*above, *sources.layers))
    loading = LOADING.set(sources)
    try:
        settings = model()
    except ValidationError as error:
        raise SettingsError(_explain(model, error.errors()[0], sources)) from None
    except pydantic_settings.SettingsError as error:
        field = str(error).split('"')[1]
        raise SettingsError(
            f"RELAY_{field.upper()} holds a list or a table, so its variable must be JSON. "
            "It is easier to set in relay.toml."
        ) from None
    finally:
        LOADING.reset(loading)
    _check_device_names(settings)
    return settings


def _check_device_names(settings: Settings) -> None:
    settings.table  # noqa: B018 (building the table checks it)
    named = (each.named_devices(each.of(settings)) for each in settings.sections())
    for key, spelling in chain([(("device",), settings.device)], *named):
        if spelling:
            settings.device_named(spelling, *key)
    for section in settings.sections():
        section.check(section.of(settings), settings)


def _explain(model: type[Settings], error: ErrorDetails, sources: Sources) -> str:
    key, section = _locate(model, error["loc"])
    name = ".".join(str(part + 1 if isinstance(part, int) else part) for part in key)
    where = f"{name} (from {origin_of(model, sources, key)})"
    if error["type"] == "extra_forbidden":
        known = [field.alias or name for name, field in section.model_fields.items()]
        hint = did_you_mean(str(key[-1]), known)
        if str(key[-1]).upper().startswith("TELEGRAM_"):
            hint = " Tokens and chat ids belong in an env file."
        elif section is not model and key[-1] in model.model_fields:
            hint = " It belongs at the top of the file, above the first [table]."
        return f"{where} is not a setting.{hint or ' Known here: ' + ', '.join(known) + '.'}"
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if key == ("listen",):
        cause = "it should be auto, true or false"
    return f"{where} is wrong: {cause.rstrip('.')}. Correct it there."


def _locate(
    model: type[Settings], location: tuple[str | int, ...]
) -> tuple[tuple[str | int, ...], type[BaseModel]]:
    """Return the key that an error is about, less pydantic's own labels, and its section."""
    section: type[BaseModel] = model
    current: object = model
    key: list[str | int] = []
    for part in location:
        if isinstance(current, type) and issubclass(current, BaseModel):
            section = current
            fields = {field.alias or name: field for name, field in section.model_fields.items()}
            current = _unwrap(fields[part].annotation) if part in fields else None
        elif typing.get_origin(current) in (dict, list):
            current = _unwrap(typing.get_args(current)[-1])
        else:
            break
        key.append(part)
    return tuple(key), section


def _unwrap(annotation: object) -> object:
    """Reduce `X | None` to `X`."""
    options = typing.get_args(annotation)
    return options[0] if type(None) in options else annotation
