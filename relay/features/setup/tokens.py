"""Finding or asking for each device's token, and proving it with `getMe`."""

from dataclasses import dataclass

from relay.errors import SettingsError
from relay.features.setup.dialogue import Dialogue
from relay.features.setup.queries import query
from relay.runtime import Runtime
from relay.settings.routing import (
    CHAT_BOT,
    Bot,
    Route,
    bot_of,
    mend_token,
    owner_id,
    token_variable,
    usable_bots,
)
from relay.settings.sources import ENVIRONMENT, Variable
from relay.telegram.failures import Refused

TYPED = "what you typed"


@dataclass(frozen=True)
class KnownBot:
    bot: Bot
    username: str
    has_topics: bool


def gather_bots(
    rt: Runtime, here: str, peers: list[str], dialogue: Dialogue
) -> dict[str, KnownBot]:
    """Return the bots that work, by device. This device's is always among them."""
    settings = rt.settings
    if not settings.variable(token_variable(here)):
        dialogue.tell("Each device has a bot of its own: send /newbot to @BotFather for each.")
    known: dict[str, KnownBot] = {}
    for name in (here, *peers):
        others = [each.bot for each in known.values()]
        if variable := settings.variable(token_variable(name)):
            try:
                known[name] = _prove(rt, bot_of(name, settings), others)
            except (SettingsError, Refused) as error:
                if name == here or variable.origin == ENVIRONMENT:
                    raise
                dialogue.warn(str(error))
        elif typed := _ask_for(rt, name, others, dialogue, needed=name == here):
            known[name] = typed
        if found := known.get(name):
            dialogue.tell(f"{name}: @{found.username}, from {found.bot.source.origin}")
    return known


def gather_bot(rt: Runtime, device: str, dialogue: Dialogue) -> Bot:
    """Return the bot of a device that is being added."""
    others = [bot for name, bot in usable_bots(rt.settings).items() if name != device]
    if rt.settings.variable(token_variable(device)):
        found: KnownBot | None = _prove(rt, bot_of(device, rt.settings), others)
    else:
        dialogue.tell(f"{device} needs a bot of its own: send /newbot to @BotFather.")
        found = _ask_for(rt, device, others, dialogue, needed=True)
    assert found is not None
    try:
        query(rt, Route(found.bot, owner_id(rt.settings)), "getChat")
    except Refused:
        dialogue.warn(
            f"the bot cannot write to you yet. Press Start at https://t.me/{found.username}"
        )
    return found.bot


def offer_chat_bot(rt: Runtime, others: list[Bot], dialogue: Dialogue) -> KnownBot | None:
    """Offer a further bot, since no button works on one that another program polls."""
    dialogue.tell(
        "Orders and buttons on your phone need a bot that is relay's alone. One more from "
        "@BotFather, on one device only, serves all your machines."
    )
    found = _ask_for(rt, CHAT_BOT, others, dialogue, needed=False)
    if found:
        dialogue.tell(f"Press Start at https://t.me/{found.username}")
    return found


def _ask_for(
    rt: Runtime, device: str, others: list[Bot], dialogue: Dialogue, *, needed: bool
) -> KnownBot | None:
    name = token_variable(device)
    whose = "that" if device == CHAT_BOT else f"{device}'s"
    question = f"Token of {whose} bot (not shown{'' if needed else '; Enter skips it'}): "
    while (typed := dialogue.line(question, hidden=True)) is not None and (typed or needed):
        try:
            token = mend_token(typed.rpartition("=")[2])
            if token is None:
                raise SettingsError("That is not a whole token: digits, a colon and about 35 more.")
            return _prove(rt, Bot(device, token, Variable(name, token, TYPED)), others)
        except (SettingsError, Refused) as error:
            dialogue.object_to(error)
    if needed:
        raise SettingsError(
            f"{name} is not set, and nobody was there to ask. Set it in the environment for this "
            "one command, or put it in an env file that relay reads."
        )
    return None


def _prove(rt: Runtime, bot: Bot, others: list[Bot]) -> KnownBot:
    for other in others:
        if other.id == bot.id:
            raise SettingsError(
                f"{bot.source} is {other.device}'s bot. Each device needs one of its own."
            )
    me = query(rt, bot, "getMe")
    return KnownBot(bot, str(me.get("username")), bool(me.get("has_topics_enabled")))
