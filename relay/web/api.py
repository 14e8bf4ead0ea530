"""The routes that producers and scripts call."""

from functools import partial

from aiohttp import web

from relay.errors import RelayError
from relay.notifications import publishing
from relay.notifications.mail.ingest import ingest
from relay.notifications.model import Draft
from relay.notifications.routing import Logged
from relay.operations import notify
from relay.operations.base import Context
from relay.runtime import Runtime
from relay.store.committer import Committer
from relay.web import openapi
from relay.web.bodies import read_object, read_query, reply
from relay.web.routing import Routes
from relay.web.workers import Workers


def routes(rt: Runtime) -> Routes:
    """Return the routes. Each kind of slow work has its own threads, so none holds up another."""
    committer = Committer(rt.db, partial(_record, rt))
    pushers, classifiers, readers = Workers(32), Workers(16), Workers(2)

    async def healthz(_: web.BaseRequest) -> web.Response:
        return reply({"ok": True})

    async def describe(_: web.BaseRequest) -> web.Response:
        return reply(await readers.run(openapi.document))

    async def create(request: web.BaseRequest) -> web.Response:
        draft = notify.notification_create.parse(await read_object(request))
        logged = await committer.commit((draft, _idempotency_key(request)))
        if logged.needs_pushing:
            return reply(await pushers.run(lambda: publishing.push(rt, logged)))
        return reply(publishing.push(rt, logged))

    async def recent(request: web.BaseRequest) -> web.Response:
        asked = notify.notification_recent.parse(read_query(request))
        return reply(await readers.run(lambda: notify.notification_recent(Context(rt), asked)))

    async def ingest_mail(request: web.BaseRequest) -> web.Response:
        mail = notify.mail_ingest.parse(await read_object(request))
        key = _idempotency_key(request)
        topics = partial(notify.topics_for_mail, Context(rt))
        return reply(await classifiers.run(lambda: ingest(rt, mail, topics, key)))

    return {
        ("GET", "/healthz"): healthz,
        ("GET", "/openapi.json"): describe,
        ("POST", "/api/notifications/create"): create,
        ("GET", "/api/notifications/recent"): recent,
        ("POST", "/api/mail/ingest"): ingest_mail,
    }


def _record(rt: Runtime, asked: list[tuple[Draft, str | None]]) -> list[Logged]:
    plain = iter(publishing.record(rt, [draft for draft, key in asked if key is None]))
    return [
        next(plain) if key is None else publishing.record_once(rt, draft, key)
        for draft, key in asked
    ]


def _idempotency_key(request: web.BaseRequest) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    if len(key) > openapi.LONGEST_KEY:
        raise RelayError(
            f"Idempotency-Key: it is over {openapi.LONGEST_KEY} characters. Send a UUID.",
            field="Idempotency-Key",
        )
    return ascii(key)  # A header may hold bytes that are not text.
