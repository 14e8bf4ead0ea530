"""Agents: joining, being woken by their messages, and the user's hooks for other programs."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:agents", "commands:agent", "commands:hook")},
    operations="operations",
    envelopes="roster:HANDLERS",
    directory="joining.identity",
    chat="chat:CHAT",
    tasks="tasks:TASKS",
    prune="joining.names:prune",
    after_restore="restoration:stall_runs",
)
