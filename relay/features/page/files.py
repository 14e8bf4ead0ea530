"""Downloading a message's file, from this device or from the one that has it."""

import base64
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from relay.errors import RelayError
from relay.faces.web.bodies import Rejected
from relay.features.messages.api import get_message, paths_of
from relay.operations.context import Context, Face
from relay.operations.dispatch import serve
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps
from relay.runtime import Runtime

# In Base64, this still fits in the answer to a remote call.
PART_BYTES = 1_400_000


class PartRequest(Request):
    id: str
    name: str
    start: int = Field(0, ge=0, lt=1 << 40)


class Part(Result):
    """`data` is in Base64, and `size` is that of the whole file."""

    data: str
    size: int


def _afar(context: Context, request: PartRequest, ask: Callable[..., Steps[Any]]) -> Steps[Any]:
    _admit(context, Face.PAGE)
    return (yield from ask(part, request))


@operation("page.file", read_only=True, remote=True, page=True, afar=_afar)
def part(context: Context, request: PartRequest) -> Part:
    """Read a part of a message's file. Only a page may ask, here or on another device."""
    _admit(context, Face.PAGE, Face.PEER)
    rt = context.rt
    message = get_message(rt, request.id)
    for path in paths_of(rt, message) if message else ():
        if path.name == request.name and path.is_file():
            with path.open("rb") as file:
                file.seek(request.start)
                data = base64.b64encode(file.read(PART_BYTES)).decode()
            return Part(data=data, size=path.stat().st_size)
    raise Rejected(404, f"{rt.settings.here} does not have that file.")


def _admit(context: Context, *faces: Face) -> None:
    if context.face not in faces:
        raise RelayError("only the page downloads a file. `relay show` gives a file's path.")


async def download(rt: Runtime, request: web.Request) -> web.StreamResponse:
    """Offer a file so that no browser shows it, whatever it holds."""
    name = request.match_info["name"]

    async def read(start: int) -> tuple[bytes, int]:
        wanted = {"id": request.match_info["message"], "name": name, "start": start}
        found = await serve(part, Context(rt, face=Face.PAGE), wanted, on=request.query.get("on"))
        return base64.b64decode(found.data), found.size

    (data, size), sent = await read(0), 0
    response = web.StreamResponse(
        headers={
            "Content-Type": "application/octet-stream",
            "Content-Length": str(size),
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
    )
    # If it ends short of its length, the closed connection tells the browser that it failed.
    response.force_close()
    await response.prepare(request)
    try:
        while data:
            await response.write(data)
            sent += len(data)
            data = (await read(sent))[0] if sent < size else b""
    except (RelayError, ConnectionError):
        pass
    return response
