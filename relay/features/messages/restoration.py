"""After a restore, handing out no 명령 that has been dealt with since the backup was made.

The restored database cannot know that, and the sender can. So each waiting 명령 leaves the queue
until its sender says that it still waits for it.
"""

import asyncio
from itertools import count

from relay.errors import RelayError, TimedOut
from relay.features.messages import cancellation, store
from relay.features.messages.handover import make_untaken
from relay.features.messages.model import Message
from relay.features.messages.operations.history import history
from relay.features.messages.views import MessageView
from relay.operations import dispatch
from relay.operations.context import Context
from relay.protocol.pacing import backoff
from relay.protocol.states import Activity
from relay.protocol.times import HOUR
from relay.runtime import Runtime
from relay.system import runner

_PAGE = 50


async def consult_senders(rt: Runtime) -> None:
    """The daemon's task. It ends once nothing is in doubt."""
    peers = {message.via for message in await runner.run(store.in_doubt, rt)}
    await asyncio.gather(*(_consult(rt, peer) for peer in peers if peer))


async def _consult(rt: Runtime, peer: str) -> None:
    part = f"restored commands from {peer}"
    rt.health.succeeded(part, f"they wait until {peer} says which are still open")
    for tries in count():
        if not await runner.run(_in_doubt_from, rt, peer):
            break
        try:
            # Long texts can make a whole page too large for one answer.
            details = await _open_commands(rt, peer, 1 if tries % 2 else _PAGE)
        except RelayError as error:
            if not isinstance(error, TimedOut):
                rt.health.failed(part, error)
            await asyncio.sleep(backoff(tries + 1))
        else:
            await runner.run(_settle, rt, peer, details)
    rt.health.succeeded(part, "")


async def _open_commands(rt: Runtime, peer: str, page: int) -> dict[str, str]:
    """Return how far each 명령 for this device has got, by id. Every version can answer this."""
    details: dict[str, str] = {}
    asked = {"to": rt.settings.here, "open": True, "limit": page}
    while True:
        found = await dispatch.serve(history, Context(rt), asked, on=peer, timeout=HOUR)
        details |= {message.id: _progress(message) for message in found.messages}
        if len(found.messages) < page:
            return details
        asked["before"] = found.messages[-1].id


def _progress(command: MessageView) -> str:
    return command.detail if command.detail == "taken" else command.activity or command.detail


def _in_doubt_from(rt: Runtime, peer: str) -> list[Message]:
    return [message for message in store.in_doubt(rt) if message.via == peer]


def _settle(rt: Runtime, peer: str, details: dict[str, str]) -> None:
    with rt.db.transaction():
        for message in _in_doubt_from(rt, peer):
            ready = store.end_doubt(rt, message.id)
            if message.id not in details:
                message.remark(rt.now(), f"restored from a backup, and since ended on {peer}")
                cancellation.mark_cancelled(rt, message)
            elif details[message.id] == "taken":
                message.take(rt.now())
            else:
                make_untaken(rt, message, ready=ready)
                # Its agent may have begun it with no proof of that, and must not be woken again.
                if Activity.STALLED in (details[message.id], message.activity):
                    store.pass_over(rt, message.id)
            store.save(rt, message)
