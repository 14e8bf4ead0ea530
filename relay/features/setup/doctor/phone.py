"""The checks of the phone: the chat bot, and what a post can hold."""

import base64
from collections.abc import Iterator

from relay.errors import RelayError
from relay.features.setup.doctor.trial import CAPTION, Trial
from relay.features.setup.queries import query
from relay.protocol.text import units
from relay.runtime import Runtime
from relay.settings.plugin import plugin_uses_bot
from relay.settings.routing import CHAT_BOT, owner_route, usable_bots
from relay.sync import peers
from relay.system.findings import Finding, fail, ok, warn
from relay.telegram.post import MOST_ENTITIES, Entity, Post, Upload

REACTIONS = "👀👎👍"
_NEW_BOT = "Give RELAY_CHAT_TOKEN a bot of its own, from @BotFather."
_PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAAAkCAAAAAAcZ2NOAAAAGUlEQVR4nO3B"
    "MQEAAADCoPVP7W8GoAAAeAMJJAABq0HRRgAAAABJRU5ErkJggg=="
)


def check_chat_bot(rt: Runtime) -> Iterator[Finding]:
    name, settings = "chat bot", rt.settings
    if settings.chat_token is None:
        return
    try:
        way = owner_route(settings, CHAT_BOT)
        username = query(rt, way.bot, "getMe").get("username")
        query(rt, way, "getChat")
        webhook = query(rt, way.bot, "getWebhookInfo").get("url")
    except RelayError as error:
        yield fail(name, error)
        return
    presences = {each.name: peers.load(rt.db, each.name).presence for each in settings.table}
    if any(bot.id == way.bot.id for bot in usable_bots(settings).values()):
        yield fail(name, f"@{username} is also a device's bot.", _NEW_BOT)
    elif webhook or plugin_uses_bot(settings, rt.environ, way.bot):
        yield fail(name, f"another program takes the updates of @{username}.", _NEW_BOT)
    elif others := [peer for peer, seen in presences.items() if seen and seen.chat_bot]:
        text = f"RELAY_CHAT_TOKEN is set on {others[0]} too, and a bot can have only one poller."
        yield warn(name, text, "Keep it on the one device that is awake most.")
    else:
        yield ok(name, f"@{username} is relay's alone, and can write to you")


def try_posts(rt: Runtime, trial: Trial) -> Iterator[Finding]:
    """Try what questions and results put in a post. The button is a link, so needs no listener."""
    text, step = f"🍎 {CAPTION}", "buttons"
    marked = {"type": "pre", "offset": units("🍎 "), "length": units(CAPTION)}
    method, fields = Post(text, [marked], silent=True).request()
    link = {"inline_keyboard": [[{"text": "A test", "url": "https://telegram.org"}]]}
    try:
        way = owner_route(rt.settings)
        posted = trial.post(way, method, fields | {"reply_markup": link})
        number = posted["message_id"]
        edited = trial.call(way, "editMessageText", message_id=number, text=CAPTION)
        yield judge(
            step,
            "reply_markup" in posted and "reply_markup" not in edited,
            "a post had a button, and an edit took it away",
            "A closed question may keep its buttons, which then do nothing.",
        )
        yield judge(
            "entities",
            marked in posted.get("entities", []),
            "a code block after an emoji stayed in its place",
            "Code blocks and links may be marked in the wrong place.",
        )

        step = "long formatting"
        marks: list[Entity] = [{"type": "expandable_blockquote", "offset": 0, "length": 299}]
        marks += [{"type": "bold", "offset": 3 * n, "length": 1} for n in range(MOST_ENTITIES - 1)]
        edit = Post(" ".join(["ab"] * MOST_ENTITIES), marks).as_edit()
        kept = trial.call(way, "editMessageText", message_id=number, **edit).get("entities", [])
        yield judge(
            step,
            all(mark in kept for mark in marks),
            f"a post kept a fold and {MOST_ENTITIES} entities",
            "Long results may lose some formatting, and /help may not fold.",
        )

        step = "reactions"
        for emoji in REACTIONS:
            chosen = [{"type": "emoji", "emoji": emoji}]
            trial.call(way, "setMessageReaction", message_id=number, reaction=chosen)
        yield ok(step, f"{' '.join(REACTIONS)} were accepted")

        step = "photo"
        picture = Upload("relay-doctor.png", _PICTURE)
        reply = Post(CAPTION, file=picture, photo=True, reply_to=number, silent=True)
        photo = trial.post(way, *reply.request())
        yield judge(
            step,
            "photo" in photo and "reply_to_message" in photo,
            "a picture was posted as a reply",
            "Pictures and results may show without what they answer.",
        )
    except RelayError as error:
        yield fail(step, error, "Lines and messages do not need this.")


def judge(name: str, holds: bool, claim: str, effect: str) -> Finding:
    return ok(name, claim) if holds else warn(name, f"Telegram did not show that {claim}.", effect)
