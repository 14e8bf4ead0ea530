"""Items for a named agent. It is woken with its brief, and the author hears of the result.

The brief is a 명령 from the author, and finishing the item is that 명령's 결과. The item's front
matter holds both the `author` and the `order`'s id, so the board still needs nothing but its files.
"""

from relay.errors import RelayError
from relay.features.board import workers
from relay.features.board.folder import Board
from relay.features.board.items import Item, ItemState
from relay.features.messages.api import (
    Draft,
    absence,
    after_commit,
    answer_order,
    enqueue,
    get_message,
)
from relay.operations.context import Context
from relay.protocol.addresses import Address, parse_address
from relay.protocol.header import MessageType
from relay.protocol.ids import is_id, new_id
from relay.protocol.times import DAY
from relay.settings.routing import route

LIFETIME = 7 * DAY


def author_of(context: Context) -> str:
    """Return the address of a caller on this device."""
    return str(Address(context.rt.settings.require_device(), context.caller().agent))


def fields_for(context: Context, to: str, author: str) -> dict[str, str]:
    """Return the front matter of an item for this agent, or refuse if it cannot be reached."""
    settings = context.rt.settings
    worker, poster = (parse_address(text, settings.table) for text in (to, author))
    route(worker.device, settings)
    return {"to": str(worker), "author": str(poster), "order": new_id()}


def wake_ready(context: Context, board: Board, command: str) -> None:
    """Brief the agent of each open item that can now be claimed, once."""
    rt = context.rt
    for item in board.items(ItemState.OPEN):
        if not is_id(item["order"]) or get_message(rt, item["order"]) or board.blockers(item):
            continue
        try:
            _wake(context, item, command)
        except RelayError as error:  # Only warn: the board has already been changed.
            context.warn(f"{item['to']} was not woken for {item.id}: {error}")


def _wake(context: Context, item: Item, command: str) -> None:
    rt = context.rt
    worker, author = (parse_address(item[key], rt.settings.table) for key in ("to", "author"))
    brief = workers.brief(item, item.worker, command)
    draft = Draft(
        author.device,
        worker.device,
        MessageType.ORDER,
        f"{item['title']}\n\nFinishing the item below also answers this order.\n\n{brief}",
        # Anyone can write an item, so the brief is never the owner's, nor proof of its author.
        origin=str(context.address()),
        from_agent=author.agent,
        to_agent=worker.agent,
        handling=context.caller().handling,
        deadline=LIFETIME,
        id=item["order"],
    )
    enqueue(rt, draft)
    with after_commit(rt, context.warn):
        if absent := absence(rt, worker):
            context.warn(absent)


def tell_author(context: Context, item: Item, report: str) -> None:
    if order := get_message(context.rt, item["order"]):
        text = f"{item.id} {item['outcome']}: {item['title']}\n\n{report.strip()}"
        failed = item["outcome"] != "succeeded"
        answer_order(context.rt, order, text, failed=failed, by=context.address())
