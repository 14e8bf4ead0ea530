"""The blocking Bot API client. It knows whether a request left, and never repeats one."""

import http.client
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from relay.protocol.ids import new_id
from relay.settings.model import Settings
from relay.settings.routing import Bot, Route
from relay.store.database import Database
from relay.system.connections import Connections
from relay.telegram import topics
from relay.telegram.clock import Clock
from relay.telegram.failures import ChatMoved, Refused, Uncertain, read_reply
from relay.telegram.masking import masked_request
from relay.telegram.post import Post, SentPost, Upload

ANSWER_SECONDS = 20.0
UPLOAD_SECONDS = 120.0
LARGEST_DOWNLOAD = 20 << 20
MOVED_CHATS = "telegram.moved_chats"


class Poster:
    """Makes one request per call, from any thread. Callers decide about waiting and retrying."""

    def __init__(self, settings: Settings, clock: Clock, db: Database) -> None:
        self._prefix = urlsplit(settings.api_url).path
        self._connections = Connections(settings, settings.api_url)
        self._settings, self._clock, self._db = settings, clock, db

    def post(self, route: Route, post: Post) -> SentPost:
        """Post one message. If Telegram refuses its format, it goes as a document or plain text."""
        try:
            return self._post(route, post)
        except Refused as refusal:
            if refusal.code != 400 or not (post.photo or post.entities):
                raise
        return self._post(route, post.plain())

    def download(self, bot: Bot, file_id: str) -> bytes:
        """Fetch a file of at most 20 MiB."""
        found = self.call(bot, "getFile", {"file_id": file_id})
        path = found.get("file_path") if isinstance(found, dict) else None
        status, data = self._request("GET", f"/file/bot{bot.token}/{path}", UPLOAD_SECONDS)
        if status != 200:
            raise Uncertain(f"the download failed (HTTP {status}).")
        return data

    def call(
        self,
        target: Bot | Route,
        method: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        timeout: float = ANSWER_SECONDS,
    ) -> Any:
        """Call any method, and return its result. A Route supplies `chat_id`.

        All that a person reads in Telegram passes here, and has relay's own secrets masked.
        """
        bot = target.bot if isinstance(target, Route) else target
        fields = masked_request(parameters or {}, self._settings.own_secrets())
        if isinstance(target, Route):
            fields["chat_id"] = target.chat_id
        if any(isinstance(value, Upload) for value in fields.values()):
            body, timeout = _multipart(fields), UPLOAD_SECONDS
        else:
            body = "application/json", json.dumps(fields).encode()
        status, reply = self._request("POST", f"/bot{bot.token}/{method}", timeout, body)
        return read_reply(status, reply, target)

    def current(self, route: Route) -> Route:
        """Return the route with the id that its group has now, if it is known to have moved."""
        moved = self._db.recall(MOVED_CHATS, {}) if route.chat_id < 0 else {}
        return replace(route, chat_id=moved.get(str(route.chat_id), route.chat_id))

    def network_has_changed(self) -> bool:
        return self._connections.network_has_changed()

    def close(self) -> None:
        """Drop the warm connections. The next call opens a new one."""
        self._connections.close()

    def _post(self, route: Route, post: Post) -> SentPost:
        method, fields = post.request()
        try:
            message = self._send(route, method, fields)
        except ChatMoved as move:
            moved = self._db.recall(MOVED_CHATS, {})
            self._db.remember(MOVED_CHATS, moved | {str(route.chat_id): move.chat_id})
            message = self._send(route, method, fields)
        if not isinstance(message, dict) or not isinstance(message.get("message_id"), int):
            raise Uncertain("Telegram's answer did not name the message.")
        file_id = _file_id(message) if post.file else None
        return SentPost(route.bot.id, self.current(route).chat_id, message["message_id"], file_id)

    def _send(self, route: Route, method: str, fields: dict[str, Any]) -> Any:
        """A private chat's topic that is gone is made again, or else the post goes outside it."""
        chat, thread = (route.bot.id, route.chat_id), route.thread
        # The owner may have deleted both the topic and the one that stands in for it.
        for _ in range(3 if route.chat_id > 0 else 0):
            make = partial(self._make_topic, route)
            if not (thread := route.thread and topics.current(self._db, chat, route.thread, make)):
                break
            try:
                return self.call(route, method, fields | {"message_thread_id": thread})
            except Refused as refusal:
                if not refusal.is_topic_gone:
                    raise
            was_known, thread = topics.note_deleted(self._db, chat, thread), None
            if not was_known:
                break
        in_topic = {"message_thread_id": thread} if thread else {}
        return self.call(self.current(route), method, fields | in_topic)

    def _make_topic(self, route: Route, name: str) -> int | None:
        try:
            made = self.call(route, "createForumTopic", {"name": name})
        except Refused:
            return None
        if not isinstance(made, dict) or not isinstance(made.get("message_thread_id"), int):
            raise Uncertain("Telegram's answer did not name the topic.")
        return int(made["message_thread_id"])

    def _request(
        self, verb: str, path: str, timeout: float, body: tuple[str, bytes] | None = None
    ) -> tuple[int, bytes]:
        connection, asked_at = self._connections.take(), time.time()
        try:
            connection.sock.settimeout(timeout)
            headers = {"Content-Type": body[0]} if body else {}
            connection.request(verb, self._prefix + path, body[1] if body else None, headers)
            response = connection.getresponse()
            data = _read(response, give_up=time.monotonic() + 5 * timeout)
            if not response.isclosed() or response.length:
                raise http.client.IncompleteRead(b"")
        except (OSError, ValueError, http.client.HTTPException) as error:
            connection.close()
            cause = "did not answer in time" if isinstance(error, TimeoutError) else "hung up"
            raise Uncertain(f"Telegram {cause}.") from None
        self._connections.give_back(connection)
        # Only Telegram's own success vouches for the time; a captive portal has a clock too.
        if response.status == 200 and data.startswith(b'{"ok"'):
            offset = self._clock.correction(response.getheader("Date"), asked_at)
            if offset is not None:
                self._clock.correct(offset)
        return response.status, data


def _read(response: http.client.HTTPResponse, give_up: float) -> bytes:
    """The socket's timeout is for each read, and alone would let a trickle last for ever."""
    data = bytearray()
    while len(data) <= LARGEST_DOWNLOAD and (chunk := response.read(2048)):
        data += chunk
        if time.monotonic() > give_up:
            raise TimeoutError
    return bytes(data)


def _file_id(message: Mapping[str, Any]) -> str:
    # Telegram files some uploads under another kind, whatever it is asked.
    for kind in ("document", "photo", "sticker", "animation", "video", "audio", "voice"):
        match message.get(kind):
            case {"file_id": file_id} | [*_, {"file_id": file_id}]:  # A photo's largest size.
                return str(file_id)
    raise Uncertain("Telegram's answer did not name the file.")


def _multipart(fields: Mapping[str, Any]) -> tuple[str, bytes]:
    boundary = new_id() + new_id()
    chunks: list[bytes] = []
    for name, value in fields.items():
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"'
        if isinstance(value, Upload):
            quoted = value.name.translate(dict.fromkeys(b'"\\\r\n', "_"))
            head += f'; filename="{quoted}"\r\nContent-Type: application/octet-stream'
            data = value.data
        else:
            data = (value if isinstance(value, str) else json.dumps(value)).encode()
        chunks += [f"{head}\r\n\r\n".encode(), data, b"\r\n"]
    chunks.append(f"--{boundary}--\r\n".encode())
    return f"multipart/form-data; boundary={boundary}", b"".join(chunks)
