"""An item in an agent's hands: its claim, the 명령 that wakes the agent, and the 결과 that ends it.

The claim writes the agent's address and the order's id into the item, as `holder` and `order`.
From then on the item follows that order, and only a release leads to another. The store notes the
id before the claim and forgets it as the order is sent, so a crash between them loses no order,
and an order that has been pruned or lost in a restore is not taken for one that was never sent.
"""

from contextlib import suppress
from dataclasses import dataclass

from relay.errors import RelayError, StoreError
from relay.features.board import store, work, workers
from relay.features.board.document import read_time
from relay.features.board.folder import Board, Damaged
from relay.features.board.items import Item, ItemState, WorkerReport, worker_name
from relay.features.board.store import Record
from relay.features.messages import api as messages
from relay.features.messages.api import Draft, Hold, Manner, Message, Selection
from relay.operations.context import Context
from relay.protocol.addresses import Address, parse_address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.protocol.ids import new_id
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.settings.routing import route
from relay.system.logs import log

LIFETIME = 7 * DAY
# The agent's name under which the board gives orders, so that their results wake nobody.
SENDER = "relay-board"
_NOBODY_TO_ASK = (
    "The board cannot answer. Decide for yourself, or finish your item as failed and say what "
    "you need to know."
)


def author_of(context: Context) -> str:
    """Return the address of a caller on this device."""
    return str(Address(context.rt.settings.require_device(), context.caller().agent))


def fields_for(context: Context, to: str, author: str) -> dict[str, str]:
    """Return the front matter of an item for this agent, or refuse if it cannot be reached."""
    settings = context.rt.settings
    worker, poster = (parse_address(text, settings.table) for text in (to, author))
    route(worker.device, settings)
    return {"to": str(worker), "author": str(poster)}


def warn_of_delay(context: Context, item: Item) -> None:
    rt = context.rt
    if not rt.daemon_is_running():
        context.warn("no daemon is running here, so nobody is woken. Run `relay service start`.")
    elif absent := messages.absence(rt, parse_address(item["to"], rt.settings.table)):
        context.warn(absent)


def address_in(rt: Runtime, item: Item, key: str) -> Address | None:
    """A file may name anything, such as a device that has been removed."""
    with suppress(RelayError):
        return parse_address(item[key], rt.settings.table)
    return None


def order_of(rt: Runtime, item: Item) -> Message | None:
    """Return an item's order, if this device gave it."""
    order = messages.get_message(rt, item["order"]) if item["order"] else None
    return order if order and order.is_order and order.via is None else None


def answer_by_hand(context: Context, item: Item, report: str) -> None:
    """An item that is finished with `done` closes its order, so that its author hears."""
    if (order := order_of(context.rt, item)) and order.result_id is None:
        text = f"{item.id} {item['outcome']}: {item['title']}\n\n{report.strip()}"
        failed = item["outcome"] != "succeeded"
        messages.answer_order(context.rt, order, text, failed=failed, by=context.address())


def take_mail(rt: Runtime) -> None:
    """Empty the queue of what agents have sent back to the board."""
    for each in list(messages.each_untaken(rt, Selection(agent=SENDER, unaddressed=False))):
        with rt.db.transaction():
            messages.take(rt, each.message.id)
            if each.message.is_order:
                messages.answer_order(rt, each.message, _NOBODY_TO_ASK, failed=True)


@dataclass
class Assignments:
    """The items of one open board that have orders."""

    rt: Runtime
    board: Board
    record: Record

    def give(self, item: Item, agent: Address) -> None:
        self.record.sending = order_id = new_id()
        store.save(self.rt, self.board, self.record)
        with suppress(work.Unavailable, Damaged):
            name, claim = worker_name(str(agent)), {"holder": str(agent), "order": order_id}
            # memorybox may have just claimed it under the same name.
            if (item := work.claim(self.board, item.id, name, **claim))["order"] == order_id:
                self._send(item, agent)

    def follow(self) -> dict[str, Message]:
        """Bring each item up to date with its order, and return the unfinished ones by item."""
        live = {}
        for item in self.board.items(ItemState.CLAIMED) + self.board.items(ItemState.OPEN):
            is_unsent = item.state is ItemState.CLAIMED and item["order"] == self.record.sending
            if is_unsent and (agent := address_in(self.rt, item, "holder")):
                self._send(item, agent)
            if order := order_of(self.rt, item):
                with suppress(work.Unavailable, Damaged):
                    self._follow(item, order)
                if order.is_unfinished:
                    live[item.id] = order
        return live

    def _follow(self, item: Item, order: Message) -> None:
        result = messages.get_message(self.rt, order.result_id)
        name, holder = worker_name(str(order.target)), str(order.target)
        # Version 0.1.0 sent the order and left the claim to the agent. And work that has
        # succeeded is not done again, though its item was released meanwhile.
        if item.state is ItemState.OPEN and (not item["holder"] or (result and not result.failed)):
            item = work.claim(self.board, item.id, name, holder=holder)
        if item["claimed_by"] != worker_name(item["holder"] or item["to"]):
            # It was released. Its agent must stop before another may have it.
            if item["holder"] and order.is_unfinished and not order.stop_requested:
                messages.stop_order(self.rt, order.id)
            return
        if order.is_unfinished or result:
            self.record.told.setdefault(item.id, "")
            store.save(self.rt, self.board, self.record)
        if item["holder"] != holder:
            work.pass_on(self.board, item, name, holder=holder)
        if result:
            outcome = "failed" if result.failed else "succeeded"
            work.finish(self.board, item.id, name, outcome, WorkerReport.of_reply(result.text))

    def _send(self, item: Item, agent: Address) -> None:
        rt, draft = self.rt, self._draft(item, agent)
        self.record.sending, self.record.told[item.id] = None, ""
        with rt.db.transaction():
            store.save(rt, self.board, self.record)
            if doubt := self._doubt(item):
                messages.put_hold(rt, Hold(draft.id, "asking", why=doubt, question_id=new_id()))
            try:
                messages.enqueue(rt, draft)
            except StoreError:
                raise
            except RelayError as error:  # The work that posted it is being stopped.
                log.info("board.not_sent", item=item.id, cause=str(error))
                return
            if doubt:
                messages.report_trouble(rt, draft.id, f"it waits for the owner. {doubt}")

    def _doubt(self, item: Item) -> str | None:
        restored, created = store.restored_at(self.rt), read_time(item["created"])
        if restored is None or (created and created.timestamp() > restored):
            return None
        return self.rt.tr("It was on the board before a backup was restored, and may be done.")

    def _draft(self, item: Item, agent: Address) -> Draft:
        here, poster = self.rt.settings.require_device(), self.record.poster_of(item)
        board = Address(here, SENDER)
        author = address_in(self.rt, item, "author") if item.is_addressed else None
        origin = poster.origin if poster else str(board)
        # A third device would put a peer's words down to this device, which it may trust more.
        if origin.partition("/")[0] not in (OWNER.name, here) and agent.device != here:
            origin = str(board)
        return Draft(
            (author or board).device,
            agent.device,
            MessageType.ORDER,
            workers.order_text(self.board, item),
            origin=origin,
            from_agent=(author or board).agent,
            to_agent=agent.agent,
            manner=Manner.ITEM,
            handling=poster.handling if poster else None,
            detached=author is None,
            deadline=LIFETIME,
            silent=True,
            id=item["order"],
        )
