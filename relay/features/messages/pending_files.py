"""The pending files, which mirror each pair's open orders for shell scripts."""

import json
import os
from functools import partial

from relay.errors import StoreError
from relay.features.messages.model import Message
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.store.database import Row
from relay.store.files import make_private_folder, write_atomically
from relay.store.locks import FileLock

MOST_LISTED = 20
SUFFIX = "-pending.json"


def mirror_all(rt: Runtime) -> None:
    """Repair the pending files after a crash."""
    rows = rt.db.all("SELECT DISTINCT sender, recipient FROM messages WHERE open")
    for pair in {(row["sender"], row["recipient"]) for row in rows} | _written(rt):
        _refresh(rt, *pair)


def mirror(rt: Runtime, message: Message) -> None:
    if message.is_order:
        pair = message.sender, message.recipient
        rt.db.after_commit(("pending", pair), partial(_refresh, rt, *pair))


def _open_between(rt: Runtime, sender: str, recipient: str) -> list[Row]:
    of_pair = "FROM messages WHERE open AND sender = ?1 AND recipient = ?2"
    sql = f"""
        SELECT id, state, detail, created_at, post_failed, substr(text, 1, 200) AS text,
               (SELECT count(*) {of_pair}) AS open_count
        {of_pair} ORDER BY posted_at DESC LIMIT {MOST_LISTED}"""
    return rt.db.all(sql, (sender, recipient))


def _refresh(rt: Runtime, sender: str, recipient: str) -> None:
    """Bring one pair's file up to date. A failure here must not undo or fail a send."""
    path = rt.settings.pending_folder / f"{sender}-{recipient}{SUFFIX}"
    try:
        # Reading under the lock keeps an older view from being written over a newer one.
        with FileLock(rt.paths.locks / "pending"):
            if rows := _open_between(rt, sender, recipient):
                make_private_folder(path.parent)
                write_atomically(path, _describe(sender, recipient, rows), durable=False)
            else:
                path.unlink(missing_ok=True)
    except (OSError, StoreError) as error:
        rt.health.failed("pending files", f"cannot write {path}: {error}")
    else:
        rt.health.parts.pop("pending files", None)


def _written(rt: Runtime) -> set[tuple[str, str]]:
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
