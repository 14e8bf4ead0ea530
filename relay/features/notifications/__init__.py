"""The notification log, its topics and its channels."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:notify",)},
    operations="operations",
    envelopes="routing:HANDLERS",
    tasks="tasks:TASKS",
    alerts="alerts:raise_alert",
)
