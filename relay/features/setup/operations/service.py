"""Keeping the daemon running, under launchd or systemd."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from relay.errors import RelayError
from relay.features.setup.doctor import machine
from relay.features.setup.operations.settings import Diagnosis
from relay.features.setup.service import control, logs
from relay.features.setup.service.manager import Manager
from relay.operations.context import Context
from relay.operations.models import Nothing, Request, Result
from relay.operations.registry import operation
from relay.system.findings import Finding, warn
from relay.system.health import Health, ask_health


class WhichFile(Request):
    manager: Literal["launchd", "systemd"]


class ServiceFile(Result):
    text: str


@operation("service.service_file", read_only=True)
def service_file(context: Context, request: WhichFile) -> ServiceFile:
    """Return the launchd agent or the systemd unit, without installing it."""
    return ServiceFile(text=control.MANAGERS[request.manager](context.rt.environ).render())


class Start(Request):
    wait: float = Field(60, gt=0)


class Started(Result):
    file: Path
    device: str | None
    pid: int
    warnings: list[Finding]


@operation("service.install_service")
def install_service(context: Context, request: Start) -> Started:
    """Check the settings, install the service, and wait until its daemon answers."""
    rt, manager = context.rt, control.require_manager(context.rt.environ)
    health = control.install(rt, manager, request.wait)
    checks = list(machine.check_staying_up(rt, manager))
    if variable := control.shell_proxy(rt.settings):
        text = f"the service does not get this shell's {variable}."
        checks.append(warn("proxy", text, f"If it needs it, put it in {rt.paths.env_file}."))
    return _started(manager, health, [check for check in checks if check.status != "ok"])


@operation("service.start_service")
def start_service(context: Context, request: Start) -> Started:
    """Start the service, and wait until its daemon answers."""
    manager = control.require_manager(context.rt.environ, installed=True)
    return _started(manager, control.start(context.rt, manager, request.wait, afresh=False), [])


@operation("service.restart_service")
def restart_service(context: Context, request: Start) -> Started:
    """Stop the service, start it again, and wait until its daemon answers."""
    manager = control.require_manager(context.rt.environ, installed=True)
    return _started(manager, control.start(context.rt, manager, request.wait, afresh=True), [])


class Service(Result):
    """`file` is None if the service was not installed."""

    file: Path | None


@operation("service.stop_service")
def stop_service(context: Context, request: Nothing) -> Service:
    """Stop the service until it is started again, or the next login."""
    manager = control.require_manager(context.rt.environ, installed=True)
    manager.state()
    manager.stop()
    return Service(file=manager.file)


@operation("service.uninstall_service")
def uninstall_service(context: Context, request: Nothing) -> Service:
    """Stop the service and remove its file. Settings and state stay."""
    manager = control.find_manager(context.rt.environ)
    if manager is None or not manager.file.exists():
        return Service(file=None)
    manager.remove()
    return Service(file=manager.file)


@operation("service.service_status", read_only=True)
def service_status(context: Context, request: Nothing) -> Diagnosis:
    """See whether the service runs and its daemon answers. `ok` means both."""
    health = ask_health(context.rt.paths.state)
    checks = list(machine.check_service(context.rt, health))
    return Diagnosis(ok=health is not None and checks[0].status == "ok", checks=checks)


class Tail(Request):
    lines: int = Field(50, ge=0, le=1_000_000)


class LogLines(Result):
    """Each line is one record, in JSON."""

    lines: list[str]


@operation("service.service_logs", read_only=True, remote=True, command="service")
def service_logs(context: Context, request: Tail) -> LogLines:
    """Return the newest lines of the daemon's log."""
    log = context.rt.paths.log
    if not log.exists():
        manager = control.find_manager(context.rt.environ)
        step = f"See {manager.own_log}." if manager and manager.file.exists() else ""
        raise RelayError(
            f"no daemon has written {log} yet. {step or 'Run `relay service install`.'}"
        )
    return LogLines(lines=logs.last_lines(log, request.lines))


def _started(manager: Manager, health: Health, warnings: list[Finding]) -> Started:
    return Started(file=manager.file, device=health.device, pid=health.pid, warnings=warnings)
