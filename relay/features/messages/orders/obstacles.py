"""What a message is waiting for, in a sentence that ends with the next step."""

from relay.errors import did_you_mean
from relay.features.messages.holding import brake, holds
from relay.features.messages.model import Message
from relay.features.messages.receiving import readers, untaken
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.language import phrase
from relay.protocol.states import Activity
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.sync import outbox, peers


def why_stuck(rt: Runtime, message: Message) -> str | None:
    """Return None for a message that has ended, or that someone is working on."""
    if not message.is_unfinished or message.recipient == OWNER.name:
        return None
    if message.stop_requested:
        return (
            f"{message.target} has been asked to stop, and has not yet. relay can stop an agent "
            "or a hook, but not a reader that used `recv`."
        )
    if message.activity == Activity.LIMITED:
        at = message.resumes_at
        when = f"in {span(max(0, at - rt.now()))}" if at else "when that lifts"
        return f"{message.target} has met a usage limit, and goes on {when}."
    if message.activity in (Activity.BLOCKED, Activity.STALLED):
        note = f": {message.activity_note}" if message.activity_note else "."
        return f"{message.target} is {message.activity}{note}"
    if message.taken_at is not None:
        return None
    if message.trouble:
        return message.trouble
    if holds.get(rt, message.id):
        return "it waits until the daemon has read the rest of the chat. See `relay status`."
    if message.is_here(rt.settings.here):
        return _in_the_way_here(rt, message) or _unread(rt, message)
    if message.delivered_at is not None:
        return _unread(rt, message)
    return _undelivered(rt, message) if message.via is None else None


def behind_an_upload(rt: Runtime, message: Message) -> str | None:
    """Say so if a queued file must be uploaded before this message can leave."""
    held = outbox.held_before(rt.db, message.recipient, message.id)
    if held is None:
        return None
    return (
        f"it waits behind {held}, whose queued file has not been uploaded yet. "
        f"If that lasts, see `relay status`, or free it with `relay cancel {held}`."
    )


def _in_the_way_here(rt: Runtime, message: Message) -> str | None:
    if holds.is_doubted(rt, message):
        return (
            f"it came back with a backup, and may have been done since. It waits until the "
            f"daemons here and on {message.via} are both running, and have compared."
        )
    if readers.is_downloading(rt, message.id):
        return "its files are being fetched."
    if ahead := untaken.download_before(rt, message):
        return f"it waits, for under a minute, behind {ahead}, whose files are being fetched."
    if readers.is_being_read(rt, message.id):
        return "a hook or a reader has it in hand, and has not finished."
    if message.backlog:
        option = f" --as {message.to_agent}" if message.to_agent else ""
        return f"it is backlog, which wakes no agent. Take it with `relay recv{option}`."
    return None


def _unread(rt: Runtime, message: Message) -> str:
    if brake.is_paused(rt):
        return "relay is paused, so it wakes nobody. Run `relay resume`."
    if message.to_agent:
        busy = f"{message.target} has not taken it. An agent is woken only when it is idle."
        return absence(rt, message.target) or busy
    return f"nobody on {message.recipient} has taken it. Run `relay recv` there, or set up a hook."


def _undelivered(rt: Runtime, message: Message) -> str:
    name, peer = message.recipient, peers.load(rt.db, message.recipient)
    if name not in rt.settings.table:
        return f"{name} is no longer a device. Run `relay cancel {message.id}`."
    if not message.departed and not message.queue:
        return "its line is being posted."
    if not rt.daemon_is_running():
        return "no daemon is running here. Run `relay service start`."
    if not message.departed:
        return "its files have not been uploaded yet. `relay status` shows any problem."
    if held := behind_an_upload(rt, message):
        return held
    if peer.problem:
        return f"{name} cannot be read: {peer.problem}"
    if peer.presence is None:
        return f"{name}'s daemon has never been seen. Run `relay doctor` there."
    if peer.presence.stopped:
        return f"{name}'s daemon was stopped. It gets the message when that starts again."
    if (silence := rt.now() - peer.presence.at) > peers.STALE_SECONDS:
        return f"{name} was last seen {span(silence)} ago. It gets the message when it wakes."
    return f"{name} has not acknowledged it yet, which takes seconds if it is awake."


def absence(rt: Runtime, address: Address) -> str | None:
    """Say so if an address names an agent that is not known to run."""
    if address.agent is None or (known := _agents_of(rt, address.device)).get(address.agent):
        return None
    hint = "" if address.agent in known else did_you_mean(address.agent, known)
    return phrase(
        "{agent} is not running, so the message waits for it.{hint} See `relay agents`.",
        agent=address,
        hint=hint,
    )


def unknown(rt: Runtime, address: Address) -> str | None:
    """Say so if an address names an agent that its device has never told of."""
    if address.agent is None or address.agent in (known := _agents_of(rt, address.device)):
        return None
    return phrase(
        "no agent is known as {agent}.{hint} See `relay agents`.",
        agent=address,
        hint=did_you_mean(address.agent, known),
    )


def _agents_of(rt: Runtime, device: str) -> dict[str, bool]:
    found = (presence(rt, device) for presence in rt.gather(lambda feature: feature.presence))
    return {name: runs for known in found for name, runs in known.items()}
