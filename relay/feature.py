"""What a feature can add to relay. Nothing of it is imported before it is needed."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeVar

if TYPE_CHECKING:
    from relay.faces.chat.part import ChatPart
    from relay.faces.mcp.channel import Channel
    from relay.faces.web.access import Access
    from relay.faces.web.routing import HttpRoute
    from relay.features.inbox.api import Contract, Mode
    from relay.features.jobs.api import Job
    from relay.operations.context import Caller, Context
    from relay.runtime import RaiseAlert, Runtime
    from relay.settings.fields import Sections
    from relay.settings.model import Settings
    from relay.sync.envelopes import Handler
    from relay.tasks import Task

T = TypeVar("T")
# A lambda over the deferred imports of the feature's `__init__`. `Runtime.gather` evaluates it.
Lazy: TypeAlias = Callable[[], T] | None


@dataclass(frozen=True, eq=False, repr=False)
class Feature:
    package: str
    settings: Lazy[type[Sections]] = None
    # The modules that declare its operations.
    operations: Lazy[Sequence[ModuleType]] = None

    # Its part of each face. Commands are `module:name`, by their section of `relay --help`.
    commands: Mapping[str, Sequence[str]] = field(default_factory=dict)
    chat: Lazy[ChatPart | Sequence[ChatPart]] = None
    routes: Lazy[Callable[[Runtime, Access], Iterable[HttpRoute]]] = None
    channel: Lazy[Channel] = None
    # Its lines of `relay status`, by their labels.
    status: Lazy[Callable[[Runtime], dict[str, str]]] = None
    # A change to one of these tables makes the page load its view again.
    page_tables: Sequence[str] = ()

    # Its part of the daemon. The late tasks start once aiogram is imported, which is slow.
    envelopes: Lazy[Mapping[str, Handler]] = None
    tasks: Lazy[Sequence[Task]] = None
    late_tasks: Lazy[Sequence[Task]] = None
    # Called at the start, and whenever the settings' files have changed.
    on_settings: Lazy[Callable[[Runtime], None]] = None
    # Awaited, for a few seconds at most, once the daemon has stopped taking calls.
    before_stop: Lazy[Callable[[Runtime], Awaitable[None]]] = None

    jobs: Lazy[Callable[[Settings], Iterable[Job]]] = None
    # Steps of the daily job, which remove what has grown old.
    prune: Lazy[Sequence[Callable[[Runtime], None]]] = None
    # Called on a restored database, before it replaces the one in use.
    after_restore: Lazy[Callable[[Runtime], None]] = None
    # Makes its contract for one pass over the inboxes. The flag is true in the daemon's watcher.
    inbox_contract: Lazy[Callable[[Runtime, bool], Contract]] = None
    after_inbox_pass: Lazy[Callable[[Runtime, Mode], None]] = None

    # The rest answer a lower layer, which cannot import the one feature that knows.
    # The running agent inside which the process with these variables and this id runs.
    caller: Lazy[Callable[[Runtime, Mapping[str, str], int | None], Caller | None]] = None
    # A device's known agents, and whether each is running or would be started.
    presence: Lazy[Callable[[Runtime, str], Mapping[str, bool]]] = None
    # Asks the owner a question about a subject, and raises RelayError unless they say yes.
    consent: Lazy[Callable[[Context, str, str], None]] = None
    alert: Lazy[RaiseAlert] = None
