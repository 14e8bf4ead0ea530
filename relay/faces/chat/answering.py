"""The daemon's task that works through what the owner has typed, in order."""

import asyncio
from itertools import islice

from relay.errors import RelayError, StoreError
from relay.faces.chat.typed import Typed
from relay.operations.context import Context
from relay.protocol.text import LINE_LIMIT, for_terminal, split
from relay.runtime import Runtime
from relay.settings.routing import Route, bot_of
from relay.store.locks import FileLock
from relay.system import runner
from relay.system.failures import Unreachable
from relay.system.logs import log
from relay.telegram.failures import Flooded

PART = "chat answers"
RETRY_SECONDS = 3.0
_UNFINISHED = "SELECT * FROM typed WHERE (body IS NOT NULL OR answer IS NOT NULL)"


async def run(rt: Runtime) -> None:
    """Obeying and answering go on apart, so that a flood wait holds up no order."""
    async with asyncio.TaskGroup() as group:
        group.create_task(_serve(rt, "body"))
        group.create_task(_serve(rt, "answer"))


async def _serve(rt: Runtime, column: str) -> None:
    with rt.db.signal("typed") as changed:
        while True:
            if rt.db.one(_oldest_with(column)):
                await asyncio.sleep(await runner.run(_step, rt, column))
            else:
                await changed.wait()


def _oldest_with(column: str) -> str:
    return f"{_UNFINISHED} AND {column} IS NOT NULL ORDER BY position LIMIT 1"


def _step(rt: Runtime, column: str) -> float:
    """Deal with one row, and return how long to pause."""
    # After a change of settings, the last task's thread may still be at work.
    with FileLock(rt.paths.locks / f"chat-{column}"):
        if (row := rt.db.one(_oldest_with(column))) is None:
            return 0
        answer = None
        if column == "body":
            answer = _obey(rt, row["body"], row["message_id"], row["bot"])
        elif pause := _post(rt, row["answer"], row["chat"], row["number"]):
            return pause
        sql = "UPDATE typed SET body = NULL, answer = ? WHERE position = ?"
        rt.db.execute(sql, (answer, row["position"]))
    return 0


def _obey(rt: Runtime, body: str, call_id: str, bot_id: int) -> str | None:
    # It brings in every operation, which a daemon that nobody talks to has no need of.
    from relay.faces.chat.obeying import obey

    warnings: list[str] = []
    context = Context(rt, warn=warnings.append, id=call_id)
    try:
        answer = obey(context, Typed.model_validate_json(body), bot_id)
    except StoreError:
        raise  # The row stays, for when the disk works again.
    except RelayError as error:
        answer = f"ERROR: {error}"
    except Exception:
        log.exception("chat.crashed")
        answer = "ERROR: this is a fault in relay. See the daemon's log, and please report it."
    if answer is None:
        return None
    whole = "\n\n".join([answer.strip(), *(f"⚠️ {warning}" for warning in warnings)])
    parts = list(islice(split(for_terminal(rt.settings.redact(whole)), LINE_LIMIT - 1), 2))
    return parts[0] + "…" * (len(parts) - 1)


def _post(rt: Runtime, answer: str, chat_id: int, number: int) -> float:
    """Return the seconds until another try, or 0 if there will be none."""
    replying = {"message_id": number, "allow_sending_without_reply": True}
    try:
        bot = bot_of(rt.settings.require_device(), rt.settings)
        rt.poster.send_text(Route(bot, chat_id), answer, reply_parameters=replying)
    except Flooded as flood:
        return flood.seconds
    except RelayError as error:
        rt.health.failed(PART, error)
        return RETRY_SECONDS if isinstance(error, Unreachable) else 0
    rt.health.succeeded(PART)
    return 0
