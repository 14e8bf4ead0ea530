"""The producers' routes. Each answers once the post is on disk, and the daemon pushes it then."""

import json
from functools import partial

from aiohttp import web

from relay.errors import RelayError
from relay.faces.web.access import Access
from relay.faces.web.bodies import Rejected, read_end, read_limited, reply
from relay.faces.web.routing import Gate, HttpRoute
from relay.features.checks.api import LEAD, Outcome, Ping, UnknownCheck, deliver_ping
from relay.features.notifications.api import LARGEST_BODY, record_notifications
from relay.features.producers import intake, ntfy, payloads, tokens, webhooks
from relay.operations.steps import Commit
from relay.protocol.output import quoted_ends
from relay.protocol.text import composed
from relay.runtime import Runtime
from relay.system import runner

_NO_TOKEN = (
    "send the token that `relay web --token` prints: as Bearer, as Basic's password, or as ?token=."
)
# These are relay's own addresses, where a wrong method must not pass for a post.
_TOPIC = f"/{{topic:(?!(?:api|healthz|page|parcel|ping|sign-in)(?:/|$)){ntfy.TOPIC}}}"
_POSTS = ("POST", "PUT")
_PING = "/ping/{token}/{name}"
_WEBHOOK = "/api/webhook/{source}{slash:/?}"
_OWN_PARAMETERS = ("token", "auth", "topic")
_OUTCOMES: dict[str, Outcome] = {"0": "success", "start": "start", "log": "log"}


def routes(rt: Runtime, access: Access) -> list[HttpRoute]:
    refuse = partial(_refusal, Rejected(401, _NO_TOKEN, field="Authorization"))
    gate = Gate(tokens.has_token, refuse, posts_by_get=True)
    # A signature can be checked only once the body has been read.
    or_signed = Gate(lambda r, a: tokens.SIGNATURE in r.headers or tokens.has_token(r, a), refuse)
    publish, ping, webhook = (partial(each, rt, access) for each in (_publish, _ping, _webhook))
    return [
        *(HttpRoute(method, path, publish, gate) for method in _POSTS for path in ("/", _TOPIC)),
        HttpRoute("GET", _TOPIC + "/{verb:publish|send|trigger}", publish, gate),
        HttpRoute("GET", _TOPIC, _no_such_page),
        *(
            HttpRoute("*", path + "{slash:/?}", ping, gate)
            for path in (_PING, _PING + "/{outcome:start|fail|log|[0-9]{1,3}}")
        ),
        *(HttpRoute(method, _WEBHOOK, webhook, or_signed) for method in _POSTS),
        HttpRoute("GET", _WEBHOOK, webhook, gate),
    ]


async def _publish(rt: Runtime, access: Access, request: web.Request) -> web.Response:
    try:
        body = _masked(await read_limited(request), access)
        options = ntfy.options_in(request.headers, request.query)
        if topic := request.match_info.get("topic"):
            draft = ntfy.from_text(topic, options, body)
        else:
            draft = ntfy.from_json(payloads.parse(body, ""), options)
    except RelayError as error:
        return _refusal(error, request)
    logged = await Commit(rt, record_notifications, draft).attend()
    return reply(ntfy.Published.of(draft, logged.id, rt.now()))


async def _no_such_page(_: web.Request) -> web.Response:
    raise web.HTTPNotFound


async def _ping(rt: Runtime, access: Access, request: web.Request) -> web.Response:
    at, log = rt.now(), await read_end(request, LARGEST_BODY)
    said = _masked(log, access).decode(errors="replace")
    word = request.match_info.get("outcome", "0")
    code = f"Exit {word}." if word.isdigit() and int(word) else ""
    ping = Ping(
        name=composed(request.match_info["name"]),
        at=at,
        outcome=_OUTCOMES.get(word.lstrip("0") or "0", "failure"),
        detail=(code + quoted_ends({"output": rt.redact(said)}, after=LEAD + code)).strip(),
        by_http=True,
    )
    try:
        await runner.WRITES.run(deliver_ping, rt, ping)
    except UnknownCheck as error:
        raise Rejected(404, str(error), field="name") from None
    return web.Response(text="OK")


async def _webhook(rt: Runtime, access: Access, request: web.Request) -> web.Response:
    body = await read_limited(request)
    if not (tokens.has_token(request, access) or tokens.is_signed(request, body, access)):
        raise Rejected(401, "the webhook's secret is not this token.", field=tokens.SIGNATURE)
    if request.method not in _POSTS:
        body = _query_as_body(request)

    def read() -> intake.Webhook:
        payload = payloads.parse(_masked(body, access), request.headers.get("Content-Type", ""))
        events = webhooks.events_in(payload, request.headers.get("X-GitHub-Event"))
        source, topic = request.match_info["source"], request.query.get("topic")
        return intake.Webhook(source, topic, payload, events)

    ids = await Commit(rt, intake.record, await runner.READS.run(read)).attend()
    return reply({"ok": True, "notification_ids": ids})


def _query_as_body(request: web.Request) -> bytes:
    """Uptime Kuma can send a GET, with its objects as JSON in the parameters."""
    fields = {name: value for name, value in request.query.items() if name not in _OWN_PARAMETERS}
    if not fields:  # Somebody has only opened the address.
        raise Rejected(405, "POST a body here, or say what happened in ?message=.", field="request")
    return json.dumps(payloads.form_fields(fields)).encode()


def _masked(body: bytes, access: Access) -> bytes:
    """A producer may quote its own address, as GitHub's first event does."""
    for token in (access.token, access.orders_token):
        body = body.replace(token.encode(), b"<secret>") if len(token) >= 6 else body
    return body


def _refusal(error: RelayError, _: web.Request) -> web.Response:
    """Return an error with ntfy's keys as well as relay's."""
    status = error.status if isinstance(error, Rejected) else 400
    fields = {"ok": False, "error": str(error), "field": error.field}
    return reply(fields | {"code": status * 100 + 1, "http": status}, status)
