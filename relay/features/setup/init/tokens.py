"""Finding or asking for each device's token, and proving it with `getMe`."""

from dataclasses import dataclass

from relay.errors import SettingsError
from relay.features.setup.init.dialogue import Dialogue
from relay.features.setup.queries import query
from relay.runtime import Runtime
from relay.settings.routing import Bot, bot_of, mend_token, token_variable
from relay.settings.sources import ENVIRONMENT, Variable
from relay.telegram.failures import Refused

TYPED = "what you typed"


@dataclass(frozen=True)
class KnownBot:
    bot: Bot
    username: str


def gather_bots(rt: Runtime, here: str, dialogue: Dialogue) -> dict[str, KnownBot]:
    """Return the bots that work, by device. This device's is always among them."""
    settings = rt.settings
    names = sorted((device.name for device in settings.table), key=lambda name: name != here)
    if not settings.variable(token_variable(here)):
        dialogue.tell("Each device has a bot of its own: send /newbot to @BotFather for each.")
    known: dict[str, KnownBot] = {}
    for name in names:
        if variable := settings.variable(token_variable(name)):
            try:
                known[name] = _prove(rt, bot_of(name, settings), known)
            except (SettingsError, Refused) as error:
                if name == here or variable.origin == ENVIRONMENT:
                    raise
                dialogue.warn(str(error))
        elif typed := _ask_for(rt, name, known, dialogue, needed=name == here):
            known[name] = typed
        if found := known.get(name):
            dialogue.tell(f"{name}: @{found.username}, from {found.bot.source.origin}")
    return known


def _ask_for(
    rt: Runtime, device: str, known: dict[str, KnownBot], dialogue: Dialogue, *, needed: bool
) -> KnownBot | None:
    name = token_variable(device)
    question = f"Token of {device}'s bot (not shown{'' if needed else '; Enter skips it'}): "
    while (typed := dialogue.line(question, hidden=True)) is not None and (typed or needed):
        try:
            token = mend_token(typed.rpartition("=")[2])
            if token is None:
                raise SettingsError("That is not a whole token: digits, a colon and about 35 more.")
            return _prove(rt, Bot(device, token, Variable(name, token, TYPED)), known)
        except (SettingsError, Refused) as error:
            dialogue.object_to(error)
    if needed:
        raise SettingsError(
            f"{name} is not set, and nobody was there to ask. Set it in the environment for this "
            "one command, or name the file that has it with --env-file."
        )
    return None


def _prove(rt: Runtime, bot: Bot, known: dict[str, KnownBot]) -> KnownBot:
    for other in known.values():
        if other.bot.id == bot.id:
            raise SettingsError(
                f"{bot.source} is {other.bot.device}'s bot. Each device needs one of its own."
            )
    return KnownBot(bot, str(query(rt, bot, "getMe").get("username")))
