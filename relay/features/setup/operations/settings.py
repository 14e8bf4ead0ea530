"""Setting this device up, and finding what is wrong with it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from relay.features.setup.dialogue import Dialogue
from relay.features.setup.doctor import live
from relay.features.setup.doctor.examination import examine
from relay.features.setup.init.interview import Presets, set_up
from relay.features.setup.listing import Setting, list_settings
from relay.operations.context import Context
from relay.operations.models import LocalOnly, Nothing, Request, Result
from relay.operations.registry import operation
from relay.system.findings import Finding, skip


class Init(Request):
    device: str | None = None
    env_file: Path | None = None
    chat_id: str | None = None
    owner_id: int | None = Field(None, gt=0, lt=1 << 62)
    listen: Literal["auto"] | bool | None = None
    force: bool = False


class Initialised(Result):
    device: str
    written: list[Path]


@operation("setup.init")
def init(context: Context, request: Init) -> Initialised:
    """Find or ask for the tokens and the chat, check them with Telegram, and write the settings."""
    fields = request.model_dump()
    if request.env_file is not None:
        fields["env_file"] = context.locate(request.env_file)
    device, written = set_up(context.rt, Presets(**fields), Dialogue.of(context))
    return Initialised(device=device, written=written)


class Doctor(Request):
    live: Annotated[bool, LocalOnly] = False
    wait: float = Field(30, gt=0)


class Diagnosis(Result):
    """`ok` means that no check failed."""

    ok: bool
    checks: list[Finding]


@operation("setup.doctor", remote=True, command="doctor")
def doctor(context: Context, request: Doctor) -> Diagnosis:
    """Check this device, its bots and its peers. Only `live` posts anything."""
    rt = context.rt
    checks: list[Finding] = []

    def report(found: Iterable[Finding]) -> None:
        for check in found:
            checks.append(check)
            context.tell(check.line())

    report(examine(rt))
    if request.live:
        passed = {check.name for check in checks if check.status == "ok"}
        table = rt.settings.table if {"settings", "state"} <= passed else ()
        devices = [device.name for device in table if f"token {device.name}" in passed]
        if devices and rt.settings.here in devices:
            context.tell("\nNow posting silent tests. Watch whether your phone buzzes.")
            live.prove(rt, devices, request.wait, report, lambda text: context.ask(text, False))
        else:
            report([skip("live tests", "they need this device's settings, state and token")])
    return Diagnosis(ok=all(check.status != "fail" for check in checks), checks=checks)


class Configuration(Result):
    """`origins` are the places that were read, highest first."""

    config_folder: Path
    state_folder: Path
    origins: list[str]
    settings: list[Setting]


@operation("setup.config", read_only=True)
def config(context: Context, request: Nothing) -> Configuration:
    """List every setting in force and where it came from, with secrets masked."""
    rt = context.rt
    return Configuration(
        config_folder=rt.paths.config,
        state_folder=rt.paths.state,
        origins=[layer.origin for layer in rt.settings.sources.layers],
        settings=list_settings(rt.settings),
    )
