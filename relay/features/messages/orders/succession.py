"""Having a stalled or limited 명령 go on, with the agent that has it or with another.

Anyone may only ask. The device that has the order decides, since only it can know that the run is
over. To hand the order over, it sends the next attempt straight to the new agent's device, so the
sender may be asleep. Both then tell every device that knows the order. Such news may come in any
order, and the copy with more earlier runs is the newer.
"""

from dataclasses import replace

from relay.errors import RelayError, UsageError
from relay.features.messages import attachments, pending_files, store
from relay.features.messages.model import EarlierRun, Message, OrderNews, WireMessage
from relay.features.messages.orders import cancellation, edits, events, obstacles, threads
from relay.features.messages.orders.events import WireAbout, tell
from relay.features.messages.receiving import readers, untaken
from relay.features.messages.sending import departures
from relay.protocol.addresses import Address, parse_address
from relay.protocol.states import JOINED, Activity
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope

REQUEST_KIND, MOVE_KIND = "go on", "handed over"


class _WireRequest(WireAbout):
    worker: str


class _WireMove(WireAbout):
    order: WireMessage


def is_stuck(order: Message) -> bool:
    return order.is_unfinished and order.activity in (Activity.STALLED, Activity.LIMITED)


def request(rt: Runtime, order_id: str, worker: Address) -> Message:
    """Ask the order's device to have `worker` go on with it."""
    with rt.db.transaction():
        order = store.find(rt, order_id)
        if worker.agent is None and worker != order.target:
            raise UsageError(f"name an agent, as in {worker}/api. `relay agents` lists them.")
        if refusal := _refusal(order) or (worker != order.target and obstacles.unknown(rt, worker)):
            raise RelayError(f"{order.id} stays with {order.target}: {refusal}")
        if order.is_here(rt.settings.here):
            order.give_to(str(worker))
        else:
            tell(rt, [order.recipient], REQUEST_KIND, order, worker=str(worker))
        order.remark(rt.now(), f"{worker} is asked to go on with it")
        store.save(rt, order)
    return order


def receive_request(rt: Runtime, envelope: Envelope) -> None:
    asked = _WireRequest.model_validate(envelope.body)
    order = store.get(rt, asked.message)
    # One that is late or repeated finds the order at work again, or elsewhere.
    is_ours = order and order.attempt == asked.attempt and order.is_here(rt.settings.here)
    if order and is_ours and not _refusal(order):
        order.give_to(str(parse_address(asked.worker, rt.settings.table)))
        store.save(rt, order)


def close_request(rt: Runtime, asked: Message, refusal: str = "") -> None:
    """A request has been carried out or refused, unless another has taken its place."""
    with store.editing(rt, asked.id) as order:
        if (order.attempt, order.next_worker) == (asked.attempt, asked.next_worker):
            order.give_to(None)
            if refusal:
                events.report(rt, order, OrderNews.TROUBLE, refusal)


def hand_over(rt: Runtime, order_id: str, heir: str, why: str, brief: str = "") -> None:
    """Send an order on to another agent. The caller knows that nobody here works on it."""
    to = parse_address(heir, rt.settings.table)
    with rt.db.transaction():
        _join_unread_additions(rt, store.find(rt, order_id))
        with store.editing(rt, order_id) as order:
            pending_files.mirror(rt, order)
            run = EarlierRun(address=str(order.target), until=rt.now(), why=why, brief=brief)
            if order.hand_over(to, run):
                untaken.remove_untaken(rt, order.id)
                cancellation.stop_those_given_for(rt, order)
                # The heir's device too, since the order may expire or be stopped on its way there.
                _tell_holders(rt, order)
                _send_on(rt, order)


def _join_unread_additions(rt: Runtime, order: Message) -> None:
    """Left behind, a correction would reach the old agent as an order of its own."""
    if not (order.by_owner and order.is_unfinished) or order.stop_requested:
        return
    agent = order.to_agent or rt.settings.default_agent
    # If the agent has begun other work since, the owner's words are about that.
    others = store.orders_taken_by(rt, agent) if agent else []
    if order.taken_at and others and (others[-1].taken_at or 0) > order.taken_at:
        return
    queue = untaken.Selection(agent=agent, unaddressed=False)
    for waiting in [each.message for each in readers.each_untaken(rt, queue)]:
        is_free = not readers.is_being_read(rt, waiting.id)
        if is_free and waiting.is_addition_to(order) and threads.joins_whole(waiting):
            readers.take(rt, waiting.id)
            threads.join(rt, waiting.id, order.id)


