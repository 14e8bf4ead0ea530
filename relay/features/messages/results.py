"""Which 명령 a 결과 answers, and closing it."""

from collections.abc import Iterable
from dataclasses import replace

from relay.features.messages import store
from relay.features.messages.events import announce
from relay.features.messages.model import Message
from relay.protocol.states import Event
from relay.runtime import Runtime
from relay.telegram.clock import TOLERANCE

# A plain send that is still posting may yet fail, and one whose result is posting is spoken for.
_CANDIDATES = """
    WHERE open AND sender = :asker AND recipient = :doer AND state = 'WAITING'
      AND (detail != 'queued' OR queue) AND created_at <= :latest
      AND id NOT IN (
          SELECT re FROM unposted JOIN messages ON id = message_id
          WHERE NOT unposted.queue AND re IS NOT NULL)
    ORDER BY taken_at IS NULL, created_at, position LIMIT 6
"""


def candidates(rt: Runtime, result: Message) -> list[Message]:
    """Return the commands that an unstamped 결과 could answer, the right one first."""
    latest = result.created_at + 2 * TOLERANCE
    pair = {"asker": result.recipient, "doer": result.sender}
    return store.select(rt, _CANDIDATES, pair | {"latest": latest})


def close(rt: Runtime, result: Message, *, skip: Iterable[str] | None) -> bool:
    """End the 명령 that `result` names, and return whether it is known here.

    The other devices that know the 명령 are told, except those in `skip`. None tells nobody.
    """
    command = store.get(rt, result.re)
    if command is None:
        return False
    event = Event.ANSWERED_FAILED if result.failed else Event.ANSWERED
    if command.apply(event, rt.now(), result.id):
        command.result_id, command.post_failed, command.alert_due = result.id, False, False
        store.save(rt, command)
        rt.db.execute("DELETE FROM untaken WHERE message_id = ?", (command.id,))
        if skip is not None:
            text_only = replace(result, files=[]).to_wire()
            announce(rt, command, "answered", skip=skip, result_id=result.id, result=text_only)
    return True


def note_failed_post(rt: Runtime, result: Message) -> None:
    """The 명령 stays open, and its pending file says FAILED."""
    command = store.get(rt, result.re)
    if command is not None and command.is_open:
        command.posted_at, command.post_failed = rt.now(), True
        store.save(rt, command)
