"""What the daemon does for agents."""

from relay.features.agents import continuation, hook_queue, roster, trail_news, watcher
from relay.features.agents.programs import ADAPTERS
from relay.features.agents.starting import autostart
from relay.tasks import Task

TASKS: tuple[Task, ...] = (
    Task("hooks", hook_queue.run),
    Task("agents", watcher.run),
    *(Task(program.title, program.listen) for program in ADAPTERS),
    Task("autostart", autostart.run),
    Task("stuck orders", continuation.run),
    Task("roster", roster.run),
    Task("trails", trail_news.run),
)
