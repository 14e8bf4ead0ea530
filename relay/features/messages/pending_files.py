"""The pending files, which mirror each pair's open commands for shell scripts."""

import json
import os
from collections.abc import Callable

from relay.errors import StoreError
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.store.database import Row
from relay.store.files import make_private_folder, write_atomically
from relay.store.locks import FileLock

MOST_LISTED = 20
SUFFIX = "-pending.json"


def refresh(rt: Runtime, sender: str, recipient: str, read_open: Callable[[], list[Row]]) -> None:
    """Bring one pair's file up to date. A failure here must not undo or fail a send."""
    path = rt.settings.pending_folder / f"{sender}-{recipient}{SUFFIX}"
    try:
        # Reading under the lock keeps an older view from being written over a newer one.
        with FileLock(rt.paths.locks / "pending"):
            if rows := read_open():
                make_private_folder(path.parent)
                write_atomically(path, _describe(sender, recipient, rows), durable=False)
            else:
                path.unlink(missing_ok=True)
    except (OSError, StoreError) as error:
        rt.health.failed("pending files", f"cannot write {path}: {error}")
    else:
        rt.health.parts.pop("pending files", None)


def written(rt: Runtime) -> set[tuple[str, str]]:
    """Return the pairs that have a file from relay. The old script's files have no `open`."""
    return {
        path.name.removesuffix(SUFFIX).partition("-")[::2]
        for path in rt.settings.pending_folder.glob(f"*-*{SUFFIX}")
        if os.access(path, os.R_OK) and b'"open":' in path.read_bytes()
    }


def _describe(sender: str, recipient: str, rows: list[Row]) -> bytes:
    content = {
        "from": sender,
        "to": recipient,
        "status": "FAILED" if rows[0]["post_failed"] else "WAITING_RESULT",
        "open": rows[0]["open_count"],
        "commands": [
            {name: row[name] for name in ("id", "state", "detail", "text")}
            | {"created_at": f"{moment(row['created_at']):%FT%TZ}"}
            for row in rows
        ],
    }
    return json.dumps(content, ensure_ascii=False).encode() + b"\n"
