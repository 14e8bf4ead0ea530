"""What the owner queues from the chat, on its way to the board.

It travels as an envelope, so it waits while the board's device sleeps and the chat does not.
"""

from relay.errors import RelayError, StoreError
from relay.features.board import digest, rules, store, work
from relay.features.board.folder import Board
from relay.features.board.items import ANYONE, ItemState
from relay.features.board.settings import home_of
from relay.protocol.devices import OWNER
from relay.protocol.lazy import LazyModel
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler

KIND = "queue"


class _WireRequest(LazyModel):
    role: str
    ask: str


def send(rt: Runtime, request_id: str, role: str, ask: str) -> None:
    """A repeat under the same id posts nothing more."""
    request = {
        "role": rules.checked_line(role, "the role"),
        "ask": rules.checked_text(ask, "the text", rules.MAX_ASK),
    }
    if (home := home_of(rt.settings)) in (None, rt.settings.here):
        store.set_request(rt, request_id, request)
    else:
        with rt.db.transaction():
            outbox.enqueue(rt.db, Envelope(str(home), KIND, request_id, request))


def post(rt: Runtime, board: Board, request_id: str, request: dict[str, str]) -> None:
    """Put a request on the board, or give the owner its words back with the reason."""
    states, ask = (ItemState.OPEN, ItemState.CLAIMED, ItemState.DONE), request["ask"]
    refusal = None
    # Anyone can write a request's id into a file, so one that is found proves no origin.
    if not any(item["request"] == request_id for state in states for item in board.items(state)):
        title = excerpt(rt.redact(ask).strip().partition("\n")[0], 80)
        given = {"title": title, "role": request["role"], "kind": "task", "request": request_id}
        try:
            item = work.post(board, given | {"from": OWNER.name, "to": ANYONE}, ask, (), days=7)
        except StoreError:
            raise
        except RelayError as error:
            refusal = rt.tr("This was not queued: {why}", why=error)
        else:
            store.note_post(rt, board, item, OWNER.name, None)
    with rt.db.transaction():
        if refusal:
            digest.post(rt, refusal, [ask])
        store.set_request(rt, request_id, None)


def _receive(rt: Runtime, envelope: Envelope) -> None:
    store.set_request(rt, envelope.id, _WireRequest.model_validate(envelope.body).model_dump())


HANDLERS: dict[str, Handler] = {KIND: Handler(_receive, ordered=True)}
