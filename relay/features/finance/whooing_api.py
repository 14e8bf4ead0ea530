"""Requests to Whooing. Each failure says whether the request may have taken effect."""

import http.client
import json
import threading
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urlencode, urlsplit

from relay import __version__
from relay.errors import SettingsError
from relay.features.finance.model import Cause, LedgerError, OutcomeUnknown
from relay.features.finance.settings import ledger_settings
from relay.protocol.text import excerpt
from relay.settings.model import Settings
from relay.system.connections import Connections, Unreachable

ANSWER_SECONDS = 30.0
_LARGEST_REPLY = 8 << 20
_BLOCKED = 403
_RATE_LIMITED = 429
_TRIES = 5
_GONE = (404, 410)
_REFUSED_KEY: tuple[Cause, str] = (
    "key",
    "it refused {key}. Make a new one under Whooing's AI integration",
)
_REFUSALS: dict[int, tuple[Cause, str]] = {
    400: ("refused", "it refused a parameter. Check ledger.section and the accounts' names"),
    401: _REFUSED_KEY,
    402: ("quota", "today's quota of calls is used up. Try again tomorrow"),
    _BLOCKED: (
        "blocked",
        "the request was blocked, which says nothing of the key. Try again later, and without a "
        "proxy or a VPN",
    ),
    405: _REFUSED_KEY,
    _RATE_LIMITED: ("rate_limit", "its limit of calls a minute still holds. Try again later"),
}

Fields = Mapping[str, object]


class WhooingApi:
    """Retries only after a rate limit, which proves that the request had no effect."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        key, webhook = map(settings.variable, ("WHOOING_API_KEY", "WHOOING_WEBHOOK_URL"))
        if key is None or not _is_plain(key.value):
            raise SettingsError(
                f"{key or 'WHOOING_API_KEY'} is missing or damaged. Put Whooing's AI-integration "
                f"token, with its two leading underscores, in {settings.paths.env_file}."
            )
        if webhook and not (_is_plain(webhook.value) and _is_webhook(webhook.value)):
            raise SettingsError(
                f"{webhook} must look like https://whooing.com/webhook/s/TOKEN/. Copy it again."
            )
        self._key = key
        self._webhook = webhook.value if webhook else ""
        self.webhook_token = self._webhook.rstrip("/").rpartition("/")[2]

    def get(self, resource: str, **query: object) -> Any:
        """Return a reply's `results`, or None if it is empty."""
        return self.call(f"{resource}?{urlencode(query)}".removesuffix("?"), None)

    def post_to_webhook(self, form: Fields) -> None:
        """Only `done` is success, and no other answer proves that nothing happened."""
        status, body = self._request(self._webhook, form, {})
        if body.strip() != b"done":
            said = self._quote(body.decode(errors="replace"))
            raise OutcomeUnknown(f"Whooing's webhook did not say done (HTTP {status}: {said}).")

    def call(self, resource: str, form: Fields | None) -> Any:
        ledger = ledger_settings(self._settings)
        url = f"{ledger.url}/{resource}"
        for tries_left in reversed(range(_TRIES)):
            code, reply = _read(*self._request(url, form, {"X-API-KEY": self._key.value}))
            if code != _RATE_LIMITED or not tries_left or self._stop.wait(ledger.rate_wait):
                break
        if code in (200, 204) and reply is not None:
            return reply.get("results") if code == 200 else None
        said = f"code {code}"
        if reply and isinstance(message := reply.get("message"), str) and message:
            said += f", {self._quote(message)}"
        if reply and (wrong := reply.get("error_parameters")):
            said += f", about {self._quote(json.dumps(wrong, ensure_ascii=False))}"
        if reply is None and _REFUSALS.get(code) is _REFUSED_KEY:
            code = _BLOCKED  # Whooing refuses a key in JSON, so this came from a proxy.
        if code in _REFUSALS:
            cause, advice = _REFUSALS[code]
            raise LedgerError(f"Whooing ({said}): {advice.format(key=self._key)}.", cause)
        if code in _GONE and form is None:
            raise LedgerError(
                f"Whooing no longer has the route {resource.partition('?')[0]} ({said}), which "
                "relay reads the books by. Check ledger.url. If that is right, enter this month "
                "in Whooing by hand, and look for a newer relay."
            )
        raise OutcomeUnknown(f"Whooing's answer could not be understood ({said}).")

    def _request(self, url: str, form: Fields | None, headers: dict[str, str]) -> tuple[int, bytes]:
        try:
            # The same proxy, certificates and IP version as for Telegram, and always a new
            # connection: a request that is written to a stale one has an unknown outcome.
            connection = Connections(self._settings, url, "Whooing").take()
        except Unreachable as error:
            raise LedgerError(str(error), "unreachable") from None
        target = urlsplit(url)._replace(scheme="", netloc="").geturl()
        headers = headers | {"User-Agent": f"relay/{__version__}"}
        with closing(connection):
            try:
                connection.sock.settimeout(ANSWER_SECONDS)
                if form is None:
                    connection.request("GET", target, headers=headers)
                else:
                    headers = headers | {"Content-Type": "application/x-www-form-urlencoded"}
                    connection.request("POST", target, urlencode(form), headers)
                response = connection.getresponse()
                return response.status, response.read(_LARGEST_REPLY)
            except (OSError, ValueError, http.client.HTTPException) as error:
                cause = "did not answer in time" if isinstance(error, TimeoutError) else "hung up"
                raise OutcomeUnknown(f"Whooing {cause}.") from None

    def _quote(self, text: str) -> str:
        if self.webhook_token:
            text = text.replace(self.webhook_token, "<secret>")
        return excerpt(self._settings.redact(text), 100)


def _read(status: int, body: bytes) -> tuple[int, dict[str, Any] | None]:
    """Return the code that counts, and the reply if it is Whooing's."""
    try:
        reply = json.loads(body)
        return int(reply["code"]), reply
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return status, None


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _is_webhook(url: str) -> bool:
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return False
    return bool(reachable) and parts.path.rstrip("/").count("/") >= 3
