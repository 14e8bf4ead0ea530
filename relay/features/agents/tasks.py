"""What the daemon does for agents."""

from relay.features.agents import hook_runner, roster, starter, waker
from relay.tasks import Task

TASKS = (
    Task("hooks", hook_runner.run),
    Task("agents", waker.run),
    Task("autostart", starter.run),
    Task("roster", roster.run),
)
