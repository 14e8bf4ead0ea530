"""Commands that the owner gives from the chat."""

from collections.abc import Sequence
from dataclasses import replace

from relay.features.messages import attachments, sender, store
from relay.features.messages.handover import make_untaken
from relay.features.messages.model import Message
from relay.features.messages.sender import Draft
from relay.protocol.addresses import Address
from relay.protocol.devices import OWNER
from relay.protocol.header import MessageType
from relay.runtime import Runtime


def order_from_owner(
    rt: Runtime,
    to: Address,
    text: str,
    *,
    order_id: str,
    files: Sequence[tuple[str, bytes]] = (),
    quoted: str | None = None,
    re: str | None = None,
) -> Message:
    """Record an order for any device or agent, once for each `order_id`. `files` have their names.

    It touches no network, so it can be part of the transaction that settles what was typed.
    """
    kind, contents = MessageType.COMMAND, attachments.describe(files)
    draft = Draft(
        OWNER.name,
        to.device,
        kind,
        text,
        origin=OWNER.name,
        to_agent=to.agent,
        quoted=quoted,
        re=re,
        id=order_id,
        silent=True,
    )
    with rt.db.transaction():
        if earlier := store.get(rt, order_id):
            return earlier
        if to.device != rt.settings.require_device():
            return sender.enqueue(rt, draft, contents)
        message = replace(sender.prepare(rt, draft, contents), via=OWNER.name)
        for file, data in contents:
            attachments.keep(rt, order_id, file, data)
        store.add(rt, message)
        message.arrive(rt.now())
        make_untaken(rt, message)
        store.save(rt, message)
    return message
