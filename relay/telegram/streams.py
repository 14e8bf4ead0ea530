"""Reading an HTTP body that could be of any size."""

from aiohttp import StreamReader


async def read_at_most(stream: StreamReader, limit: int) -> bytes | None:
    """Return the whole body, or None as soon as it proves longer than `limit`."""
    body = bytearray()
    async for chunk in stream.iter_any():
        body += chunk
        if len(body) > limit:
            return None
    return bytes(body)
