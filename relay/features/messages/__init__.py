"""Messages: sending, receiving and tracking them to their results."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.messages import tasks
    from relay.features.messages.chat import commands as chat_commands
    from relay.features.messages.holding import restoration
    from relay.features.messages.operations import control, history, receive, send
    from relay.features.messages.orders import edits, expiry
    from relay.features.messages.receiving import arrivals, channel
    from relay.features.messages.sending import guards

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
    operations=lambda: [send, receive, history, control],
    envelopes=lambda: {**arrivals.HANDLERS, **edits.HANDLERS},
    tasks=lambda: tasks.TASKS,
    late_tasks=lambda: tasks.LATE_TASKS,
    on_settings=lambda: guards.publish_routes,
    before_stop=lambda: tasks.finish_sends,
    after_restore=lambda: restoration.hold_back,
    prune=lambda: [expiry.prune],
    chat=lambda: chat_commands.CHAT,
    channel=lambda: channel.CHANNEL,
    page_tables=["messages"],
)
