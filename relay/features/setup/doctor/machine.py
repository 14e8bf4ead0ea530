"""The checks that need neither Telegram nor good settings: files, the service and the daemon."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from relay import __version__, frames
from relay.errors import RelayError
from relay.features.setup import wsl
from relay.features.setup.service import files, logs
from relay.features.setup.service.control import find_manager
from relay.features.setup.service.manager import Manager
from relay.features.setup.tools import run_tool
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.paths import Paths
from relay.store.files import is_on_windows_drive, real_path, synced_folder
from relay.system import build
from relay.system.findings import Finding, fail, ok, skip, warn
from relay.system.health import Health

_GUARDED = ("Desktop", "Documents", "Downloads")
_MOVE_STATE = "Stop the daemon, move the folder, and point RELAY_HOME or XDG_STATE_HOME at it."
# Doctor asks Telegram about these itself, and says more.
_ASKED_DIRECTLY = ("telegram", "mailbox of ")


def check_modes(paths: Paths, settings: Settings | None) -> Finding:
    private = [*(_files_with_secrets(settings) if settings else ()), paths.state]
    exposed = [str(path) for path in private if path.exists() and path.stat().st_mode & 0o077]
    if exposed:
        text = f"other users can get into {' and '.join(exposed)}."
        return fail("file modes", text, f"Run `chmod go-rwx {shlex.join(exposed)}`.")
    return ok("file modes", "secrets and state are private to you")


def check_state(rt: Runtime) -> Finding:
    state = rt.paths.state
    try:
        rt.db.verify()
    except RelayError as error:
        return fail("state", error)
    if is_on_windows_drive(state):
        return fail("state", f"{state} is on a Windows drive, where SQLite is unsafe.", _MOVE_STATE)
    if service := synced_folder(state):
        text = f"{state} is synced by {service}, which can damage a database in use."
        return fail("state", text, _MOVE_STATE)
    return ok("state", str(state))


def check_socket(paths: Paths) -> Finding:
    length = len(os.fsencode(paths.socket))
    try:
        address = frames.socket_address(str(paths.state))
    except OSError as error:
        text = f"its path has {length} bytes, and a short link cannot be made: {error}."
        return fail("socket", text, "Remove that folder, or choose a shorter RELAY_HOME.")
    through = "" if address == str(paths.socket) else f", so it is reached through {address}"
    return ok("socket", f"its path has {length} of {frames.LONGEST_SOCKET_PATH} bytes{through}")


def check_service(rt: Runtime, health: Health | None) -> Iterator[Finding]:
    manager = find_manager(rt.environ)
    if manager is None:
        yield skip("service", "this system has neither launchd nor systemd")
    elif not manager.file.exists():
        yield warn("service", "it is not installed.", "Run `relay service install`.")
    else:
        yield _check_installed(rt, manager, health)
        yield from check_staying_up(rt, manager)
    yield _check_daemon(rt, health)


def check_staying_up(rt: Runtime, manager: Manager) -> Iterator[Finding]:
    """Check what would stop an installed service later, or keep it from its files."""
    if manager.name == "launchd":
        used = (rt.paths.config, rt.paths.state, Path(files.__file__))
        for folder in (rt.paths.home / name for name in _GUARDED):
            if any(real_path(path).is_relative_to(real_path(folder)) for path in used):
                text = f"macOS may keep a service out of {folder}, where relay has files."
                yield warn("folders", text, "Move them, and run `relay service install` again.")
        return
    user = str(os.getuid())
    linger = run_tool(rt.environ, "loginctl", "show-user", user, "--property=Linger", timeout=10)
    if linger.text.strip() == "Linger=yes":
        yield ok("lingering", "the service outlives your login")
    else:
        text = "the service stops when you log out."
        yield warn("lingering", text, "Run `sudo loginctl enable-linger $USER`.")
    if wsl.is_wsl(rt.environ):
        yield _check_wsl(rt)


def check_parts(health: Health) -> Iterator[Finding]:
    """Pass on what only the daemon can know, such as a rival poller or a port that is taken."""
    for name, part in health.parts.items():
        if part.problem and not name.startswith(_ASKED_DIRECTLY):
            # A peer that sleeps cannot be reached directly, and the mailbox carries its messages.
            status = "warn" if " lane to " in name else "fail"
            yield Finding(name=f"daemon: {name}", status=status, text=part.problem)


def _files_with_secrets(settings: Settings) -> Iterator[Path]:
    for path, layer in zip(settings.sources.files, settings.sources.layers[1:], strict=True):
        content = repr((layer.variables, layer.tables))
        if settings.redact(content) != content:
            yield path


def _check_wsl(rt: Runtime) -> Finding:
    config = wsl.config_file(rt.environ)
    if not (missing := wsl.missing_lines(config)):
        return ok("WSL", f"{config} switches the idle shutdown off")
    text = "WSL stops an idle distro, and the service with it."
    if config is None:
        text += " Windows could not be asked whether that is switched off."
    where = config or "%USERPROFILE%\\.wslconfig"
    return warn("WSL", text, f"Put {' and '.join(missing)} in {where}; run `wsl.exe --shutdown`.")


def _check_installed(rt: Runtime, manager: Manager, health: Health | None) -> Finding:
    try:
        state = manager.state()
    except RelayError as error:
        return fail("service", error)
    if state.pid is None:
        text = f"it is installed, but {manager.name} says: {state.word}."
        if health is not None:
            return warn("service", text, "Stop the other daemon, and run `relay service start`.")
        return fail("service", text, "Run `relay service start`; if relay has moved, `install`.")
    if health is None:
        if problem := _waiting_for(rt.paths):
            return fail("service", f"it is waiting for a fix, and will go on by itself: {problem}")
        text = f"it runs (pid {state.pid}), but no daemon answers for {rt.paths.state}."
        return fail("service", text, "See `relay service logs`, or run `relay service install`.")
    return ok("service", f"{manager.name} runs {manager.file}")


def _waiting_for(paths: Paths) -> str | None:
    with suppress(OSError, ValueError, IndexError, KeyError, TypeError):
        record = json.loads(logs.last_lines(paths.log, 1)[0])
        if record["event"] == "daemon.waiting":
            return str(record["problem"])
    return None


def _check_daemon(rt: Runtime, health: Health | None) -> Finding:
    if health is None:
        text = "none answers, so lines are posted but no message leaves or arrives."
        if rt.daemon_is_running():
            return fail("daemon", "it is running, but does not answer.", "Restart it.")
        return warn("daemon", text, "Start the service, or run `relay daemon`.")
    if (health.version, health.commit) != (__version__, build.commit()):
        text = f"it runs other code than is installed ({health.commit or health.version})."
        return warn("daemon", text, "Run `relay service install`.")
    return ok("daemon", f"it answers as {health.device} (pid {health.pid})")
