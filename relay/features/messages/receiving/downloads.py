"""The daemon's task that fetches the files of arrived messages.

A message is handed over only with its files, and later ones from its device wait for it, to keep
their order. They do not wait long: a file that is slow to come gives way, and its sender is told.
relay goes on trying for as long as the message lives.
"""

import asyncio
import hashlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from relay.errors import RelayError
from relay.features.messages import attachments, store
from relay.features.messages.model import Attachment, Message, OrderNews
from relay.features.messages.orders import events
from relay.features.messages.receiving import readers, untaken
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.system import runner
from relay.telegram.failures import Refused, Uncertain

PART = "files"
HOLD_SECONDS = 45.0
AT_ONCE_FROM_A_DEVICE = 3
_THREADS = runner.Share("downloads", 32)


@dataclass
class _Download:
    message_id: str
    # When its present file was first asked for. None while it waits for its turn.
    began: float | None = None
    cause: str = "Telegram is slow to deliver them."


async def run(rt: Runtime) -> None:
    turns: dict[str, asyncio.Semaphore] = defaultdict(
        lambda: asyncio.Semaphore(AT_ONCE_FROM_A_DEVICE)
    )
    under_way: dict[str, _Download] = {}

    async def see_through(download: _Download, turn: asyncio.Semaphore) -> None:
        for failures in count(1):
            async with turn:
                if await _THREADS.run(_try, rt, download):
                    break
            await asyncio.sleep(backoff(failures, first=1, longest=30))
        del under_way[download.message_id]

    async with asyncio.TaskGroup() as group:
        with rt.db.signal("untaken") as changed:
            while True:
                late: set[str] = set()
                for row in await runner.run(untaken.awaiting_files, rt):
                    if (download := under_way.get(row["message_id"])) is None:
                        download = under_way[row["message_id"]] = _Download(row["message_id"])
                        group.create_task(see_through(download, turns[row["via"]]))
                    if download.began and rt.now() - download.began > HOLD_SECONDS:
                        late.add(row["via"])
                    elif download.began or row["via"] not in late:
                        continue
                    if not row["gave_way"]:
                        await runner.run(_give_way, rt, download)
                await changed.wait(1 if under_way else None)


def _give_way(rt: Runtime, download: _Download) -> None:
    with rt.db.transaction():
        if untaken.give_way(rt, download.message_id):
            cause = f"{rt.settings.here} is still trying to fetch its files: {download.cause}"
            events.report_trouble(rt, download.message_id, cause)


def _try(rt: Runtime, download: _Download) -> bool:
    """Fetch what is missing, and return whether nothing is left to try."""
    message = store.get(rt, download.message_id)
    if message is None or not readers.is_downloading(rt, message.id):
        return True
    lost: dict[str, str] = {}
    for file in message.files:
        if (attachments.folder_of(rt, message.id) / file.name).exists():
            continue
        download.began = download.began or rt.now()
        try:
            _fetch(rt, message, file)
            download.began = rt.now()
        except RelayError as error:
            gone = isinstance(error, Refused) and error.code == 400
            if not gone and (message.is_order or rt.now() < message.deadline):
                download.cause = str(error)
                rt.health.failed(PART, error)
                return False
            lost[file.name] = str(error)
    _finish(rt, message.id, lost)
    rt.health.succeeded(PART)
    return True


def _fetch(rt: Runtime, message: Message, file: Attachment) -> None:
    data = rt.poster.download(bot_of(message.recipient, rt.settings), file.file_id or "")
    if hashlib.sha256(data).hexdigest() != file.sha256:
        raise Uncertain("what Telegram returned is not the file that was sent.")
    attachments.keep(rt, message.id, file, data)


def _finish(rt: Runtime, message_id: str, lost: dict[str, str]) -> None:
    with store.editing(rt, message_id) as message:
        if message.trouble:
            events.report(rt, message, OrderNews.TROUBLE, "")
        if lost:
            message.attach([file for file in message.files if file.name not in lost])
            notes = [f"{name} could not be fetched: {cause}" for name, cause in lost.items()]
            events.report(rt, message, OrderNews.FILE_LOST, " ".join(notes))
        untaken.mark_ready(rt, message.id)
