"""The checks of tokens, chats and mailboxes. They only read from Telegram."""

import itertools
from collections.abc import Iterator
from urllib.parse import urlsplit

from relay.errors import RelayError
from relay.features.setup import wsl
from relay.features.setup.queries import query
from relay.protocol.times import span
from relay.runtime import Runtime
from relay.settings.plugin import plugin_uses_bot
from relay.settings.routing import bot_of, route, token_variable, usable_bots
from relay.system.findings import Finding, fail, ok, skip, warn
from relay.system.health import Health
from relay.telegram.failures import ChatMoved

CLOCK_SECONDS = 30


def check_token(rt: Runtime, device: str) -> Finding:
    name, settings = f"token {device}", rt.settings
    variable = token_variable(device)
    if not settings.variable(variable) and device != settings.here and usable_bots(settings):
        text = f"{variable} is not set, so nothing can be sent to {device}."
        return warn(name, text, f"Run `relay device add {device}`, or `remove`.")
    try:
        bot = bot_of(device, settings)
        return ok(name, f"@{query(rt, bot, 'getMe').get('username')}, by {bot.source}")
    except RelayError as error:
        return fail(name, error)


def check_sharing(rt: Runtime) -> Iterator[Finding]:
    bots = usable_bots(rt.settings).values()
    pairs = [pair for pair in itertools.combinations(bots, 2) if pair[0].id == pair[1].id]
    for one, other in pairs:
        text = f"{one.source} and {other.source} are the same bot, which has only one mailbox."
        yield fail("own bots", text, "Give each device a bot of its own, from @BotFather.")
    if len(bots) > 1 and not pairs:
        yield ok("own bots", "no two devices share a bot")


def check_chat(rt: Runtime, device: str) -> Finding:
    name = f"chat {device}"
    try:
        way = route(device, rt.settings)
        chat = query(rt, way, "getChat")
    except ChatMoved as move:
        return warn(name, str(move), "relay follows it. Put the new id in the env file.")
    except RelayError as error:
        return fail(name, error)
    return ok(name, f"{chat.get('type')} chat {way.chat_id}, by {way.source}")


def check_listening(rt: Runtime, device: str, health: Health | None) -> Finding:
    name, settings = "listening", rt.settings
    bot = bot_of(device, settings)
    try:
        webhook = query(rt, bot, "getWebhookInfo").get("url")
    except RelayError as error:
        return fail(name, error)
    rival = None
    if webhook:
        # The rest of a webhook's address is often its password.
        rival = f"this bot has a webhook at {urlsplit(str(webhook)).hostname}"
    elif plugin_uses_bot(settings, rt.environ, bot):
        rival = "Claude Code's Telegram plugin is set up for this bot"
    if rival and settings.listen is True:
        text = f"listen is true (from {settings.origin('listen')}), but {rival}."
        if webhook:
            return fail(name, text, "Set listen = false, or remove the webhook.")
        return warn(name, text, 'Each would take the other\'s updates. Set listen = "auto".')
    if rival or settings.listen is False:
        reason = rival or "listen is false"
        return ok(name, f"off, since {reason}. Only chat commands and the push lane need it")
    chat = health and health.parts.get("chat")
    if chat and (chat.problem or chat.note):
        return skip(name, "see the daemon's line") if chat.problem else ok(name, str(chat.note))
    return ok(name, "no webhook and no plugin is in the way")


def check_clock(rt: Runtime) -> Finding:
    offset = rt.clock.offset
    if abs(offset) < CLOCK_SECONDS:
        return ok("clock", f"within {CLOCK_SECONDS} s of Telegram's")
    text = (
        f"this machine's clock is {span(abs(offset))} {'behind' if offset > 0 else 'ahead of'} "
        "Telegram's. relay goes by Telegram's."
    )
    fix = "Run `sudo hwclock -s`." if wsl.is_wsl(rt.environ) else "Switch on network time."
    return warn("clock", text, fix)
