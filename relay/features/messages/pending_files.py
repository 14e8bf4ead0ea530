"""The pending files, which mirror each pair's open commands for shell scripts."""

import json
import os

from relay.errors import StoreError
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.store.files import make_private_folder, write_atomically
from relay.store.locks import FileLock

MOST_LISTED = 20
SUFFIX = "-pending.json"


def refresh(rt: Runtime, sender: str, recipient: str) -> None:
    """Bring one pair's file up to date. A failure here must not undo or fail a send."""
    path = rt.settings.pending_folder / f"{sender}-{recipient}{SUFFIX}"
    try:
        # Reading under the lock keeps an older view from being written over a newer one.
        with FileLock(rt.paths.locks / "pending"):
            content = _describe(rt, sender, recipient)
            if content is None:
                path.unlink(missing_ok=True)
            else:
                make_private_folder(path.parent)
                write_atomically(path, content, durable=False)
    except (OSError, StoreError) as error:
        rt.health.failed("pending files", f"cannot write {path}: {error}")
    else:
        rt.health.parts.pop("pending files", None)


def refresh_all(rt: Runtime) -> None:
    """Repair the files after a crash. A pair that relay has never seen is the old script's."""
    pairs = {
        (row["sender"], row["recipient"])
        for row in rt.db.all("SELECT DISTINCT sender, recipient FROM messages WHERE open")
    }
    for path in rt.settings.pending_folder.glob(f"*-*{SUFFIX}"):
        if os.access(path, os.R_OK) and b'"open":' in path.read_bytes():
            sender, _, recipient = path.name.removesuffix(SUFFIX).partition("-")
            pairs.add((sender, recipient))
    for pair in pairs:
        refresh(rt, *pair)


def _describe(rt: Runtime, sender: str, recipient: str) -> bytes | None:
    of_pair = "FROM messages WHERE open AND sender = ? AND recipient = ?"
    rows = rt.db.all(
        "SELECT id, state, detail, created_at, post_failed, substr(text, 1, 200) AS text"
        f" {of_pair} ORDER BY posted_at DESC LIMIT {MOST_LISTED}",
        (sender, recipient),
    )
    if not rows:
        return None
    content = {
        "from": sender,
        "to": recipient,
        "status": "FAILED" if rows[0]["post_failed"] else "WAITING_RESULT",
        "open": rt.db.value(f"SELECT count(*) {of_pair}", (sender, recipient)),
        "commands": [
            {name: row[name] for name in ("id", "state", "detail", "text")}
            | {"created_at": f"{moment(row['created_at']):%FT%TZ}"}
            for row in rows
        ],
    }
    return json.dumps(content, ensure_ascii=False).encode() + b"\n"
