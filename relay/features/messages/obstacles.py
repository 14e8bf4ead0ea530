"""Why a message has not reached its reader, in a sentence that ends with the next step."""

from relay.features.messages import handover, store
from relay.features.messages.model import Message
from relay.protocol.devices import OWNER
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.sync import outbox, peers

_UNDER_WAY = ("queued", "sent", "delivered")


def why_stuck(rt: Runtime, message: Message) -> str | None:
    """Return None for a message that has been taken or has ended."""
    if message.status.detail not in _UNDER_WAY or message.recipient == OWNER.name:
        return None
    if message.trouble:
        return message.trouble
    if message.is_here(rt.settings.here):
        return _unread_here(rt, message)
    if message.delivered_at is not None:
        return f"it is on {message.recipient}, where nobody has taken it. `relay recv` there will."
    return _undelivered(rt, message) if message.origin is None else None


def behind_an_upload(rt: Runtime, message: Message) -> str | None:
    """Say so if a queued file must be uploaded before this message can leave."""
    held = outbox.held_before(rt.db, message.recipient, message.id)
    if held is None:
        return None
    return (
        f"it waits behind {held}, whose queued file has not been uploaded yet. "
        f"If that lasts, see `relay status`, or free it with `relay cancel {held}`."
    )


def _unread_here(rt: Runtime, message: Message) -> str:
    if handover.is_downloading(rt, message.id):
        return "its files are being fetched."
    if ahead := store.download_before(rt, message):
        return f"it waits, for under a minute, behind {ahead}, whose files are being fetched."
    if handover.is_being_read(rt, message.id):
        return "a hook or a reader has it in hand, and has not finished."
    if message.backlog:
        return "it is backlog, which wakes no agent. Take it with `relay recv`."
    return "nobody has taken it. Run `relay recv`, or set up a hook."


def _undelivered(rt: Runtime, message: Message) -> str:
    name, peer = message.recipient, peers.load(rt.db, message.recipient)
    if name not in rt.settings.table:
        return f"{name} is no longer a device. Run `relay cancel {message.id}`."
    if not message.released and not message.queue:
        return "its line is being posted."
    if not rt.daemon_is_running():
        return "no daemon is running here. Run `relay service start`."
    if not message.released:
        return "its files have not been uploaded yet. `relay status` shows any problem."
    if behind := behind_an_upload(rt, message):
        return behind
    if peer.problem:
        return f"{name} cannot be read: {peer.problem}"
    if peer.presence is None:
        return f"{name}'s daemon has never been seen. Run `relay doctor` there."
    if (silence := rt.now() - peer.presence.at) > peers.STALE_SECONDS:
        return f"{name} was last seen {span(silence)} ago. It gets the message when it wakes."
    return f"{name} has not acknowledged it yet, which takes seconds if it is awake."
