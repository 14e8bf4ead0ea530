"""The daemon's Bot API client, on aiogram. Call `import_aiogram` before importing it.

It polls and carries parcels. Text for a person goes through the poster, which masks it.
"""

import socket
import time
from typing import Any, Self, TypeVar

import aiogram
import aiohttp
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.methods import GetFile, TelegramMethod
from aiogram.types import Message, TelegramObject
from aiohttp.abc import ResolveResult
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from pydantic import ValidationError

from relay.settings.model import Settings
from relay.settings.network import address_family, proxy_url, tls_context
from relay.settings.routing import Bot, Route
from relay.system import runner
from relay.system.connections import CONNECT_SECONDS, unreachable
from relay.system.streams import read_at_most
from relay.telegram.clock import Clock
from relay.telegram.failures import Uncertain, read_reply
from relay.telegram.poster import LARGEST_DOWNLOAD, UPLOAD_SECONDS

ANSWER_SECONDS = 8.0
T = TypeVar("T", bound=TelegramObject)

# It never connects, but making one loads every certificate, which would stall the event loop.
_FORMS = AiohttpSession()
_NEVER_LEFT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    ProxyConnectionError,
    ProxyError,
    ProxyTimeoutError,
)


class BotClient:
    """Sends aiogram's methods for any bot, and fails only with relay's own RequestFailed.

    aiogram's own errors can hold the token, and miss several kinds of reply, so it builds the
    requests and parses the objects while the replies are classified like the poster's.
    """

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._proxy = proxy_url(settings)
        options: dict[str, Any] = {"ssl": tls_context(settings), "ttl_dns_cache": 60}
        connector: aiohttp.BaseConnector = (
            ProxyConnector.from_url(self._proxy, rdns=True, **options)
            if self._proxy
            else aiohttp.TCPConnector(
                family=address_family(settings), resolver=_IPv4First(), **options
            )
        )
        self._http = aiohttp.ClientSession(connector=connector)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def call(
        self, target: Bot | Route, method: TelegramMethod[Any], timeout: float = ANSWER_SECONDS
    ) -> Any:
        """Return the method's result as plain JSON. `parse` makes aiogram's objects from it."""
        bot = target.bot if isinstance(target, Route) else target
        form = _FORMS.build_form_data(aiogram.Bot(bot.token, _FORMS), method)
        path, asked_at = f"/bot{bot.token}/{method.__api_method__}", time.time()
        status, body, date = await self._request("POST", path, timeout, form)
        result = read_reply(status, body, target)
        if (offset := self._clock.correction(date, asked_at)) is not None:
            await runner.run(self._clock.correct, offset)
        return result

    async def upload(self, target: Bot | Route, method: TelegramMethod[Any], size: int) -> Message:
        """Send a method that carries `size` bytes, allowing for a slow link."""
        result = await self.call(target, method, ANSWER_SECONDS + size / 50_000)
        if (message := parse(Message, result)) is None:
            raise Uncertain("Telegram's answer did not describe the message.")
        return message

    async def download(self, bot: Bot, file_id: str) -> bytes:
        found = await self.call(bot, GetFile(file_id=file_id))
        path = f"/file/bot{bot.token}/{found.get('file_path') if isinstance(found, dict) else ''}"
        status, body, _ = await self._request("GET", path, UPLOAD_SECONDS, quiet=ANSWER_SECONDS)
        if status != 200:
            raise Uncertain(f"a download failed (HTTP {status}).")
        return body

    async def _request(
        self, verb: str, path: str, seconds: float, form: object = None, quiet: float | None = None
    ) -> tuple[int, bytes, str | None]:
        limits = aiohttp.ClientTimeout(total=seconds, connect=CONNECT_SECONDS, sock_read=quiet)
        url = self._settings.api_url + path
        try:
            async with self._http.request(
                verb, url, data=form, timeout=limits, allow_redirects=False
            ) as reply:
                body = await read_at_most(reply.content, LARGEST_DOWNLOAD)
                return reply.status, body or b"", reply.headers.get("Date")
        except _NEVER_LEFT as error:
            cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", error)
            raise unreachable(cause, "Telegram", through_proxy=self._proxy is not None) from None
        except TimeoutError:
            raise Uncertain("Telegram did not answer in time.") from None
        except (aiohttp.ClientError, OSError, EOFError):
            raise Uncertain("Telegram hung up.") from None


def parse(kind: type[T], data: object) -> T | None:
    """Return one of aiogram's objects, or None. One that is malformed must spoil no other."""
    try:
        return kind.model_validate(data)
    except ValidationError:
        return None


class _IPv4First(aiohttp.ThreadedResolver):
    """A broken IPv6 route often connects, and then stalls."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        return sorted(found, key=lambda entry: entry["family"] != socket.AF_INET)
