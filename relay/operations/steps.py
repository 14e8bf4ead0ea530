"""Work that can pause without holding a thread.

An operation that waits is a generator, and yields a pause where it would block. `block` runs such
steps in the caller's own thread. `attend` runs each step in the runner, and spends the pauses on
the event loop, so hundreds of waiting callers take no thread from those who have work to do.
"""

import time
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

from relay.runtime import Runtime

if TYPE_CHECKING:
    from relay.store.changes import Signal
    from relay.system.runner import Share

R = TypeVar("R")


class Pause(Protocol):
    """What steps yield. `block` and `attend` both return the value of the `yield`."""

    def block(self) -> Any: ...

    async def attend(self) -> Any: ...


Steps = Generator[Pause, Any, R]


@dataclass(frozen=True)
class Sleep:
    """Pause for `seconds`, or until `signal` is set."""

    seconds: float
    signal: "Signal | None" = None

    def block(self) -> None:
        (self.signal.block if self.signal else time.sleep)(max(self.seconds, 0))

    async def attend(self) -> None:
        import asyncio

        await (self.signal.wait if self.signal else asyncio.sleep)(max(self.seconds, 0))


@dataclass(frozen=True)
class Blocking:
    """Do slow work, from steps that otherwise run on the event loop."""

    block: Callable[[], Any]

    async def attend(self) -> Any:
        from relay.system import runner

        return await runner.WRITES.run(self.block)


@dataclass(frozen=True)
class Commit:
    """Store an item by `write`, in one transaction with whatever others bring for it meanwhile."""

    rt: Runtime
    write: Callable[[Runtime, list[Any]], list[Any]]
    item: Any

    def block(self) -> Any:
        with self.rt.db.transaction():
            return self.write(self.rt, [self.item])[0]

    async def attend(self) -> Any:
        from relay.store.committer import Committer

        rt, write = self.rt, self.write
        return await rt.shared(write, lambda: Committer(rt.db, partial(write, rt))).commit(
            self.item
        )


@dataclass(frozen=True)
class _Done:
    result: Any


def block(steps: Steps[R]) -> R:
    """Run steps to their end in this thread."""
    try:
        reached = _resume(steps)
        while not isinstance(reached, _Done):
            try:
                value = reached.block()
            except BaseException as error:  # Ctrl-C too: the steps may have something to undo.
                reached = _resume(steps, error=error)
            else:
                reached = _resume(steps, value)
        return cast(R, reached.result)
    finally:
        steps.close()


async def attend(
    steps: Steps[R],
    share: "Share | None",
    wait: Callable[[Pause], Awaitable[Any]] = lambda pause: pause.attend(),
) -> R:
    """Run steps in a share of the runner, or on the loop if they never block.

    Cancelling this lets the step in hand finish, and then closes the steps.
    """
    import asyncio

    resume = partial(_resume, steps)
    while True:
        if share is None:
            reached = resume()
        else:
            step = share.pool.submit(resume)
            try:
                reached = await asyncio.wrap_future(step)
            except asyncio.CancelledError:
                step.add_done_callback(lambda _: steps.close())
                raise
        if isinstance(reached, _Done):
            return cast(R, reached.result)
        try:
            resume = partial(_resume, steps, await wait(reached))
        except asyncio.CancelledError:
            share.pool.submit(steps.close) if share else steps.close()
            raise
        except Exception as error:
            resume = partial(_resume, steps, error=error)


def _resume(
    steps: Steps[Any], value: object = None, error: BaseException | None = None
) -> Pause | _Done:
    try:
        return steps.send(value) if error is None else steps.throw(error)
    except StopIteration as end:
        return _Done(end.value)
