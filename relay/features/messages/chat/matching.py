"""Which message the owner means by replying to something in the chat."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from relay.errors import RelayError
from relay.faces.chat.incoming import ChatMessage
from relay.faces.chat.part import PEER_SECONDS, Said
from relay.features.messages import store
from relay.features.messages.lines.layout import masked, text_of
from relay.features.messages.model import Message
from relay.features.messages.operations import history as history_operations
from relay.features.messages.orders import threads
from relay.operations.context import Context
from relay.operations.dispatch import call, parse
from relay.protocol.addresses import Address
from relay.protocol.header import MOST_PARTS, Header, MessageType, compose, parse_line
from relay.protocol.text import LINE_LIMIT
from relay.runtime import Runtime
from relay.sync.peers import has_been_seen

SEARCHED = 1000
# Telegram's dates are whole seconds, and devices know its clock no better.
SAME_MOMENT = 2.0
_ID = r"(?<![0-9a-f])[0-9a-f]{16}(?![0-9a-f])"


@dataclass(frozen=True)
class _Candidate:
    """`moments` are when its line may have been posted."""

    id: str
    text: str
    moments: Sequence[float]


def shown(rt: Runtime, said: Said) -> list[Message]:
    """Return the messages that the replied-to post may show, newest first.

    This device knows its own posts by their ids, and another device's only by their words.
    """
    # Whatever its kind, a post whose subject is a message's id belongs to that message.
    ids = [subject for _, subject in said.subjects]
    if not said.subjects and (replied := said.replied) and replied.is_from(said.sent.bot_id):
        for header in _headers(rt, replied.words):
            messages = store.newest_under(rt, header, SEARCHED)
            candidates = (
                _Candidate(m.id, text_of(rt, m), (m.created_at, m.sent_at)) for m in messages
            )
            ids += _shown_in(rt, replied.words, replied.date, header, candidates)
    return sorted(_known(rt, ids), key=lambda message: message.created_at, reverse=True)


def replied_to(rt: Runtime, said: Said) -> dict[Address, str | None]:
    """Return whose messages the owner has replied to, each with its thread's 명령 if it has one."""
    found = dict[Address, str | None]()
    for message in reversed(shown(rt, said)):
        device, _, agent = message.origin.partition("/")
        writer = Address(device, agent) if agent else message.source
        if in_thread := threads.follow_up_target(rt, message):
            found[in_thread[0]] = in_thread[1]
        elif writer.agent:
            found[writer] = None
    return found


def orders_meant(rt: Runtime, said: Said, replied: ChatMessage) -> list[Message]:
    """Return the orders that `replied` may stand for. Several means that the owner must pick."""
    orders = [message for message in shown(rt, said) if message.is_order]
    if orders or not replied.is_from(said.sent.bot_id):
        return orders
    text = replied.words
    if not (headers := _headers(rt, text)):
        # A notice lists each message by its id, and may go on to quote another id from its text.
        return _known(rt, re.findall(f"(?m)^{_ID}", text)) or _known(rt, re.findall(_ID, text))
    if all(header.type is not MessageType.ORDER for header in headers):
        raise RelayError(
            rt.tr("that line is a {type}. Reply to the line of a 명령.", type=headers[0].type)
        )
    return []


def failed_at_sender(context: Context, replied: ChatMessage) -> Message | None:
    """Ask a line's sender about a 명령 that failed before it got here, though its line shows."""
    rt, text = context.rt, replied.text or ""
    headers = _headers(rt, text)
    if len(headers) != 1 or not has_been_seen(rt.db, peer := headers[0].sender.name):
        return None
    header = headers[0]
    filters = {"from": peer, "to": header.recipient.name, "type": header.type, "state": "FAILED"}
    request = parse(history_operations.history.request, filters)
    try:
        failed = call(
            history_operations.history, context, request, on=peer, timeout=PEER_SECONDS
        ).messages
    except RelayError:
        return None
    candidates = (
        _Candidate(view.id, view.shown_text, [entry.at.timestamp() for entry in view.history])
        for view in failed
        if view.detail != "answered"
    )
    ids = _shown_in(rt, text, replied.date, header, candidates)
    if len(ids) != 1:
        return None
    view, at = next(view for view in failed if view.id == ids[0]), replied.date
    parties = view.sender, view.recipient
    return Message(
        view.id, *parties, header.type, view.text, at, at, 0, via=peer, attempt=view.attempt
    )


def _headers(rt: Runtime, text: str) -> list[Header]:
    """Return the header of a line, or those of a backlog's lines that were joined."""
    headers = []
    for number, line in enumerate(text.split("\n")):
        try:
            parsed = parse_line(line, rt.settings.table)
        except RelayError:
            parsed = None
        if parsed is None and number == 0:
            return []
        if parsed is not None:
            headers.append(parsed[0])
    return list(dict.fromkeys(headers))


def _shown_in(
    rt: Runtime, text: str, date: int, header: Header, candidates: Iterable[_Candidate]
) -> list[str]:
    """Return the ids of those that a Telegram message shows, whole or in part."""
    seen = _bare(text)
    exact: dict[str, list[_Candidate]] = {}
    joined: dict[str, list[_Candidate]] = {}
    for candidate in candidates:
        if min(candidate.moments) > date + SAME_MOMENT:
            continue
        # Only the start shows in the line, so the rest need not be masked.
        start = masked(rt, candidate.text[: 2 * MOST_PARTS * LINE_LIMIT])
        for part in map(_bare, compose(header, start).parts):
            if part == seen:
                exact.setdefault(part, []).append(candidate)
                break
            if part in seen and re.search(f"{re.escape(part)}(?:$|\\[[^]]+→)", seen):
                joined.setdefault(part, []).append(candidate)
                break
    return [each.id for same in (exact or joined).values() for each in _nearest(same, date)]


def _nearest(same: list[_Candidate], date: int) -> list[_Candidate]:
    """The same words may have been sent many times, and only the time tells them apart."""
    gaps = [min(abs(at - date) for at in candidate.moments) for candidate in same]
    return [each for each, gap in zip(same, gaps, strict=True) if gap <= min(gaps) + SAME_MOMENT]


def _bare(text: str) -> str:
    """Drop whatever Telegram may alter: white space, controls and combining marks."""
    return "".join(char for char in text if unicodedata.category(char)[0] not in "CMZ")


def _known(rt: Runtime, ids: Iterable[str | None]) -> list[Message]:
    return [message for each in dict.fromkeys(ids) if (message := store.get(rt, each))]
