"""What time does to messages: deadlines pass, and history ages."""

import shutil
import time

from relay.features.messages import store
from relay.features.messages.lines import feedback
from relay.features.messages.lines.layout import gist
from relay.features.messages.model import Message
from relay.features.messages.receiving import readers
from relay.features.messages.sending import departures
from relay.protocol.header import MessageType
from relay.protocol.language import phrase
from relay.protocol.times import DAY, span
from relay.runtime import Runtime
from relay.sync.peers import has_been_seen

FILE_DAYS = 30
_DIGEST_LINES = 8
# By whether there is an order among them, and whether there are several.
_TITLES = {
    (True, False): phrase("{count} message expired without a result"),
    (True, True): phrase("{count} messages expired without a result"),
    (False, False): phrase("{count} message expired, not taken"),
    (False, True): phrase("{count} messages expired, not taken"),
}


def settle(rt: Runtime) -> None:
    """Bring the store up to date before a command relies on it.

    A running daemon judges deadlines itself, because it first reads what its peers have sent.
    """
    departures.fail_abandoned(rt)
    if not rt.daemon_is_running():
        expire_overdue(rt, rt.now())


def expire_overdue(rt: Runtime, now: float) -> None:
    while store.overdue(rt, now):
        with rt.db.transaction():
            for message in store.overdue(rt, now):
                if message.taken_at is None and readers.is_being_read(rt, message.id):
                    # A hook is at work on it, and must still be able to answer or be stopped.
                    readers.take(rt, message.id)
                    message = store.find(rt, message.id)
                is_owners = feedback.is_given_here(message)
                message.expire(now, alert=_is_worth_an_alert(rt, message) and not is_owners)
                if is_owners:
                    feedback.note(rt, message, _expired_order(rt, message))
                departures.stop(rt, message)
                store.save(rt, message)


def _is_worth_an_alert(rt: Runtime, message: Message) -> bool:
    """Many updates, results and plain notices are read in the chat, and never taken."""
    is_for_an_agent = message.type is MessageType.NOTICE and message.to_agent is not None
    is_missed = message.is_order or message.delivered_at is None or is_for_an_agent
    in_use = message.recipient == rt.settings.here or has_been_seen(rt.db, message.recipient)
    return is_missed and in_use and message.via is None and message.departed


def _expired_order(rt: Runtime, order: Message) -> str:
    what = phrase("This order expired after {time}, and {agent} did not report taking it: {text}")
    if order.taken_at:
        what = phrase("This order expired after {time}, and {agent} has given no result: {text}")
    again = f"/retry_{order.id}"
    if order.is_in_progress:
        again = rt.tr("The work may be going on, and its result can still come.")
        again += f" /stop_{order.id}"
    elif order.earlier_runs:
        worker = order.earlier_runs[-1].address
        warning = rt.tr("{agent} had it before, and may have done some.", agent=worker)
        again = f"{warning} {again}"
    told = rt.tr(
        what, time=span(order.lifetime), agent=order.target, text=gist(rt, order.chat_text)
    )
    return f"{told}\n{again}"


def report_expired(rt: Runtime) -> None:
    """Tell the owner, in one digest, of the messages from here that have expired."""

    with rt.db.transaction():
        if expired := store.pop_unreported(rt):
            _alert(rt, expired)


def _alert(rt: Runtime, expired: list[Message]) -> None:
    lines = [
        f"{message.id} {message.header(rt.settings.table)} {gist(rt, message.chat_text, 40)}"
        for message in expired[:_DIGEST_LINES]
    ]
    if more := len(expired) - len(lines):
        lines.append(rt.tr("… and {count} more: `relay history --state FAILED`", count=more))
    has_orders = any(message.is_order for message in expired)
    rt.alert(
        rt.tr(_TITLES[has_orders, len(expired) > 1], count=len(expired)),
        "\n".join([*lines, "", rt.tr("`relay retry ID` sends one again.")]),
        source="relay:messages",
        once=f"expired:{expired[-1].id}:{expired[-1].attempt}",
    )


def prune(rt: Runtime) -> None:
    """Remove old history and files. Nothing that is open, untaken or on its way is touched."""
    store.delete_settled(rt, before=rt.now() - rt.settings.history_days * DAY)
    for folder in rt.paths.files.glob("*"):
        wanted = store.is_in_use(rt, folder.name, since=rt.now() - FILE_DAYS * DAY)
        # A send stores its files a moment before it records its message.
        if not wanted and time.time() - folder.stat().st_mtime > DAY:
            shutil.rmtree(folder, ignore_errors=True)
