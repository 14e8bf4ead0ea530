"""The daemon's own tasks, which belong to no feature."""

from relay.daemon import connection
from relay.faces.web import server
from relay.sync import direct, retention
from relay.tasks import Task

TASKS = (
    Task("connection", connection.keep_warm, online=True),
    Task("outbox", retention.run),
    Task("direct lane", direct.run, online=True),
    Task("http", server.run),
)
