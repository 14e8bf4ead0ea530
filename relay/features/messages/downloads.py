"""The daemon's task that fetches the files of arrived messages."""

import asyncio
import hashlib

from relay.errors import RelayError
from relay.features.messages import attachments, store
from relay.features.messages.model import Attachment, Message
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.system import runner
from relay.telegram.failures import Refused, Uncertain

PART = "files"
PAUSE_SECONDS = 3.0
# Telegram gives the same answer for a file that is lost and for one that is briefly unavailable.
MOST_TRIES = 300


async def run(rt: Runtime) -> None:
    tries: dict[str, int] = {}
    with rt.db.signal("untaken") as changed:
        while True:
            waiting = store.awaiting_files(rt)
            tries = {message.id: tries.get(message.id, 0) for message in waiting}
            done = [await runner.run(_fetch_all, rt, message, tries) for message in waiting]
            if not waiting:
                await changed.wait()
            elif not any(done):
                await asyncio.sleep(PAUSE_SECONDS)


def _fetch_all(rt: Runtime, message: Message, tries: dict[str, int]) -> bool:
    """Return whether the message is now ready. A file that is lost for good is named in it."""
    lost: dict[str, str] = {}
    for file in message.files:
        try:
            _fetch(rt, message, file)
        except RelayError as error:
            tries[message.id] += isinstance(error, Refused | Uncertain)
            gone = isinstance(error, Refused) and error.code == 400
            if not gone and tries[message.id] < MOST_TRIES:
                rt.health.failed(PART, error)
                return False
            lost[file.name] = str(error)
    with store.editing(rt, message.id) as stored:
        stored.attach([file for file in stored.files if file.name not in lost])
        notes = [f"{name} could not be fetched: {cause}" for name, cause in lost.items()]
        stored.note_error(" ".join(notes) or None)
        store.mark_ready(rt, message.id)
    rt.health.succeeded(PART)
    return True


def _fetch(rt: Runtime, message: Message, file: Attachment) -> None:
    if (attachments.folder_of(rt, message.id) / file.name).exists():
        return
    data = rt.poster.download(bot_of(message.recipient, rt.settings), file.file_id or "")
    if hashlib.sha256(data).hexdigest() != file.sha256:
        raise Uncertain("what Telegram returned is not the file that was sent.")
    attachments.keep(rt, message.id, file, data)
