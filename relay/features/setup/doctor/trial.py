"""Trying on the user's own bots what the mailbox lane assumes of Telegram.

Peers see only the newest pin. So the test document is pinned only if this device has no mailbox
and no daemon. Otherwise the mailbox itself is watched, and never touched.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from relay.errors import RelayError
from relay.features.setup.doctor.mailboxes import Pinned, look, read
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.settings.routing import Route, owner_route, route
from relay.sync import probe
from relay.system.connections import RequestFailed
from relay.system.findings import Finding, fail, ok, skip, warn
from relay.telegram.failures import Flooded, Refused, Uncertain
from relay.telegram.post import Post, Upload

T = TypeVar("T")
FILE_NAME = "relay-doctor.txt"
CAPTION = "A test by `relay doctor --live`. It removes itself."
LONGEST_FLOOD_WAIT = 15
NO_MAILBOX = (
    "The mailbox lane needs this. Lines in the chat and notifications still work, and so do "
    "messages by the direct lane: set the peer's `url` under [devices.NAME]."
)


class Trial:
    """Each step waits at most `seconds` for Telegram to show its effect."""

    def __init__(self, rt: Runtime, seconds: float) -> None:
        self._rt, self._seconds = rt, seconds
        self._here = rt.settings.require_device()
        self._posted: list[tuple[Route, int]] = []
        self._pinned: tuple[Route, int] | None = None
        self._unsure = False
        self.has_edited = False

    def post_line(self, device: str) -> Finding:
        name = f"post {device}"
        try:
            way = route(device, self._rt.settings)
            line = Post(CAPTION, silent=True)
            number, seconds = self._post(lambda: self._rt.poster.post(way, line).number)
        except RelayError as error:
            return fail(name, error, f"`relay send` to {device} fails until then.")
        self._posted.append((self._rt.poster.current(way), number))
        return ok(name, f"{device}'s bot posted a line", seconds)

    def try_mailbox(self, peers: list[str]) -> Iterator[Finding]:
        step = "document"
        try:
            way = owner_route(self._rt.settings)
            posted, seconds = self._post(lambda: self._upload(way, new_id().encode()))
            self._posted.append((way, number := posted.id or 0))
            yield ok(step, "a file was posted in your private chat", seconds)

            step = "pin"
            borrowed = self._rt.daemon_is_running() or look(self._rt, self._here).is_mailbox
            yield self._see_mailbox() if borrowed else self._pin(way, number)

            step, content = "edit", new_id().encode()
            edited, seconds = _timed(lambda: self._upload(way, content, number))
            self.has_edited = True
            if _version(edited) == _version(posted):
                raise RelayError("the new file has the old one's id, so peers would not fetch it.")
            yield ok(step, "the file was replaced in place", seconds)

            step = "download"
            fetched, seconds = _timed(lambda: read(self._rt, self._here, edited))
            if fetched != content:
                raise RelayError("the file came back with other bytes than were sent.")
            yield ok(step, "the new file came back byte for byte", seconds)

            step = "read back"
            yield self._see_rewrite(peers) if borrowed else self._see_edit(edited)
        except RelayError as error:
            passing = isinstance(error, RequestFailed) and not isinstance(error, Refused)
            yield fail(step, error, "That may pass; run this again." if passing else NO_MAILBOX)

    def post(self, way: Route, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """Post something that `tidy` will remove, and return Telegram's message."""
        message, _ = self._post(lambda: self._rt.poster.call(way, method, parameters))
        if not (isinstance(message, dict) and "message_id" in message):
            raise Uncertain("Telegram's answer did not name the post.")
        self._posted.append((way, message["message_id"]))
        return message

    def call(self, way: Route, method: str, **parameters: Any) -> Any:
        return _timed(lambda: self._rt.poster.call(way, method, parameters))[0]

    def tidy(self) -> Finding:
        """Remove what was posted. Only ids that Telegram gave for these very posts are used."""
        steps = [("unpinChatMessage", *self._pinned)] if self._pinned else []
        steps += [("deleteMessage", way, number) for way, number in self._posted]
        problem = "Telegram may have taken a post without saying so." if self._unsure else None
        for method, way, number in steps:
            try:
                self.call(way, method, message_id=number)
            except RelayError as error:
                problem = str(error)
        if problem:
            return warn("tidy up", problem, "Delete any test post that is left in the chat.")
        notice = ". Telegram's own line about the pin stays" if self._pinned else ""
        return ok("tidy up", f"{len(self._posted)} test posts were deleted{notice}")

    def _pin(self, way: Route, number: int) -> Finding:
        self._pinned = way, number
        self.call(way, "pinChatMessage", message_id=number, disable_notification=True)
        seconds = self._until(lambda seen: seen.id == number, "the pinned message")
        return ok("pin", "the file was pinned, and getChat shows it", seconds)

    def _see_edit(self, edited: Pinned) -> Finding:
        seconds = self._until(lambda seen: _version(seen) == _version(edited), "the edit")
        return ok("read back", "getChat shows the edited file", seconds)

    def _see_mailbox(self) -> Finding:
        self._until(lambda seen: seen.is_mailbox, "the daemon's mailbox")
        return ok("pin", "getChat shows this device's mailbox, so no test pin was put over it")

    def _see_rewrite(self, peers: list[str]) -> Finding:
        rt = self._rt
        if not rt.daemon_is_running() or not peers:
            need = "a running daemon" if peers else "a second device's token"
            return skip("read back", f"seeing an edit of the mailbox itself needs {need}")
        before = look(rt, self._here)
        with probe.pinging(rt, peers[0], [probe.Probe.new("mailbox")], self._seconds):
            seconds = self._until(
                lambda seen: seen.is_mailbox and _version(seen) != _version(before),
                "the daemon's next write",
            )
        return ok("read back", "the daemon wrote its mailbox, and getChat shows that", seconds)

    def _until(self, shows: Callable[[Pinned], bool], what: str) -> float:
        began = time.monotonic()
        while not shows(look(self._rt, self._here)):
            if time.monotonic() - began > self._seconds:
                raise RelayError(f"getChat did not show {what} within {self._seconds:g} s.")
            time.sleep(0.3)
        return time.monotonic() - began

    def _upload(self, way: Route, content: bytes, replacing: int | None = None) -> Pinned:
        file = Upload(FILE_NAME, content)
        if replacing is None:
            fields = {"document": file, "caption": CAPTION, "disable_notification": True}
            message = self._rt.poster.call(way, "sendDocument", fields)
        else:
            media = {"type": "document", "media": "attach://file", "caption": CAPTION}
            fields = {"message_id": replacing, "media": media, "file": file}
            message = self._rt.poster.call(way, "editMessageMedia", fields)
        found = Pinned(message if isinstance(message, dict) else {}, is_mailbox=False)
        if found.id is None or "file_id" not in found.document:
            raise Uncertain("Telegram's answer did not name the file.")
        return found

    def _post(self, action: Callable[[], T]) -> tuple[T, float]:
        try:
            return _timed(action)
        except Uncertain:
            self._unsure = True
            raise


def _version(message: Pinned) -> object:
    return message.document.get("file_unique_id")


def _timed(action: Callable[[], T]) -> tuple[T, float]:
    """Return the result and its seconds. A short flood wait is sat out once, and not counted."""
    began = time.monotonic()
    try:
        return action(), time.monotonic() - began
    except Flooded as flood:
        if flood.seconds > LONGEST_FLOOD_WAIT:
            raise
        time.sleep(flood.seconds)
    began = time.monotonic()
    return action(), time.monotonic() - began
