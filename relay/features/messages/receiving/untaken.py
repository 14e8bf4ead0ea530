"""The SQL of the queue of arrived messages that wait for a reader, and of the pause on it."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from relay.features.messages.model import Message
from relay.features.messages.store import ORIGIN_DEVICE, load
from relay.protocol.header import MessageType
from relay.runtime import Runtime
from relay.store.database import Row

_PAUSE = "messages.pause"


@dataclass(frozen=True)
class Selection:
    """Which waiting messages a reader may have. No `senders` means any.

    `senders` go by the origin. It gets the messages for its `agent`, and may get the `unaddressed`.
    One that is `waking` an agent gets no backlog, nothing that the hooks have given up on, and
    nothing while relay is paused. Only one that takes `commands` gets those for a program.
    """

    types: Collection[str] = tuple(MessageType)
    senders: Collection[str] = ()
    agent: str | None = None
    unaddressed: bool = True
    waking: bool = False
    commands: bool = False

    def queues(self, default_agent: str | None) -> list[str]:
        """Return the values of `untaken.agent` that it reads."""
        is_default = default_agent is not None and self.agent == default_agent
        # With a default agent, unaddressed messages wake no other. A plain `recv` gets them still.
        unaddressed = self.unaddressed and not (self.waking and default_agent)
        return [*filter(None, [self.agent]), *([""] if is_default or unaddressed else [])]


@dataclass(frozen=True)
class Untaken:
    """A message that waits here. `position` grows with each arrival."""

    message: Message
    position: int
    claimed_by: str | None


def add_untaken(rt: Runtime, message: Message, *, ready: bool, held: bool) -> None:
    row = {"message_id": message.id, "via": message.via, "ready": ready, "held": held}
    rt.db.insert("untaken", row | {"agent": message.to_agent or ""}, on_conflict="IGNORE")


def remove_untaken(rt: Runtime, message_id: str) -> bool:
    return bool(rt.db.execute("DELETE FROM untaken WHERE message_id = ?", (message_id,)))


def next_untaken(rt: Runtime, selection: Selection, after: int = 0) -> Untaken | None:
    """Return the oldest message past position `after` that may be handed over.

    One whose files are still on their way holds back those that came after it from its device.
    A state folder that was copied from another device offers none of that device's messages.
    """
    if selection.waking and pause(rt)["paused"]:
        return None
    sql = f"""
        SELECT messages.*, u.position AS turn, claimed_by
        FROM untaken u INDEXED BY untaken_by_agent CROSS JOIN messages ON id = u.message_id
        WHERE u.agent = :queue AND u.position > :after AND u.ready AND NOT u.held
          AND NOT stop_requested AND (expires_at IS NULL OR expires_at >= :now)
          AND recipient = coalesce(:here, recipient)
          AND type IN (SELECT value FROM json_each(:types))
          AND (:senders = '[]' OR {ORIGIN_DEVICE} IN (SELECT value FROM json_each(:senders)))
          AND (:commands OR manner IS NOT 'command')
          AND NOT (:waking AND (backlog OR hook_failed))
          AND NOT EXISTS (SELECT 1 FROM untaken w INDEXED BY untaken_unready
                          WHERE NOT w.ready AND NOT w.gave_way AND w.position < u.position
                            AND w.via IS u.via)
        ORDER BY u.position LIMIT 1"""
    lists = {"types": json.dumps([*selection.types]), "senders": json.dumps([*selection.senders])}
    present = {"after": after, "now": rt.now(), "here": rt.settings.here}
    heads = [
        row
        for queue in selection.queues(rt.settings.default_agent)
        for row in rt.db.all(sql, vars(selection) | lists | present | {"queue": queue})
    ]
    row = min(heads, key=lambda row: row["turn"], default=None)
    return Untaken(load(rt, row), row["turn"], row["claimed_by"]) if row else None


def has_untaken(rt: Runtime) -> bool:
    return bool(rt.db.value("SELECT EXISTS (SELECT 1 FROM untaken)"))


def awaited_agents(rt: Runtime) -> set[str]:
    """Return the agents for which a message waits that should wake them."""
    names = {row["agent"] for row in rt.db.all("SELECT DISTINCT agent FROM untaken")}
    return {
        agent
        for name in names
        if (agent := name or rt.settings.default_agent)
        and next_untaken(rt, Selection(agent=agent, unaddressed=False, waking=True))
    }


def place_in_queue(rt: Runtime, message_id: str) -> Row | None:
    """Return a waiting message's `position`, `claimed_by`, and whether its files are `ready`."""
    return rt.db.one("SELECT * FROM untaken WHERE message_id = ?", (message_id,))


def claim(rt: Runtime, waiting: Untaken, claimant: str) -> bool:
    """Claim a message, unless its claim has changed since it was found."""
    sql = "UPDATE untaken SET claimed_by = ? WHERE position = ? AND claimed_by IS ?"
    return bool(rt.db.execute(sql, (claimant, waiting.position, waiting.claimed_by)))


def unclaim(rt: Runtime, message_id: str, claimant: str, *, hook_failed: bool) -> None:
    sql = """
        UPDATE untaken SET claimed_by = NULL, hook_failed = max(hook_failed, ?)
        WHERE message_id = ? AND claimed_by = ?"""
    rt.db.execute(sql, (hook_failed, message_id, claimant))


def pass_over(rt: Runtime, message_id: str, *, undo: bool = False) -> None:
    """Keep a waiting message from waking anyone. It can still be asked for."""
    rt.db.execute("UPDATE untaken SET hook_failed = ? WHERE message_id = ?", (not undo, message_id))


def awaiting_files(rt: Runtime) -> list[Row]:
    """Return the `message_id`, `via` and `gave_way` of each, oldest first."""
    return rt.db.all("SELECT * FROM untaken WHERE NOT ready ORDER BY position")


def give_way(rt: Runtime, message_id: str) -> bool:
    sql = "UPDATE untaken SET gave_way = 1 WHERE message_id = ? AND NOT ready"
    return bool(rt.db.execute(sql, (message_id,)))


def download_before(rt: Runtime, message: Message) -> str | None:
    """Return the id of an earlier message from the same device, whose files this one waits for."""
    sql = """
        SELECT message_id FROM untaken WHERE NOT ready AND NOT gave_way AND via IS ?
          AND position < (SELECT position FROM untaken WHERE message_id = ?)
        ORDER BY position LIMIT 1"""
    ahead: str | None = rt.db.value(sql, (message.via, message.id))
    return ahead


def mark_ready(rt: Runtime, message_id: str) -> None:
    rt.db.execute("UPDATE untaken SET ready = 1 WHERE message_id = ?", (message_id,))


def pause(rt: Runtime) -> dict[str, Any]:
    """Return the latest pause or resume of any device: `paused`, and `at` what time."""
    return dict(rt.db.recall(_PAUSE, {"paused": False, "at": 0}))


def set_pause(rt: Runtime, *, paused: bool, at: float) -> None:
    rt.db.remember(_PAUSE, {"paused": paused, "at": at})
    rt.db.touch("untaken")


def release_held(rt: Runtime) -> list[str]:
    rows = rt.db.all("UPDATE untaken SET held = 0 WHERE held RETURNING message_id")
    return [row["message_id"] for row in rows]


PAUSE = f"SELECT value FROM facts WHERE key = '{_PAUSE}'"
