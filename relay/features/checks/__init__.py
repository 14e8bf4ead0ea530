"""Watching: wrapped commands, checks that expect a ping, and devices that must stay on."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Watching": ("commands:run", "commands:ping", "commands:checks")},
    operations="operations",
    envelopes="envelopes:HANDLERS",
    tasks="watcher:TASKS",
    chat="chat:CHAT",
    status="operations:status",
)
