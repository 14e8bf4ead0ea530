"""`relay init`, step by step. Nothing is written until every answer has been checked."""

from contextlib import closing
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from relay.errors import RelayError, SettingsError
from relay.features.setup.devices.roster import tables_for
from relay.features.setup.dialogue import Dialogue
from relay.features.setup.doctor.machine import check_modes
from relay.features.setup.doctor.topics import HOW_TO_SWITCH_ON
from relay.features.setup.init.chats import OwnerFinder
from relay.features.setup.queries import query
from relay.features.setup.settings_files import SettingsDraft, is_inits_own
from relay.features.setup.tokens import KnownBot, gather_bots, offer_chat_bot
from relay.protocol.devices import BUILT_IN, fold
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.plugin import plugin_folder, plugin_uses_bot
from relay.settings.routing import CHAT_BOT, Route, mend_token, read_chat_id, token_variable
from relay.settings.sources import Variable, read_env_file
from relay.telegram.failures import Refused

Listen = Literal["auto"] | bool
CHAT = "TELEGRAM_CHAT_ID"
# A service gets none of the shell's variables, so those that init relied on are written down.
_FROM_THE_SHELL = ("API_URL", "CA_FILE", "IP_VERSION", "OWNER_ID", "PROXY", "SECRET")


@dataclass(frozen=True)
class Presets:
    """What was decided beforehand. The rest is found, or asked."""

    device: str | None = None
    env_file: Path | None = None
    chat_id: str | None = None
    owner_id: int | None = None
    listen: Listen | None = None
    force: bool = False
    # What `relay join` was given.
    invitation: SettingsDraft | None = None


def set_up(rt: Runtime, choices: Presets, dialogue: Dialogue) -> tuple[str, list[Path]]:
    """Return the device's name, and the files that were written."""
    draft, environ = choices.invitation or SettingsDraft(), dict(rt.environ)
    if env_file := choices.env_file or _plugins_own_file(rt):
        if not env_file.is_file():
            raise SettingsError(f"there is no env file at {env_file}. Correct --env-file.")
        environ["RELAY_ENV_FILE"] = draft.tables["env_file"] = rt.paths.abbreviate(env_file)
    elif named := environ.get("RELAY_ENV_FILE"):
        draft.tables["env_file"] = named
    with closing(Runtime(rt.features, environ)) as trying:
        here = _Interview(trying, choices, dialogue, draft).run()
        draft.variables = _unwritten(draft.variables, trying.settings, choices)
    written = _save(rt, draft, choices, dialogue)
    settings = rt.load_settings(rt.environ)
    if (modes := check_modes(rt.paths, settings)).fix:
        dialogue.warn(f"{modes.text} {modes.fix}")
    in_force = {"device": settings.here, "listen": settings.listen, "owner_id": settings.owner_id}
    for key, value in in_force.items():
        if draft.tables.get(key, value) != value:
            dialogue.warn(
                f"RELAY_{key.upper()} (from {settings.origin(key)}) still wins. Remove it."
            )
    return here, written


