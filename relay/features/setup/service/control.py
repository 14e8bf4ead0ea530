"""Installing, starting and stopping the service. Only the daemon's answer counts as success."""

import shutil
import time
from collections.abc import Mapping

from relay.errors import RelayError, SettingsError
from relay.features.setup.service.files import service_environment
from relay.features.setup.service.launchd import Launchd
from relay.features.setup.service.manager import BY_HAND, Manager
from relay.features.setup.service.systemd import Systemd
from relay.runtime import Runtime
from relay.settings.loading import load
from relay.settings.model import Settings
from relay.settings.network import proxy_variable
from relay.settings.routing import owner_route
from relay.settings.sources import ENVIRONMENT
from relay.store.files import write_atomically
from relay.system.health import Health, ask_health

MANAGERS: dict[str, type[Manager]] = {"launchd": Launchd, "systemd": Systemd}
_TOOLS = {"launchctl": Launchd, "systemctl": Systemd}
_ROUTING = ("TELEGRAM_BOT_TOKEN_", "TELEGRAM_CHAT_ID")


def find_manager(environ: Mapping[str, str]) -> Manager | None:
    path = environ.get("PATH", "")
    kinds = (kind for tool, kind in _TOOLS.items() if shutil.which(tool, path=path))
    return next((kind(environ) for kind in kinds), None)


def require_manager(environ: Mapping[str, str], *, installed: bool = False) -> Manager:
    manager = find_manager(environ)
    if manager is None:
        raise RelayError(
            "this system has neither launchd nor systemd. Have whatever keeps programs running "
            f"here run `relay daemon --service`. {BY_HAND}"
        )
    if installed and not manager.file.exists():
        raise RelayError(f"the service is not installed. Run `relay service install`. {BY_HAND}")
    return manager


def install(rt: Runtime, manager: Manager, seconds: float) -> Health:
    owner_route(rt.settings)  # Report a missing setting before a misplaced one.
    if unseen := only_in_this_shell(rt.settings, rt.environ):
        raise SettingsError(
            f"the service would not see what this shell sets: {', '.join(unseen)}. "
            f"Put each in {rt.paths.env_file}, or unset it."
        )
    _check_ready(rt, manager)
    content = manager.render().encode()
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(manager.file, content, mode=0o644)
    manager.activate()
    return _wait_for_daemon(rt, manager, seconds)


def start(rt: Runtime, manager: Manager, seconds: float, *, afresh: bool) -> Health:
    # Checked before anything is stopped: a running daemon still has its last good settings.
    _check_ready(rt, manager)
    if afresh:
        manager.stop()
    manager.start()
    return _wait_for_daemon(rt, manager, seconds)


def only_in_this_shell(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """Return the variables that give this shell other settings than the files alone do."""
    from_files = load(type(settings), service_environment(environ))

    def differs(name: str) -> bool:
        if name.startswith(_ROUTING):
            ours, theirs = settings.variable(name), from_files.variable(name)
            return (ours and ours.value) != (theirs and theirs.value)
        key = settings.key_of(name)
        return key is not None and getattr(settings, key) != getattr(from_files, key)

    return sorted(filter(differs, environ))


def shell_proxy(settings: Settings) -> str | None:
    """Return the variable that gives this shell a proxy which the service will not have."""
    proxy = proxy_variable(settings)
    return proxy.name if proxy and proxy.origin == ENVIRONMENT and not settings.proxy else None


def _check_ready(rt: Runtime, manager: Manager) -> None:
    owner_route(rt.load_settings(service_environment(rt.environ)))
    rt.db  # noqa: B018 (a state folder that cannot be used is refused here, and not in a log)
    if manager.state().pid is None and (health := ask_health(rt.paths.state)):
        raise RelayError(
            f"a daemon that is not the service is running (pid {health.pid}). "
            f"Stop it with Ctrl-C or `kill {health.pid}`, and run this again."
        )


def _wait_for_daemon(rt: Runtime, manager: Manager, seconds: float) -> Health:
    give_up = time.monotonic() + seconds
    while (health := ask_health(rt.paths.state)) is None:
        if time.monotonic() > give_up:
            raise RelayError(
                f"the service was started, but its daemon does not answer after {seconds:g} s. "
                f"See `relay service logs`, then {manager.own_log}."
            )
        time.sleep(0.1)
    return health
