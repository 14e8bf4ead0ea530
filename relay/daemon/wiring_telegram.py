"""The tasks that need aiogram. They start last, since importing it takes seconds."""

from functools import partial

from relay.chat import answering
from relay.chat.listener import Listener
from relay.daemon import chores
from relay.daemon.supervisor import Task
from relay.sync import push
from relay.sync.mailbox.lane import MailboxLane


def tasks(mailbox: MailboxLane) -> tuple[Task, ...]:
    return (
        Task("mailbox", mailbox.run, online=True),
        Task("push lane", push.run, online=True),
        Task("chat", Listener().run, online=True),
        Task("chat commands", answering.run),
        Task("deadlines", partial(chores.judge_deadlines, catch_up=mailbox.catch_up)),
    )
