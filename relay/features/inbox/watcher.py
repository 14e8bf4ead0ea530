"""The daemon's watch on the inboxes. It does nothing until a file changes."""

import asyncio
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from relay.errors import RelayError
from relay.features.inbox.catalogue import all_contracts, contracts_folder
from relay.features.inbox.contracts import Mode
from relay.features.inbox.folders import Inbox, agents_with_inboxes, is_watched, root_of
from relay.features.inbox.processor import SETTLE_SECONDS, STILL_WRITTEN, Processed, process
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.store.files import is_on_windows_drive, make_private_folder
from relay.system import runner
from relay.system.programs import Stopped
from relay.tasks import Task

PART = "inbox"
# A pass runs this often even if no file changes, since a ledger may have come back online.
LOOK_AGAIN_SECONDS = 600.0


async def watch(rt: Runtime) -> None:
    """Process every inbox whenever one changes, until cancelled."""
    settings = rt.settings
    if not is_watched(settings):
        rt.health.succeeded(PART, "inbox.watch is off, so files move only on a command")
        await asyncio.Event().wait()
    while True:
        folders = await runner.run(_folders, settings)
        changed = asyncio.Event()
        listener = asyncio.create_task(_listen(settings, folders, changed))
        try:
            await asyncio.sleep(0)  # It must listen before the first look, or a file could slip by.
            while await runner.run(_folders, settings) == folders:
                if listener.done():
                    listener.result()
                    break
                pause = await runner.start(partial(_sweep, rt))
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), pause)
                changed.clear()
        finally:
            listener.cancel()
            await asyncio.gather(listener, return_exceptions=True)


def _folders(settings: Settings) -> dict[Path, int]:
    """Return the folders to watch, each with its inode, since one may be removed and made again.

    None is watched in depth: an agent's folder may hold a whole workspace.
    """
    root, contracts = root_of(settings), contracts_folder(settings)
    make_private_folder(root)
    inboxes = [*root.glob("*/"), *root.glob("*/inbox/"), *root.glob("*/inbox/incoming/")]
    found = {}
    for folder in (root, contracts.parent, contracts, *inboxes):
        with suppress(FileNotFoundError):
            found[folder] = folder.stat().st_ino
    return found


async def _listen(settings: Settings, folders: dict[Path, int], changed: asyncio.Event) -> None:
    from watchfiles import Change, awatch

    root = root_of(settings)
    parents, names = {root.name, "incoming", "topics"}, {root.name, "inbox", "incoming", "topics"}
    try:
        async for changes in awatch(
            *folders,
            watch_filter=lambda _, path: (
                Path(path).parent.name in parents or Path(path).name in names
            ),
            recursive=False,
            step=250,
            force_polling=is_on_windows_drive(root),
            poll_delay_ms=2000,
            ignore_permission_denied=True,
        ):
            # A watch ends with its folder, and ext4 may give a new one the same inode.
            if any(how is Change.deleted and Path(path) in folders for how, path in changes):
                return
            changed.set()
    except FileNotFoundError:
        pass  # A folder went before it could be watched, and the folders are listed anew.
    finally:
        changed.set()


def _sweep(rt: Runtime, stop: threading.Event) -> float:
    """Return how long to wait if nothing changes. One inbox's trouble stops no other."""
    settings = rt.settings
    # Under new settings the file in hand is finished, and the rest is left to the next watch.
    mode = Mode(stop=stop, is_outdated=lambda: rt.settings is not settings)
    catalogue = all_contracts(rt, watching=True)
    problems = list(catalogue.broken.values())
    results: list[Processed] = []
    for agent in [*agents_with_inboxes(settings), None]:
        if mode.is_outdated() or not is_watched(settings):
            return LOOK_AGAIN_SECONDS
        try:
            if agent is None:
                for afterwards in rt.gather(lambda feature: feature.after_inbox_pass):
                    afterwards(rt, mode)
            else:
                results += process(rt, catalogue, Inbox(settings, agent), mode)
        except Stopped:
            return LOOK_AGAIN_SECONDS
        except (RelayError, OSError) as error:
            problems.append(str(error))
    problems += [str(result.verdict.reason) for result in results if result.stuck]
    if problems:
        rt.health.failed(PART, rt.settings.redact(problems[0]))
    else:
        rt.health.succeeded(PART)
    unsettled = any(result.verdict is STILL_WRITTEN for result in results)
    return SETTLE_SECONDS if unsettled else LOOK_AGAIN_SECONDS


TASKS: tuple[Task, ...] = (Task("inbox", watch),)
