"""The process that runs an MCP server's calls when the daemon does not.

Its standard input is a socket, on which the server passes a connection for each call. It exits
when that socket is closed and the calls have ended.
"""

import asyncio
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from functools import partial

from relay.app import FEATURES
from relay.daemon.call import LauncherCall
from relay.daemon.callers import run_call, unless_it_leaves
from relay.faces.cli import root
from relay.operations.steps import attend
from relay.protocol.ids import new_id
from relay.runtime import Runtime
from relay.system import runner


async def _serve(rt: Runtime, control: socket.socket) -> None:
    commands, variables = root.build(rt.features), {**rt.environ, "PWD": "/"}
    with suppress(FileNotFoundError):  # The folder was removed under the agent.
        variables["PWD"] = os.getcwd()

    async def answer(connection: socket.socket) -> None:
        call = LauncherCall(new_id(), time.time(), "000", sys.argv[1:], variables)
        with connection, suppress(OSError):
            steps = run_call(rt, commands, call, connection, os.getpid())
            await attend(steps, runner.WRITES, partial(unless_it_leaves, connection))

    async with asyncio.TaskGroup() as calls:
        while connection := await runner.run(_next_connection, control):
            calls.create_task(answer(connection))


def _next_connection(control: socket.socket) -> socket.socket | None:
    with suppress(OSError):
        for descriptor in socket.recv_fds(control, 1, 1)[1]:
            os.set_inheritable(descriptor, False)
            control.sendall(b".")
            return socket.socket(fileno=descriptor)
    return None


def main() -> None:
    # An interrupt would otherwise wait for the thread that reads standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    rt = Runtime(FEATURES, dict(os.environ))
    asyncio.run(_serve(rt, socket.socket(fileno=0)))
    runner.WRITES.pool.shutdown()  # A cancelled call may still be closing its question.
    rt.close()
    os._exit(0)


if __name__ == "__main__":
    main()
