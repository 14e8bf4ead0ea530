"""The features that make up relay, in the order of `relay --help` and of the chat's menu."""

from typing import TYPE_CHECKING

from relay.feature import Feature
from relay.features import (
    agents,
    backups,
    board,
    checks,
    conversation,
    finance,
    inbox,
    jobs,
    messages,
    notifications,
    page,
    producers,
    questions,
    setup,
    status,
)

if TYPE_CHECKING:
    from relay.daemon import late_tasks, tasks
    from relay.faces.chat import tasks as chat_tasks
    from relay.operations import answers
    from relay.sync import retention

# What belongs to no feature, declared as one so that `Runtime.gather` finds it too.
_CORE = Feature(
    "relay",
    commands={
        "Agents": ("faces.mcp.command:mcp",),
        "Running relay": (
            "faces.cli.completion:completion",
            "daemon.command:daemon",
            "sandbox.command:demo",
        ),
    },
    envelopes=lambda: answers.HANDLERS,
    tasks=lambda: [*tasks.TASKS, *chat_tasks.TASKS, *answers.TASKS],
    late_tasks=lambda: late_tasks.TASKS,
    prune=lambda: [retention.prune, chat_tasks.prune, answers.prune],
    page_tables=["peers"],
)

FEATURES = (
    messages.FEATURE,
    agents.FEATURE,
    conversation.FEATURE,
    questions.FEATURE,
    notifications.FEATURE,
    checks.FEATURE,
    producers.FEATURE,
    board.FEATURE,
    inbox.FEATURE,
    jobs.FEATURE,
    page.FEATURE,
    finance.FEATURE,
    status.FEATURE,
    setup.FEATURE,
    backups.FEATURE,
    _CORE,
)
