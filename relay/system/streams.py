"""Reading an HTTP body that could be of any size."""

from aiohttp import StreamReader


async def read_at_most(stream: StreamReader, limit: int) -> bytes | None:
    """Return the whole body, or None as soon as it proves longer than `limit`."""
    body = bytearray()
    while not stream.at_eof():
        body += await stream.readany()
        if len(body) > limit:
            return None
    return bytes(body)
