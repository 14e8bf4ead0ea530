"""Showing the files of another device's 결과 in the chat where its 명령 was typed.

That device can upload them only to its own bot, and a `file_id` works for no other.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

from relay.errors import RelayError
from relay.features.messages import store
from relay.features.messages.attachments import MOST_FILES
from relay.features.messages.lines import layout
from relay.features.messages.model import Attachment, Message
from relay.runtime import Runtime
from relay.settings.routing import bot_of
from relay.telegram import post_queue
from relay.telegram.post import Post, Upload
from relay.telegram.post_queue import Batch, Kind, Priority, QueueHead


class _Reposts(Kind):
    def compose(self, rt: Runtime, head: QueueHead) -> Batch:
        """A file that cannot be fetched must not hold up the chat, so the post says where it is."""
        result_id, fields = json.loads(head.waiting[0].subject)
        result, file = store.find(rt, result_id), Attachment(**fields)
        try:
            data = rt.poster.download(bot_of(str(result.via), rt.settings), str(file.file_id))
            header, upload = result.header(rt.settings.table), Upload(file.name, data)
            post = Post(f"{header} 📎", file=upload, photo=layout.is_picture(file))
        except RelayError:
            name, device = file.name[:200], result.via
            post = Post(rt.tr("{name} is in the chat of {device}'s bot.", name=name, device=device))
        reply_to = typed.number if (typed := layout.typed_order(rt, result)) else None
        post = replace(post, reply_to=reply_to, silent=True)
        return Batch(post, head.waiting[:1], about=[result_id])


REPOSTS = _Reposts("repost", Priority.LINE, part="queued lines", lookahead=1)


def queue(rt: Runtime, result: Message, files: Sequence[Attachment]) -> None:
    for file in files[:MOST_FILES] if layout.typed_order(rt, result) else ():
        subject = json.dumps([result.id, file.model_dump()])
        post_queue.add(rt, REPOSTS, subject, layout.place_of(rt, result))
