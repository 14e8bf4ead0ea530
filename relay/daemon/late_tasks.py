"""The daemon's own tasks that need aiogram."""

from relay.faces.chat.listener import Listener
from relay.settings.routing import CHAT_BOT
from relay.sync import push
from relay.sync.mailbox.lane import MailboxLane
from relay.tasks import Task

TASKS: tuple[Task, ...] = (
    Task("mailbox", lambda rt: rt.need(MailboxLane).run(rt), online=True),
    Task("push lane", push.run, online=True),
    Task("chat", Listener().run, online=True),
    Task("chat bot", Listener(CHAT_BOT).run, online=True),
)
