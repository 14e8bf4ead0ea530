"""The daemon's HTTP task on a thread of the test's process, and a plain client for it."""

import asyncio
import http.client
import json
import threading
from contextlib import closing, suppress
from typing import NamedTuple

import uvloop

from relay.app import FEATURES
from relay.faces.web.access import Access
from relay.faces.web.server import run
from relay.runtime import Runtime
from relay.sandbox.machine import eventually

TOKEN = "the-token-of-the-tests"
CREATE, INGEST = "/api/notifications/create", "/api/mail/ingest"


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


def ask(machine, path, body=None, token=TOKEN, **headers):
    """GET, or POST a body. An underscore in a header's name is a dash."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    with closing(http.client.HTTPConnection("127.0.0.1", machine.port, timeout=60)) as connection:
        connection.request("GET" if body is None else "POST", path, data, headers)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


class Server:
    def __init__(self, machine):
        self.machine = machine
        machine.set(RELAY_HTTP__TOKEN=TOKEN)

    def ask(self, *arguments, **options):
        return ask(self.machine, *arguments, **options)

    @property
    def health(self):
        return self.rt.health.of("http")

    @property
    def orders_token(self):
        return Access.of(self.rt.settings).orders_token

    @property
    def sign_in_path(self):
        return f"/sign-in?ticket={Access.of(self.rt.settings).ticket()}"

    def start(self):
        """Start, and wait until it listens or has said why it cannot."""
        self.rt = Runtime(FEATURES, self.machine.env, in_daemon=True)
        self._thread = threading.Thread(target=uvloop.run, args=(self._serve(),))
        self._thread.start()
        eventually(lambda: self.health.note or self.health.problem)

    def stop(self):
        if self._thread.is_alive():
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)
            self._thread.join()
            self.rt.close()

    def restart(self):
        self.stop()
        self.start()

    async def _serve(self):
        self._task = asyncio.current_task()
        with suppress(asyncio.CancelledError):
            await run(self.rt)
