"""Who may use the HTTP server: the two bearer tokens, and what the page gets in their place."""

import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from relay.errors import SettingsError
from relay.protocol.masking import TOKEN_START
from relay.protocol.times import MINUTE
from relay.settings.model import GENERATED_TOKENS, SHARED_SECRET, Settings
from relay.settings.sources import read_env_file
from relay.store.files import disk_error, make_private_folder, write_atomically

PART = "http"
TICKET_SECONDS = 10 * MINUTE


@dataclass(frozen=True)
class Access:
    """Producers hold `token`, which only posts. `orders_token` also reads, and gives orders.

    Neither reaches a browser. A short-lived ticket buys a cookie for the page alone, and both are
    signed with `page_secret`, which is never shown.
    """

    token: str = field(repr=False)
    orders_token: str = field(repr=False)
    page_secret: str = field(repr=False)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """A token that the settings do not give is generated, and kept in the state folder."""
        producers, orders, page = GENERATED_TOKENS
        return cls(
            _given_token(settings) or _generated(settings, producers),
            _generated(settings, orders),
            _generated(settings, page),
        )

    def may_produce(self, token: str) -> bool:
        return _same(token, self.token) or self.may_order(token)

    def may_order(self, token: str) -> bool:
        return _same(token, self.orders_token)

    def ticket(self) -> str:
        return self._ticket(str(int(time.time()) + TICKET_SECONDS))

    def accepts_ticket(self, ticket: str) -> bool:
        expires = ticket.partition(".")[0]
        return _same(ticket, self._ticket(expires)) and time.time() < int(expires)

    def cookie(self) -> str:
        return self._sign("cookie")

    def accepts_cookie(self, cookie: str) -> bool:
        return _same(cookie, self.cookie())

    def _ticket(self, expires: str) -> str:
        return f"{expires}.{self._sign(f'ticket {expires}')}"

    def _sign(self, text: str) -> str:
        """The token is in the key too, so that changing it signs every browser out."""
        key = f"{self.page_secret} {self.token}"
        return hmac.digest(_bytes(key), _bytes(text), "sha256")[:16].hex()


def _given_token(settings: Settings) -> str | None:
    if settings.http.token and (token := settings.http.token.get_secret_value().strip()):
        return token
    if variable := settings.variable(SHARED_SECRET):
        return variable.value
    if (path := settings.http.token_file) is None:
        return None
    if token := read_env_file(path).get(SHARED_SECRET, "").strip():
        return token
    fault = f"has no line {SHARED_SECRET}=…" if path.exists() else "does not exist"
    raise SettingsError(
        f"http.token_file names {path}, which {fault}. Correct it, or remove the setting."
    )


def _generated(settings: Settings, name: str) -> str:
    path = settings.paths.state / name
    try:
        if not path.exists():
            make_private_folder(path.parent)
            new = TOKEN_START + secrets.token_hex(24)
            with suppress(FileExistsError):  # The daemon and `relay web` may both be first.
                write_atomically(path, new.encode(), overwrite=False)
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise disk_error(path, error) from None
    if not token:
        raise SettingsError(f"{path} is empty. Delete it, and a new token is made.")
    return token


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(wanted))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
