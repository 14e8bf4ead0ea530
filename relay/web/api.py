"""The routes that producers and scripts call."""

from functools import partial

from aiohttp import web

from relay.errors import RelayError
from relay.notifications import publishing
from relay.notifications.mail.ingest import ingest
from relay.operations import notify
from relay.operations.base import Context
from relay.runtime import Runtime
from relay.store.committer import Committer
from relay.web import openapi
from relay.web.bodies import read_object, read_query, reply
from relay.web.workers import Workers


def routes(rt: Runtime) -> list[web.RouteDef]:
    """Return the routes. Each kind of slow work has its own threads, so none holds up another."""
    committer = Committer(rt.db)
    pushers, classifiers, readers = Workers(32), Workers(16), Workers(2)

    async def healthz(_: web.Request) -> web.Response:
        return reply({"ok": True})

    async def describe(_: web.Request) -> web.Response:
        return reply(await readers.run(openapi.document))

    async def create(request: web.Request) -> web.Response:
        draft = notify.notification_create.parse(await read_object(request))
        key = _idempotency_key(request)
        logged = await committer.commit(lambda: publishing.record(rt, draft, key=key))
        if logged.needs_pushing:
            return reply(await pushers.run(lambda: publishing.push(rt, logged)))
        return reply(publishing.push(rt, logged))

    async def recent(request: web.Request) -> web.Response:
        asked = notify.notification_recent.parse(read_query(request))
        return reply(await readers.run(lambda: notify.notification_recent(Context(rt), asked)))

    async def ingest_mail(request: web.Request) -> web.Response:
        mail = notify.mail_ingest.parse(await read_object(request))
        key = _idempotency_key(request)
        topics = partial(notify.topics_for_mail, Context(rt))
        return reply(await classifiers.run(lambda: ingest(rt, mail, topics, key)))

    return [
        web.get("/healthz", healthz),
        web.get("/openapi.json", describe),
        web.post("/api/notifications/create", create),
        web.get("/api/notifications/recent", recent),
        web.post("/api/mail/ingest", ingest_mail),
    ]


def _idempotency_key(request: web.Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    if len(key) > openapi.LONGEST_KEY:
        raise RelayError(
            f"Idempotency-Key: it is over {openapi.LONGEST_KEY} characters. Send a UUID.",
            field="Idempotency-Key",
        )
    return ascii(key)  # A header may hold bytes that are not text.