def _send_on(rt: Runtime, order: Message) -> None:
    is_staying = order.recipient == rt.settings.here
    if not is_staying:
        _attach_added_files(rt, order)
    if is_staying and order.files:  # They are here already, so nothing is uploaded.
        order.accept(rt.now())
        departures.depart(rt, order)
    else:
        departures.line_up(rt, order)
    if is_staying:
        order.give_to(str(order.target))


def _attach_added_files(rt: Runtime, order: Message) -> None:
    """The owner's additions name their files by paths that only this device has."""
    for addition in (each for each in store.thread(rt, order.id) if each.status == JOINED):
        for file, path in zip(addition.files, attachments.paths_of(rt, addition), strict=True):
            is_attached = any(each.sha256 == file.sha256 for each in order.files)
            if is_attached or len(order.files) >= attachments.MOST_FILES or not path.exists():
                continue
            name = attachments.safe_names([*(each.name for each in order.files), file.name])[-1]
            copy = file.model_copy(update={"name": name})
            attachments.keep(rt, order.id, copy, path.read_bytes())
            order.attach([*order.files, copy])
            order.additions[:] = [text.replace(str(path), name) for text in order.additions]


def arrived(rt: Runtime, order: Message) -> None:
    """An order has been handed over to an agent here. The caller saves it."""
    if order.is_pending and order.taken_at is None:
        order.give_to(str(order.target))  # So that the agent is started.
    _tell_holders(rt, order)
    _ask_again(rt, order)


def _ask_again(rt: Runtime, order: Message) -> None:
    """An edit or a cancel that crossed the hand-over found nobody to decide. Now there is one."""
    if order.awaits_verdict("edit"):
        edits.ask(rt, order)
    if order.is_unfinished and order.awaits_verdict("cancel"):
        if order.is_here(rt.settings.here):
            cancellation.grant(rt, order)
        else:
            events.announce(rt, order, "cancel")


def receive_move(rt: Runtime, envelope: Envelope) -> None:
    news = _WireMove.model_validate(envelope.body)
    catch_up(rt, news.message, news.order, news.attempt)
    # Its new device acknowledges it only to the old one, so this is how the others learn of that.
    order = store.get(rt, news.message)
    if order and (order.recipient, order.attempt) == (envelope.peer, news.attempt):
        order.deliver(rt.now())
        _ask_again(rt, order)
        store.save(rt, order)


def catch_up(rt: Runtime, order_id: str, wire: WireMessage, attempt: int) -> None:
    """Take in what another device knows of an order's hand-overs."""
    with rt.db.transaction():
        if (order := store.get(rt, order_id)) is None:
            return
        follow(rt, order, Message.from_wire(order_id, wire, attempt=attempt))
        store.save(rt, order)
        # An earlier stop may have reached the new device before the order did.
        if order.stop_requested:
            tell(rt, [order.recipient], cancellation.STOP_KIND, order)


def follow(rt: Runtime, order: Message, moved: Message) -> bool:
    """The caller saves the order."""
    pending_files.mirror(rt, order)
    if followed := order.follow(moved, rt.now()):
        outbox.withdraw(rt.db, order.id)
        untaken.remove_untaken(rt, order.id)
    return followed


def _tell_holders(rt: Runtime, order: Message) -> None:
    bare = replace(order, text="", quoted=None, replied=None, files=[]).to_wire()
    tell(rt, order.holders, MOVE_KIND, order, order=bare)


def _refusal(order: Message) -> str | None:
    if not (order.is_order and order.is_unfinished):
        return f"it is {order.status}, and no open 명령."
    if order.stop_requested:
        return "it is being stopped."
    if order.delivered_at is None:
        return f"{order.recipient} has not said that it has it. Cancel it, and send another."
    if order.taken_at and not is_stuck(order):
        return f"it has not stalled. `relay stop {order.id}` ends the work."
    return None
