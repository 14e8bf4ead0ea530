"""Bringing the stored traffic into line with a device that was renamed or removed."""

from relay.features.messages import cancellation
from relay.features.messages import store as messages
from relay.features.questions import store as questions
from relay.runtime import Runtime
from relay.sync import store as sync

_ALIASES = "devices.aliases"


def follow_settings(rt: Runtime) -> None:
    """What is stored under an alias passes to its device. What no device can get ends FAILED."""
    aliases = {alias.lower(): each.name for each in rt.settings.table for alias in each.aliases}
    followed = rt.db.recall(_ALIASES, {})
    if aliases != followed:
        with rt.db.transaction():
            for old, new in aliases.items() - followed.items():
                sync.rename_peer(rt.db, old, new)
                messages.rename_device(rt, old, new)
                questions.rename_device(rt, old, new)
            rt.db.remember(_ALIASES, aliases)
        messages.mirror_all(rt)
    cancellation.cancel_stranded(rt)
