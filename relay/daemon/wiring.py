"""What the daemon runs, and which feature takes which kind of envelope."""

from relay.daemon import chores
from relay.daemon.supervisor import Task
from relay.finance import monthly
from relay.hooks import running as hooks
from relay.inbox import delivery
from relay.messaging import arrivals, backlog, downloads
from relay.notifications import routing as notification_routing
from relay.notifications import tasks as notifications
from relay.operations import remote
from relay.schedule import scheduler
from relay.sync import direct, upkeep
from relay.web import server

HANDLERS = {
    **arrivals.HANDLERS,
    **notification_routing.HANDLERS,
    **remote.HANDLERS,
    **delivery.HANDLERS,
}

TASKS = (
    Task("connection", chores.keep_warm, online=True),
    Task("recovery", chores.recover_sends),
    Task("queued lines", backlog.run, online=True),
    Task("files", downloads.run),
    Task("outbox", upkeep.run),
    Task("direct lane", direct.run, online=True),
    Task("remote calls", chores.answer_calls),
    Task("hooks", hooks.run),
    Task("inbox", monthly.run),
    Task("jobs", scheduler.run),
    Task("http", server.run),
    Task("notifications", notifications.run),
)
