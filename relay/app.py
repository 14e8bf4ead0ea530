"""The features that make up relay, in the order of `relay --help` and of the chat's menu."""

from relay.feature import Feature
from relay.features import (
    agents,
    backups,
    board,
    checks,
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

# What relay has whatever its features. It fills the same slots, so one way gathers them all.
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
    envelopes="operations.answers:HANDLERS",
    tasks=("daemon.early:TASKS", "faces.chat.tasks:TASKS", "operations.answers:TASKS"),
    late_tasks="daemon.late:TASKS",
    prune=("sync.retention:prune", "faces.chat.tasks:prune", "operations.answers:prune"),
)

FEATURES = (
    messages.FEATURE,
    agents.FEATURE,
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
