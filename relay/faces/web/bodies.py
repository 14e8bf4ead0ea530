"""Reading requests and writing replies, the same way on every route."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from aiohttp import HttpVersion11, hdrs, web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel
from pydantic_core import from_json

from relay.errors import RelayError
from relay.system.streams import read_at_most

LARGEST_REQUEST = 1 << 20
BODY_SECONDS = 30
# Anyone may begin a large parcel and never end it, so only a few are read at once.
LARGE_AT_ONCE = 4
LARGE_BODIES = web.AppKey("large bodies", asyncio.Semaphore)


class Rejected(RelayError):
    """A request that gets some other status than 400."""

    def __init__(self, status: int, message: str, *, field: str | None = None) -> None:
        super().__init__(message, field=field)
        self.status = status


async def read_body(request: web.Request, limit: int) -> bytes | None:
    """Return the body, or None if it is longer than `limit`."""
    if (request.content_length or 0) > limit:
        return None
    await _ask_for_body(request)
    try:
        if request.content.is_eof():  # It is all here, so spare the cost of a timer.
            return await read_at_most(request.content, limit)
        async with asyncio.timeout(BODY_SECONDS):
            if (request.content_length or limit) <= LARGEST_REQUEST:
                return await read_at_most(request.content, limit)
            async with request.app[LARGE_BODIES]:
                return await read_at_most(request.content, limit)
    except TimeoutError:
        message = f"the request did not arrive within {BODY_SECONDS} s. Send it again."
        raise Rejected(408, message, field="request") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise RelayError("the request could not be read to its end.", field="request") from None


async def read_end(request: web.Request, size: int) -> bytes:
    """Return the last `size` bytes of a body of any length, or of as much of it as arrives."""
    end = bytearray()
    with suppress(TimeoutError, web.RequestPayloadError, HttpProcessingError, ConnectionError):
        await _ask_for_body(request)
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.content.iter_any():
                end += chunk
                del end[:-size]
    return bytes(end)


async def _ask_for_body(request: web.Request) -> None:
    expects = request.headers.get(hdrs.EXPECT, "")
    if expects.lower() == "100-continue" and request.version >= HttpVersion11:
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def read_fields(request: web.Request) -> dict[str, Any]:
    """Return a POST's JSON object, or any other request's query."""
    return await read_object(request) if request.method == "POST" else read_query(request)


async def read_limited(request: web.Request) -> bytes:
    if (data := await read_body(request, LARGEST_REQUEST)) is None:
        raise Rejected(413, "the request is over 1 MiB. Send less.", field="request")
    return data


async def read_object(request: web.Request) -> dict[str, Any]:
    """Return the JSON object in the body, whatever the Content-Type says."""
    data = await read_limited(request)
    try:
        fields = _decode(data)
    except UnicodeDecodeError:
        cause = "is not UTF-8; if it is CP949, pass it through iconv -f CP949 -t UTF-8"
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg} at line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        cause = "is nested too deeply, or has a number that is too long"
    else:
        if isinstance(fields, dict):
            return fields
        cause = 'must be a JSON object, such as {"title": "…"}'
    raise RelayError(f"the request {cause}.", field="request")


def read_query(request: web.Request) -> dict[str, str]:
    for name in request.query:
        if len(request.query.getall(name)) > 1:
            raise RelayError(f"{name}: give it once.", field=name)
    return dict(request.query)


def reply(result: BaseModel | dict[str, Any], status: int = 200) -> web.Response:
    if isinstance(result, BaseModel):
        body = result.__pydantic_serializer__.to_json(result)
    else:
        body = json.dumps(result).encode()
    return web.Response(body=body, status=status, headers=_JSON)


def failure(status: int, message: str, field: str | None = None) -> web.Response:
    """Return the one shape that every error has."""
    return reply({"ok": False, "error": message, "field": field}, status)


_JSON = {
    "Content-Type": "application/json; charset=utf-8",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def _decode(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:  # The slower parser also reads a BOM and UTF-16, and says what is wrong.
        return json.loads(data)
