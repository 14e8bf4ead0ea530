"""The chat's tasks that need no aiogram."""

from collections.abc import Callable
from functools import partial

from relay.faces.chat import backlog, conversation, listening, taps, updates
from relay.faces.chat.part import parts_of
from relay.faces.chat.updates import Update
from relay.protocol.times import DAY
from relay.runtime import Runtime
from relay.store.locks import FileLock
from relay.system import runner
from relay.tasks import Task
from relay.telegram import post_queue
from relay.telegram.courier import Courier

# As many as one poll can bring.
WINDOW = 100

Step = Callable[[Runtime, list[Update]], float | None]


async def _serve(step: Step, rt: Runtime) -> None:
    def look() -> float | None:
        # After a change of settings, the last task's thread may still be at work.
        with FileLock(rt.paths.locks / step.__module__):
            waiting = updates.unhandled(rt, WINDOW)
            return step(rt, waiting) if waiting else None

    with rt.db.signal("updates", listening.CHANGED) as changed:
        while True:
            await changed.wait(await runner.run(look))


async def _post(rt: Runtime) -> None:
    parts = await runner.run(parts_of, rt)
    await Courier(rt, [kind for part in parts for kind in part.kinds]).run()


def prune(rt: Runtime) -> None:
    updates.forget(rt, rt.now() - 2 * DAY)  # Telegram repeats an update for a day at most.
    post_queue.forget(rt, rt.now() - rt.settings.history_days * DAY)


TASKS: tuple[Task, ...] = (
    Task("chat outbox", _post, online=True),
    # A separate task, so that no tap waits behind a download or a call to a sleeping device.
    Task("chat commands", partial(_serve, conversation.handle_next)),
    Task("chat taps", partial(_serve, taps.handle_next)),
    Task("chat backlog", backlog.wake_the_held),
)
