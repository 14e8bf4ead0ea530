"""Agents' file inboxes."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:inbox",)},
    operations="operations",
    chat="chat:CHAT",
    envelopes="delivery:HANDLERS",
    tasks="watcher:TASKS",
    prune="retention:prune",
)
