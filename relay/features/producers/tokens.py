"""The token, in whichever way a producer is able to give it."""

import base64
import hmac
from collections.abc import Iterator
from contextlib import suppress

from aiohttp import web

from relay.faces.web.access import Access

SIGNATURE = "X-Hub-Signature-256"


def has_token(request: web.Request, access: Access) -> bool:
    return any(access.may_produce(token) for token in _tokens(request))


def is_signed(request: web.Request, body: bytes, access: Access) -> bool:
    """Whether GitHub has signed the body with the token, which it calls the secret."""
    wanted = "sha256=" + hmac.digest(access.token.encode(), body, "sha256").hex()
    given = request.headers.get(SIGNATURE, "")
    return given.isascii() and hmac.compare_digest(given, wanted)


def _tokens(request: web.Request) -> Iterator[str]:
    yield from _in_header(request.headers.get("Authorization", ""))
    yield request.match_info.get("token", "")
    yield request.query.get("token", "")
    yield request.headers.get("X-Gitlab-Token", "")
    yield from _in_header(_decoded(request.query.get("auth", "")))


def _in_header(authorization: str) -> Iterator[str]:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip()
    elif scheme.lower() == "basic":
        user, _, password = _decoded(value).partition(":")
        yield password or user


def _decoded(text: str) -> str:
    """Read Base64 in either alphabet, with or without its padding."""
    with suppress(ValueError):
        return base64.urlsafe_b64decode(f"{text}==").decode()
    return ""
