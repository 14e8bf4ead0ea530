"""The owner's taps on buttons. The app is told only once the handler has committed."""

from contextlib import suppress

from relay.errors import RelayError
from relay.faces.chat import updates
from relay.faces.chat.incoming import CallbackQuery
from relay.faces.chat.part import Tap, explain, parts_of
from relay.faces.chat.updates import Update
from relay.operations.context import Context, Face
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.routing import owner_id
from relay.telegram.courier import subjects_of

LONGEST_TOAST = 100  # Telegram takes 200 characters, however it counts them.
CONFIRM_SECONDS = 5.0


def handle_next(rt: Runtime, waiting: list[Update]) -> float | None:
    """Handle the oldest tap that may go. Return 0 if there was one."""
    for update in waiting:
        if (query := update.content.callback_query) and not update.must_wait(waiting):
            _handle(rt, update, query)
            return 0
    return None


def _handle(rt: Runtime, update: Update, query: CallbackQuery) -> None:
    place = update.place(rt, query.message)
    if place is None or query.sender.id != owner_id(rt.settings):
        updates.mark_handled(rt, [update])
        return
    name, _, data = query.data.partition(":")
    sent = update.sent(query.message)
    tap = Tap(data, place, sent, subjects_of(rt, sent))
    toast = _obey(Context(rt, id=update.call_id, face=Face.CHAT), name, tap)
    updates.mark_handled(rt, [update])
    _confirm(rt, tap, query, toast)


def _obey(context: Context, name: str, tap: Tap) -> str | None:
    rt = context.rt
    handler = next((part.taps[name] for part in parts_of(rt) if name in part.taps), None)
    if handler is None:
        return rt.tr("relay does not know this button, so nothing was done.")
    try:
        return handler(context, tap)
    except Exception as error:
        return explain(rt, error)


def _confirm(rt: Runtime, tap: Tap, query: CallbackQuery, toast: str | None) -> None:
    """It is not rate-limited, so it skips the post queue. Telegram may refuse a late one."""
    fields = {"callback_query_id": query.id}
    fields |= {"text": excerpt(rt.redact(toast), LONGEST_TOAST)} if toast else {}
    with suppress(RelayError):
        bot = tap.place.route(rt.settings).bot
        rt.poster.call(bot, "answerCallbackQuery", fields, timeout=CONFIRM_SECONDS)
