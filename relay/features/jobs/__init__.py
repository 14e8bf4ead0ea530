"""Jobs that run at set times: other features', the daily clean-up, and the user's own."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:jobs",)},
    operations="operations",
    chat="chat:CHAT",
    tasks="scheduler:TASKS",
    after_restore="store:forget_missed_slots",
    prune="store:prune",
)
