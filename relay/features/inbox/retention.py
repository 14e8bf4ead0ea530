"""Clearing processed/. Nothing here ever touches failed/."""

import os
import pwd
import shutil
import sys
import time
from pathlib import Path

from relay.errors import RelayError
from relay.features.inbox.catalogue import Catalogue
from relay.features.inbox.folders import File, Inbox, agents_with_inboxes, holding, is_watched
from relay.protocol.ids import new_id
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system.programs import run_program

_AT_ONCE = 200


def expired(catalogue: Catalogue, inbox: Inbox, days: int | None) -> list[Path]:
    """Return what has been in processed/ for over `days`, or for over its contract's days."""
    own = {name: contract.retention_days for name, contract in catalogue.contracts.items()}
    kept = {name for name, contract in catalogue.contracts.items() if contract.is_kept}
    kept.update(catalogue.broken)
    limits = [limit for limit in (days, *own.values()) if limit]
    now, paths = time.time(), []
    for file in inbox.files("processed") if limits else ():
        age = (now - file.changed) / DAY
        if age > min(limits):
            name = _contract_of(file)
            limit = own.get(name) or days
            if limit and age > limit and name not in kept:
                paths += [path for path in (file.note, file.path) if os.path.lexists(path)]
    return list(dict.fromkeys(paths))


def trash(rt: Runtime, paths: list[Path]) -> None:
    """Move files to the trash of the runtime's home."""
    home = rt.paths.home
    if sys.platform == "darwin" and home != Path(pwd.getpwuid(os.getuid()).pw_dir):
        # macOS would use the account's own trash, whatever HOME says.
        for path in paths:
            (home / ".Trash").mkdir(exist_ok=True)
            shutil.move(path, home / ".Trash" / f"{new_id()} {path.name}")
        return
    for start in range(0, len(paths), _AT_ONCE):
        # The library reads HOME from its process, once, so it gets a process of its own.
        command = [sys.executable, "-Pm", "send2trash", *map(str, paths[start : start + _AT_ONCE])]
        done = run_program(rt.settings, rt.environ, command, timeout=120)
        if done.code != 0:
            raise RelayError(f"old files stay in processed/, since the trash {done.problem()}")


def prune(rt: Runtime) -> None:
    """The daily clean-up: apply the retention of the users' contracts."""
    if is_watched(rt.settings):
        catalogue = Catalogue(rt)
        for agent in agents_with_inboxes(rt.settings):
            inbox = Inbox(rt.settings, agent)
            with holding(rt.settings, inbox.lock_name):
                trash(rt, expired(catalogue, inbox, None))


def _contract_of(file: File) -> str:
    letter = file.peek()
    return letter.topic if letter else ""
