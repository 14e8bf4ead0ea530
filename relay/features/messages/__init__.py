"""Messages: sending, receiving and tracking them to their results."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={
        "Messages": (
            "commands.send:send",
            "commands.send:reply",
            "commands.send:update",
            "commands.receive:recv",
            "commands.receive:wait",
            "commands.history:show",
            "commands.history:history",
            "commands.control:retry",
            "commands.control:cancel",
            "commands.control:stop",
        ),
        "Agents": ("commands.control:pause", "commands.control:resume"),
    },
    operations=(
        "operations.send",
        "operations.receive",
        "operations.history",
        "operations.control",
    ),
    envelopes=("arrivals:HANDLERS", "edits:HANDLERS"),
    tasks="tasks:TASKS",
    late_tasks="deadlines:TASKS",
    on_settings="guards:publish_routes",
    before_stop="tasks:finish_sends",
    after_restore="restoration:hold_back",
    prune="expiry:prune",
    chat="chat.commands:CHAT",
    channel="channel:CHANNEL",
)
