"""Fetching the files that the owner has sent."""

import time
from collections.abc import Iterable

from relay.errors import RelayError
from relay.faces.chat.incoming import Media
from relay.protocol.pacing import backoff
from relay.runtime import Runtime
from relay.settings.routing import Bot
from relay.system.connections import RequestFailed
from relay.telegram.failures import Refused
from relay.telegram.post import Place, Upload
from relay.telegram.poster import LARGEST_DOWNLOAD

# What the owner types next waits behind a download, and it may be `/stop`.
PATIENCE_SECONDS = 20.0


def check_sizes(rt: Runtime, files: Iterable[Media]) -> None:
    for media in files:
        if media.size > LARGEST_DOWNLOAD:
            raise RelayError(
                rt.tr(
                    "{name} is over 20 MiB, the most that a bot can fetch, so nothing was sent. "
                    "Send a smaller file, or a link to it.",
                    name=media.name[:60],
                )
            )


def fetch(rt: Runtime, place: Place, files: Iterable[Media]) -> list[Upload]:
    """Return all the files, or raise a RelayError that says what to do."""
    bot = place.route(rt.settings).bot
    return [Upload(media.name, _download(rt, bot, media)) for media in files]


def _download(rt: Runtime, bot: Bot, media: Media) -> bytes:
    give_up, failures = time.monotonic() + PATIENCE_SECONDS, 0
    while True:
        try:
            return rt.poster.download(bot, media.file_id)
        except RequestFailed as error:
            if isinstance(error, Refused) or time.monotonic() > give_up:
                raise RelayError(
                    rt.tr(
                        "{name} could not be fetched, so nothing was sent: {why} Send it again.",
                        name=media.name[:60],
                        why=error,
                    )
                ) from None
            time.sleep(backoff(failures := failures + 1))
