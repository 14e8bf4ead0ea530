"""The notification log, its topics and its channels."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:notify",)},
    operations="operations",
    chat="chat:CHAT",
    envelopes=("routing:HANDLERS", "mutes:HANDLERS"),
    tasks=("tasks:TASKS", "mutes:TASKS"),
    status="mutes:status",
    prune="store:prune",
    alerts="alerts:raise_alert",
)
