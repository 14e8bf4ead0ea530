"""What one process knows about its device. Each part loads when it is first needed."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from relay import deferred
from relay.errors import RelayError
from relay.feature import Feature, Lazy
from relay.protocol import language
from relay.settings.loading import load
from relay.settings.model import Settings, mask_tokens, with_sections
from relay.settings.paths import Paths
from relay.settings.sources import Layer
from relay.store.locks import is_held
from relay.system.health import Health

if TYPE_CHECKING:
    from relay.store.database import Database
    from relay.telegram.clock import Clock
    from relay.telegram.poster import Poster

T = TypeVar("T")
Severity = Literal["info", "alert", "critical"]
_CLOCK_OFFSET = "telegram.clock_offset"
# The owner's language, and whether it was heard in the chat here or told by a peer.
_LANGUAGE = "chat.language"


class RaiseAlert(Protocol):
    def __call__(
        self,
        rt: "Runtime",
        title: str,
        body: str,
        *,
        source: str,
        once: str | None,
        severity: Severity,
    ) -> None: ...


class Runtime:
    """The settings, the database, the clock and the poster, shared by all threads.

    It reads `environ` and never the process's own, so several can live in one process.
    """

    def __init__(
        self, features: Sequence[Feature], environ: Mapping[str, str], *, in_daemon: bool = False
    ) -> None:
        self.features = features
        self.environ = environ
        self.in_daemon = in_daemon
        self.paths = Paths.of(environ)
        self.health = Health()
        self._lock = threading.RLock()
        self._settings: Settings | None = None
        self._db: Database | None = None
        self._clock: Clock | None = None
        self._poster: Poster | None = None
        self._services: dict[object, Any] = {}

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            self._settings = self.load_settings(self.environ)
        return self._settings

    def load_settings(self, environ: Mapping[str, str], *above: Layer) -> Settings:
        """Read and check the settings that `environ` selects, without putting them in force."""
        return load(with_sections(*self.gather(lambda feature: feature.settings)), environ, *above)

    def refresh_settings(self) -> None:
        """Read the settings again, so that a long-lived client acts as a command run now would."""
        settings = self.load_settings(self.environ)
        if self._settings is None or settings.sources != self._settings.sources:
            self.adopt(settings)

    def adopt(self, settings: Settings) -> None:
        """Put other settings in force."""
        with self._lock:
            self._settings = settings
            if self._poster is not None:
                self._poster.close()
                self._poster = None

    @property
    def db(self) -> "Database":
        with self._lock:
            # A daemon stops when its database is replaced. Other processes go on with the new one.
            if self._db is not None and self._db.custody.loss and not self.in_daemon:
                self.close()
                self._db = self._poster = None
            if self._db is None:
                from relay.store.database import Database

                self._db = Database(self.paths.database)
            return self._db

    @property
    def clock(self) -> "Clock":
        with self._lock:
            if self._clock is None:
                from relay.telegram.clock import Clock

                self._clock = Clock(self.db.recall(_CLOCK_OFFSET, 0.0), self._save_offset)
            return self._clock

    @property
    def poster(self) -> "Poster":
        with self._lock:
            if self._poster is None:
                from relay.telegram.poster import Poster

                self._poster = Poster(self.settings, self.clock, self.db)
            return self._poster

    def provide(self, service: object) -> None:
        """Share an object of a higher layer, such as the daemon's exchange, with every task."""
        self._services[type(service)] = service

    def need(self, kind: type[T]) -> T:
        service: T = self._services[kind]
        return service

    def shared(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the one object under `key`, made when it is first wanted."""
        if key not in self._services:
            self._services.setdefault(key, make())
        service: T = self._services[key]
        return service

    def gather(self, field: Callable[[Feature], Lazy[T]]) -> list[T]:
        """Return what the features have in one field, in their order."""
        return [deferred.evaluate(part) for each in self.features if (part := field(each))]

    def alert(
        self,
        title: str,
        body: str = "",
        *,
        source: str,
        once: str | None = None,
        severity: Severity = "alert",
    ) -> None:
        """Log an alert and push it to the owner. A repeat under the same `once` does nothing.

        Any text will do: it is cut to fit, and secrets are masked. Trouble with Telegram never
        raises. Inside a transaction the alert is part of it, and the daemon does the pushing.
        """
        for raise_alert in self.gather(lambda feature: feature.alert):
            raise_alert(self, title, body, source=source, once=once, severity=severity)

    def now(self) -> float:
        """Return Telegram's time, in seconds since the epoch."""
        return self.clock.now()

    def recall_clock(self) -> None:
        """During a long wait, catch up with what the daemon has learned about the time."""
        if not self.in_daemon:
            self.clock.offset = self.db.recall(_CLOCK_OFFSET, 0.0)

    @property
    def language(self) -> str:
        """The language of relay's own words in the chat and on the page: `ko` or `en`."""
        return self.settings.language or str(self.db.recall(_LANGUAGE, [language.ENGLISH])[0])

    @property
    def language_for_peers(self) -> str | None:
        """What a peer has told is not passed on, or an old language could come round again."""
        known, is_heard = self.db.recall(_LANGUAGE, [None, False])
        return self.settings.language or (known if is_heard else None)

    def learn_language(self, tag: str, *, is_heard: bool) -> None:
        """Note the language of the owner's Telegram, as heard here or as a peer tells it."""
        new, old = [language.nearest(tag), is_heard], self.db.recall(_LANGUAGE, [None, False])
        if new[0] != old[0] or (is_heard and not old[1]):
            self.db.remember(_LANGUAGE, new)

    def catalogue(self) -> Mapping[str, str]:
        """Return relay's own words in the owner's language, by their English."""
        return language.catalogue(self.language)

    def tr(self, english: str, /, **values: object) -> str:
        """Return relay's own words for the chat in the owner's language, with `{name}`s filled."""
        return language.translate(self.catalogue(), english, **values)

    def redact(self, text: str) -> str:
        """Mask relay's own secrets and well-known credentials, in text that relay quotes.

        Call it before the text is cut or stored. With broken settings it knows only bot tokens.
        """
        try:
            return self.settings.redact(text)
        except RelayError:
            return mask_tokens(text)

    def mask_own_secrets(self, text: str) -> str:
        """Mask only relay's own secrets.

        The poster does so to all that it sends, even to a secret that is cut at a `…`. So only a
        text that is about to be split, rendered or uploaded needs this call.
        """
        return self.settings.mask_own_secrets(text)

    def daemon_is_running(self) -> bool:
        return self.in_daemon or is_held(self.paths.daemon_lock)

    def close(self) -> None:
        if self._poster is not None:
            self._poster.close()
        if self._db is not None:
            self._db.close()

    def _save_offset(self, offset: float) -> None:
        self.db.remember(_CLOCK_OFFSET, offset)
