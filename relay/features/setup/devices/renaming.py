"""Bringing the stored traffic into line with a device that was renamed or removed."""

from relay.features.messages.api import cancel_stranded, rename_in_messages
from relay.features.questions.api import rename_in_questions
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
                rename_in_messages(rt, old, new)
                rename_in_questions(rt, old, new)
            rt.db.remember(_ALIASES, aliases)
    cancel_stranded(rt)
