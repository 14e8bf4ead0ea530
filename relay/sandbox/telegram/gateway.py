"""The path of one request: route, token, log, fault, method, answer."""

import re
import threading
import time
from collections.abc import Callable

from relay.sandbox.telegram.calls import Call, CallLog
from relay.sandbox.telegram.faults import FaultPlan
from relay.sandbox.telegram.methods import METHODS, download
from relay.sandbox.telegram.params import Params
from relay.sandbox.telegram.refusals import Refusal, not_found
from relay.sandbox.telegram.wire import Request, Response
from relay.sandbox.telegram.world import Bot, World

DOWNLOAD = "download"

_ROUTE = re.compile(r"(?P<file>/file)?/bot(?P<token>[^/]*)/(?P<rest>.*)")
_TOKEN = re.compile(r"[0-9]+:[\w-]+", re.ASCII)
_SPELLINGS = {method.lower(): method for method in METHODS}


class Gateway:
    """Turns requests into answers, or into the lack of one."""

    def __init__(self, world: World, faults: FaultPlan) -> None:
        self.log = CallLog()
        self._world = world
        self._faults = faults
        self._closed = threading.Event()

    def handle(self, request: Request, hang_up: Callable[[], None]) -> Response | None:
        """The answer to a request, or None if the connection is to close without one."""
        route = _ROUTE.fullmatch(request.path)
        if route is None:
            return _refused(not_found())
        token, rest = route["token"], route["rest"]
        method = DOWNLOAD if route["file"] else _SPELLINGS.get(rest.lower(), rest)
        bot = next((bot for bot in list(self._world.bots.values()) if bot.token == token), None)
        try:
            params = Params({"file_path": rest}) if route["file"] else Params.from_request(request)
            refusal = None if _TOKEN.fullmatch(token) else not_found()
        except Refusal as unreadable:
            params, refusal = Params({}), unreadable

        def act() -> Response:
            return _refused(refusal) if refusal else self._act(method, bot, params)

        call = Call(
            method,
            bot.name if bot else None,
            params.without_bytes(),
            time.monotonic(),
            len(request.body or b""),
        )
        # A test that has seen the call in the log may heal at once, so its fate is drawn first.
        fault, healed = self._faults.draw(call.method, call.bot)
        if fault is None:
            with self._world.lock:
                self.log.add(call)
                response = act()
                call.status = response.status
            return response
        with self._world.lock:
            call.status = fault.answer.status if fault.answer else None
            self.log.add(call)
            if fault.acted:
                act()
        if fault.stalls:
            healed.wait()
        if fault.acts_after is not None:
            hang_up()
            if not self._closed.wait(fault.acts_after):
                with self._world.lock:
                    act()
        return fault.answer

    def close(self) -> None:
        """Let go of every call that is stalled, late or polling."""
        self._closed.set()
        self._faults.heal()
        with self._world.lock:
            for bot in self._world.bots.values():
                bot.updates.terminate_poll()

    def _act(self, method: str, bot: Bot | None, params: Params) -> Response:
        if self._closed.is_set():
            return Response.of_front_proxy(502)
        try:
            if bot is None or bot.revoked:
                raise Refusal(401, "Unauthorized")
            if method == DOWNLOAD:
                data = download(bot, params.text("file_path"))
                return Response(200, data, "application/octet-stream")
            if method not in METHODS:
                raise not_found()
            result = METHODS[method](self._world, bot, params)
        except Refusal as refusal:
            return _refused(refusal)
        return Response.of_json(200, {"ok": True, "result": result})


def _refused(refusal: Refusal) -> Response:
    return Response.of_json(refusal.code, refusal.to_json())