class _Interview:
    def __init__(
        self, rt: Runtime, choices: Presets, dialogue: Dialogue, draft: SettingsDraft
    ) -> None:
        self._rt, self._choices, self._dialogue, self._draft = rt, choices, dialogue, draft
        self._try_draft()

    def _try_draft(self) -> None:
        origin = "the invitation" if self._choices.invitation else "your answer"
        self._settings = self._draft.tried(self._rt, origin)
        self._rt.adopt(self._settings)

    def run(self) -> str:
        here = self._draft.tables["device"] = self._device()
        self._try_draft()
        peers = self._settings.peers
        # Someone who starts with a built-in device probably has the others too.
        if self._choices.invitation is None and any(each.name == here for each in BUILT_IN):
            peers = [device.name for device in self._settings.table if device.name != here]
        bots = gather_bots(self._rt, here, peers, self._dialogue)
        for name, known in bots.items():
            self._keep(token_variable(name), known.bot.token)
        for name, value in self._rt.environ.items():
            is_ours = name in [f"RELAY_{key}" for key in _FROM_THE_SHELL]
            if value.strip() and (is_ours or name.startswith(f"{CHAT}_")):
                self._keep(name, value.strip())
        listen, is_taken = self._listen(bots[here])
        self._draft.tables["listen"] = listen
        may_poll = not (is_taken or self._rt.daemon_is_running())
        self._chats(bots, OwnerFinder(self._rt, bots[here], self._dialogue, may_poll=may_poll))
        heard = None if is_taken else bots[here]
        # A machine that joins leaves the further bot to the one that invited it.
        if is_taken and not (self._settings.chat_token or self._choices.invitation):
            taken = [each.bot for each in bots.values()]
            if heard := offer_chat_bot(self._rt, taken, self._dialogue):
                self._keep(token_variable(CHAT_BOT), heard.bot.token)
        if heard and not heard.has_topics:
            self._dialogue.tell(f"@{heard.username} has topics off. {HOW_TO_SWITCH_ON}")
        return here

    def _device(self) -> str:
        spelling = self._choices.device or self._settings.here
        names = ", ".join(device.name for device in self._settings.table.in_use)
        given = spelling is not None
        while True:
            if not given:
                spelling = self._dialogue.line(f"Which device is this ({names}, or a new name)? ")
            if spelling is None:
                how = "join --device" if self._choices.invitation else "init"
                raise SettingsError(f"say which device this is: `relay {how} DEVICE` ({names}).")
            try:
                known = self._settings.table.get(spelling)
                return known.name if known else self._add(fold(spelling))
            except RelayError as error:
                if given:
                    raise
                self._dialogue.object_to(error)

    def _add(self, name: str) -> str:
        settings, known = self._settings, [device.name for device in self._settings.table.in_use]
        if self._choices.invitation:
            raise RelayError(
                f"the code is for {', '.join(known)}. "
                "For another name, get a new code from `relay invite NAME`."
            )
        if not self._choices.force and (near := get_close_matches(name[:100], known, 1, 0.8)):
            raise RelayError(
                f"no device is named {name!r}. Did you mean {near[0]}? If it is a new one, "
                f"run `relay init {name} --force`."
            )
        self._draft.tables |= tables_for(settings, name)
        return name

    def _listen(self, own: KnownBot) -> tuple[Listen, bool]:
        """Return the value of `listen`, and whether something already takes the bot's updates."""
        rt, chosen = self._rt, self._choices.listen
        plugin = plugin_uses_bot(self._settings, rt.environ, own.bot)
        if chosen is None:
            question = f"Does any other program poll @{own.username}, as Claude Code's plugin may?"
            used = self._dialogue.yes(question, default=plugin or self._settings.listen is False)
            # If the plugin is unused but still on disk, `auto` would not listen, so write `true`.
            chosen = {None: self._settings.listen, True: False, False: plugin or "auto"}[used]
        webhook = query(rt, own.bot, "getWebhookInfo").get("url")
        taken = chosen is False or (plugin and chosen == "auto") or bool(webhook)
        if taken:
            self._dialogue.tell(
                "relay leaves this bot's updates alone. Messages work; chat commands do not."
            )
        return chosen, taken

    def _chats(self, bots: dict[str, KnownBot], finder: OwnerFinder) -> None:
        settings, choices, draft = self._settings, self._choices, self._draft
        owner = choices.owner_id or settings.owner_id
        if choices.owner_id:
            draft.tables["owner_id"] = choices.owner_id
        shared = settings.variable(CHAT)
        if choices.chat_id is not None:
            given = Variable(CHAT, choices.chat_id, "--chat-id")
            if shared and read_chat_id(shared) != read_chat_id(given):
                raise SettingsError(f"{shared} is another chat than --chat-id. Change it there.")
            shared = given
        if shared is None:
            shared = Variable(CHAT, str(owner or finder.find("--chat-id")), "your answer")
        chat = read_chat_id(shared)
        self._keep(CHAT, str(chat))
        if chat < 0 and owner is None:
            self._dialogue.tell("Lines go to a group. Mailboxes need your private chats too.")
            owner = draft.tables["owner_id"] = finder.find("--owner-id")
        for name, known in bots.items():
            source = settings.variable(f"{CHAT}_{name.upper()}") or shared
            lines = Route(known.bot, read_chat_id(source), source)
            private = Route(known.bot, owner or chat)
            for way in {private.chat_id: private, lines.chat_id: lines}.values():
                self._prove_chat(way, known, needed=name == draft.tables["device"])

    def _prove_chat(self, way: Route, known: KnownBot, *, needed: bool) -> None:
        while True:
            try:
                query(self._rt, way, "getChat")
            except Refused as refusal:
                step = "add it to the group" if way.chat_id < 0 else "press Start"
                question = (
                    f"{known.bot.device}'s bot cannot see chat {way.chat_id}. Open "
                    f"https://t.me/{known.username} and {step}. Try again?"
                )
                if self._dialogue.yes(question, default=True):
                    continue
                if needed:
                    raise
                self._dialogue.warn(str(refusal))
            return

    def _keep(self, name: str, value: str) -> None:
        """Note a variable for the env file, unless a file or the invitation already gives it."""
        if _in_files(self._settings, name) is None:
            self._draft.variables.setdefault(name, value)


def _in_files(settings: Settings, name: str) -> Variable | None:
    files = [str(path) for path in settings.sources.files]
    layers = tuple(layer for layer in settings.sources.layers if layer.origin in files)
    return replace(settings.sources, layers=layers).variable(name)


def _unwritten(variables: dict[str, str], settings: Settings, choices: Presets) -> dict[str, str]:
    """Leave out what a file already says. Contradicting a file takes --force."""
    lacking = {}
    for name, value in variables.items():
        present = _in_files(settings, name)
        if present and value in (present.value, mend_token(present.value)):
            continue
        if present and not choices.force:
            raise SettingsError(
                f"nothing was written: {present} differs from the invitation's. "
                "--force uses the invitation's."
            )
        lacking[name] = value
    return lacking


def _plugins_own_file(rt: Runtime) -> Path | None:
    """Return the plugin's env file if it has been moved, and is the only one with tokens."""
    moved = plugin_folder(rt.environ) / ".env"
    if moved == rt.paths.plugin_env_file or rt.settings.env_file is not None:
        return None
    names = [token_variable(device.name) for device in rt.settings.table]
    if any(map(rt.settings.variable, names)):
        return None
    return moved if read_env_file(moved).keys() & names else None


def _save(rt: Runtime, draft: SettingsDraft, choices: Presets, dialogue: Dialogue) -> list[Path]:
    toml, env_file = rt.paths.toml, rt.paths.env_file
    if draft.variables and choices.invitation is None and not is_inits_own(env_file):
        lines = [f"{n}={v if n.startswith(CHAT) else '…'}" for n, v in draft.variables.items()]
        raise SettingsError(
            f"init never edits an env file that it did not write. Add {', '.join(lines)} to "
            f"{env_file}, and run this again."
        )
    replaced = draft.replaced(toml)
    change = f"replace {', and '.join(replaced)} in {toml}"
    if replaced and not (choices.force or dialogue.yes(f"May relay {change}?", default=False)):
        raise SettingsError(f"nothing was written: it would {change}. --force allows that.")
    return draft.save(rt.paths, dialogue.tell, keep_copy=bool(replaced))
