"""The chat's tasks that need no aiogram."""

from relay.faces.chat import conversation, updates
from relay.faces.chat.part import CHAT
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.system import runner
from relay.tasks import Task
from relay.telegram import outbox
from relay.telegram.courier import Courier


async def _post(rt: Runtime) -> None:
    parts = await runner.run(rt.gather, CHAT)
    await Courier(rt, [kind for part in parts for kind in part.kinds]).run()


def prune(rt: Runtime) -> None:
    updates.forget(rt, rt.now() - 2 * DAY)  # Telegram repeats one for a day at most.
    outbox.forget(rt, rt.now() - rt.settings.history_days * DAY)


TASKS = (Task("chat outbox", _post, online=True), Task("chat commands", conversation.run))
