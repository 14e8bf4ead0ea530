"""Trying what relay assumes of topics in a private chat, on the bots that it may listen to."""

from collections.abc import Iterator

from relay.errors import RelayError
from relay.features.setup.doctor.mailboxes import look
from relay.features.setup.doctor.phone import judge
from relay.features.setup.doctor.trial import CAPTION, Trial
from relay.features.setup.queries import query
from relay.runtime import Runtime
from relay.settings.routing import CHAT_BOT, Route, owner_route
from relay.system.findings import Finding, fail, ok, skip
from relay.telegram.failures import Refused
from relay.telegram.post import Post

HOW_TO_SWITCH_ON = (
    "For a topic for each agent, open @BotFather's Mini App and switch on Threads Settings, under "
    "the bot's Bot Settings."
)
_SWITCH_OFF = "Switch this bot's topics off in @BotFather. Everything else works without them."


def try_topics(rt: Runtime, trial: Trial) -> Iterator[Finding]:
    for bot in [rt.settings.require_device(), *[CHAT_BOT] * bool(rt.settings.chat_token)]:
        name = "topics" if bot != CHAT_BOT else "topics of the chat bot"
        try:
            way = owner_route(rt.settings, bot)
            if query(rt, way.bot, "getMe").get("has_topics_enabled"):
                yield from _try(rt, trial, way, name)
            else:
                yield skip(name, f"off. {HOW_TO_SWITCH_ON}")
        except RelayError as error:
            yield fail(name, error, _SWITCH_OFF)


def _try(rt: Runtime, trial: Trial, way: Route, name: str) -> Iterator[Finding]:
    pin = look(rt, way.bot.device)
    made = trial.call(way, "createForumTopic", name="relay doctor")
    if not (isinstance(made, dict) and (topic := made.get("message_thread_id"))):
        raise RelayError("Telegram's answer did not name the topic.")
    fields = Post(CAPTION, silent=True).request()[1] | {"message_thread_id": topic}
    try:
        posted = trial.call(way, "sendMessage", **fields)
        yield judge(
            name,
            isinstance(posted, dict) and posted.get("message_thread_id") == topic,
            "a topic was made, and a post landed in it",
            "Results may show outside their topics.",
        )
        if way.bot.device != CHAT_BOT:
            yield _judge_pin(was=pin.id, now=look(rt, way.bot.device).id, is_mailbox=pin.is_mailbox)
    finally:
        trial.call(way, "deleteForumTopic", message_thread_id=topic)
    try:
        trial.post(way, "sendMessage", fields)
        is_noticed = False
    except Refused as refusal:
        is_noticed = refusal.is_topic_gone
    yield judge(
        f"deleted {name}",
        is_noticed,
        "a post to a deleted topic was refused for that",
        "A topic that you delete may not be made again.",
    )


def _judge_pin(*, was: int | None, now: int | None, is_mailbox: bool) -> Finding:
    name = "pin with topics"
    if now != was:
        return fail(name, "a new topic changed the pin, which hides the mailbox.", _SWITCH_OFF)
    return ok(name, "getChat still shows the mailbox" if is_mailbox else "a topic pins nothing")
