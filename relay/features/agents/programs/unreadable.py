"""Remembering that a program has said something which relay cannot read, for `status` to show."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from pydantic import ValidationError

from relay import __version__
from relay.runtime import Runtime
from relay.system import runner
from relay.system.logs import log


@contextmanager
def reading(rt: Runtime, engine: str, kind: str) -> Iterator[None]:
    """Pass over one message that does not fit. It is reported until another of its kind does."""
    try:
        yield
    except ValidationError as error:
        note(rt, engine, kind, error)
    else:
        note(rt, engine, kind, None)


@asynccontextmanager
async def reading_on_loop(rt: Runtime, engine: str, kind: str) -> AsyncIterator[None]:
    try:
        yield
    except ValidationError as error:
        await runner.run(note, rt, engine, kind, error)
    else:
        await runner.run(note, rt, engine, kind, None)


def problems(rt: Runtime, engine: str) -> list[str]:
    return [
        f"relay cannot read its {kind} ({field}), so it may miss turns or approvals. Upgrade relay."
        for kind, field in rt.db.recall(_key(engine), {}).items()
    ]


def note(rt: Runtime, engine: str, kind: str, error: ValidationError | None) -> None:
    known, kind = rt.db.recall(_key(engine), {}), kind[:60]
    if error:
        # The payload may hold anything, so only the name of the field is kept.
        known[kind] = ".".join(map(str, error.errors()[0]["loc"]))[:60] or "its JSON"
        log.warning("agent.unreadable", engine=engine, kind=kind, field=known[kind])
    if error or known.pop(kind, None):
        rt.db.remember(_key(engine), known)


def _key(engine: str) -> str:
    return f"agents.unreadable.{engine}.{__version__}"
