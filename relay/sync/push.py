"""The push lane: a parcel as a private message from this device's bot to the peer's."""

import asyncio
import base64
import time
from collections.abc import Sequence
from contextlib import suppress

from aiogram import methods
from aiogram.types import BufferedInputFile, Message

from relay.errors import RelayError
from relay.protocol.pacing import NEVER, Bucket, Pace, backoff
from relay.protocol.text import LINE_LIMIT
from relay.protocol.times import HOUR, MINUTE
from relay.runtime import Runtime
from relay.settings.routing import bot_of, usable_bots
from relay.sync import peers
from relay.sync.exchange import Exchange
from relay.sync.news import News
from relay.sync.sealing import LARGEST_SEALED, BadParcel
from relay.system import runner
from relay.system.connections import RequestFailed
from relay.system.logs import log
from relay.telegram.client import BotClient
from relay.telegram.failures import Flooded, Refused

DISABLED = "USER_BOT_TO_BOT_DISABLED"
# An acknowledgement waits this long for an envelope to travel with.
ACK_SECONDS = 0.5
_PREFIX, _FILE_NAME = "relay:", "relay-parcel.bin"


async def receive(rt: Runtime, client: BotClient, messages: Sequence[Message]) -> None:
    """Take in messages from other bots. Whatever does not open is dropped, unanswered."""
    parcels = [sealed for each in messages if (sealed := await _fetch(rt, client, each))]
    if parcels:
        await runner.run(_accept_together, rt, parcels)


async def _fetch(rt: Runtime, client: BotClient, message: Message) -> bytes | None:
    bots, document = usable_bots(rt.settings), message.document
    if message.from_user is None or message.from_user.id not in {b.id for b in bots.values()}:
        return None
    # The sender pushes again, and its mailbox has the same parcel.
    with suppress(RequestFailed, ValueError):
        if document is None:
            return base64.b64decode((message.text or "").removeprefix(_PREFIX), validate=True)
        if document.file_name == _FILE_NAME and (document.file_size or 0) <= LARGEST_SEALED:
            return await client.download(bots[rt.settings.require_device()], document.file_id)
    return None


def _accept_together(rt: Runtime, parcels: Sequence[bytes]) -> None:
    """One commit, so that no order begins ahead of the cancel or edit in a later parcel."""
    with rt.db.transaction():
        for sealed in parcels:
            with suppress(BadParcel, ValueError):
                rt.need(Exchange).accept(sealed, "push")


async def run(rt: Runtime) -> None:
    """The daemon's task for the sending side."""
    exchange = rt.need(Exchange)
    async with BotClient(rt.settings, rt.clock) as client, asyncio.TaskGroup() as group:
        for peer in exchange.peers:
            group.create_task(_Pusher(exchange, client, peer).run())


class _Pusher:
    """Pushes to one peer. An acknowledgement is never answered, so two devices cannot loop."""

    def __init__(self, exchange: Exchange, client: BotClient, peer: str) -> None:
        self._exchange, self._rt, self._client, self._peer = exchange, exchange.rt, client, peer
        self._part = f"push lane to {peer}"
        self._pace = Pace(Bucket(8, 2))
        self._username: str | None = None
        self._told = News()
        self._pushed_at, self._repeats = NEVER, 0

    async def run(self) -> None:
        with self._exchange.signal() as changed:
            while True:
                await asyncio.sleep(self._pace.wait(time.monotonic()))
                untold, wait = await runner.run(self._look)
                if untold and not untold.envelopes:
                    await self._wait_for_company()
                if untold or wait <= 0:
                    self._repeats = 0 if untold else self._repeats + 1
                    await self._try_to_push()
                else:
                    await changed.wait(wait)

    def _look(self) -> tuple[News, float]:
        """Return what is new for the peer, and the seconds until a push should be repeated."""
        if not self._is_open():
            return News(), MINUTE
        exchange, news = self._exchange, self._exchange.news(self._peer)
        # A peer that pushes an envelope again has missed its acknowledgement.
        asked_again = exchange.offered_at[self._peer, "push"] > self._pushed_at
        untold = news - (News(self._told.envelopes) if asked_again else self._told)
        pause = backoff(self._repeats + 1, first=5, longest=10 * MINUTE)
        return untold, self._pushed_at + pause - time.monotonic() if news.envelopes else HOUR

    def _is_open(self) -> bool:
        rt, presence = self._rt, peers.load(self._rt.db, self._peer).presence
        if presence is None or not presence.listens:
            return False
        is_pinged = self._exchange.probes.need(self._peer, "push")
        if self._exchange.is_direct(self._peer) and not is_pinged:
            return False
        # While its mailbox cannot be read, an old presence does not show that the peer sleeps.
        is_old = rt.now() - presence.at > peers.STALE_SECONDS
        asleep = is_old and self._exchange.looks[self._peer].succeeded
        return not asleep and not peers.pushes_disabled(rt, self._peer)

    async def _wait_for_company(self) -> None:
        until = time.monotonic() + ACK_SECONDS
        with self._rt.db.signal("outbox") as changed:
            while await changed.wait(until - time.monotonic()):
                if (await runner.run(self._look))[0].envelopes:
                    return

    async def _try_to_push(self) -> None:
        rt, now = self._rt, time.monotonic()
        self._pace.spend(now)
        try:
            self._told, self._pushed_at = await self._push(), now
        except RelayError as error:
            if isinstance(error, Refused) and DISABLED in error.description:
                await runner.run(peers.disable_pushes, rt, self._peer, rt.now() + HOUR)
                rt.health.succeeded(self._part, note=f"off. {peers.SWITCH_ON_PUSHES}")
                log.info("push.disabled", peer=self._peer)
                return
            rt.health.failed(self._part, error)
            pause = MINUTE if isinstance(error, Refused) else 3
            self._pace.hold(now + (error.seconds if isinstance(error, Flooded) else pause))
        else:
            rt.health.succeeded(self._part)

    async def _push(self) -> News:
        settings, client = self._rt.settings, self._client
        if self._username is None:
            theirs = await client.call(bot_of(self._peer, settings), methods.GetMe())
            self._username = f"@{theirs['username']}"
        packed = await runner.run(self._exchange.pack, self._peer)
        ours = bot_of(self._exchange.here, settings)
        text = _PREFIX + base64.b64encode(packed.sealed).decode()
        if len(text) <= LINE_LIMIT:
            await client.call(ours, methods.SendMessage(chat_id=self._username, text=text))
        else:
            file = BufferedInputFile(packed.sealed, _FILE_NAME)
            method = methods.SendDocument(chat_id=self._username, document=file)
            await client.upload(ours, method, len(packed.sealed))
        return packed.content.news
