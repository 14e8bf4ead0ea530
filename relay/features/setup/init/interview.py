"""`relay init`, step by step. Nothing is written until every answer has been checked."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from relay.errors import RelayError, SettingsError
from relay.features.setup.doctor.machine import check_modes
from relay.features.setup.init import settings_files
from relay.features.setup.init.chats import OwnerFinder
from relay.features.setup.init.dialogue import Dialogue
from relay.features.setup.init.tokens import KnownBot, gather_bots
from relay.features.setup.queries import query
from relay.runtime import Runtime
from relay.settings.loading import load
from relay.settings.plugin import plugin_folder, plugin_uses_bot
from relay.settings.routing import Route, read_chat_id, token_variable
from relay.settings.sources import ENVIRONMENT, Variable, read_env_file
from relay.telegram.failures import Refused

Listen = Literal["auto"] | bool
CHAT = "TELEGRAM_CHAT_ID"
# A service gets none of the shell's variables, so those that init relied on are written down.
_FROM_THE_SHELL = ("API_URL", "CA_FILE", "IP_VERSION", "OWNER_ID", "PROXY", "SECRET")


@dataclass(frozen=True)
class Choices:
    """What was decided beforehand. The rest is found, or asked."""

    device: str | None = None
    env_file: Path | None = None
    chat_id: str | None = None
    owner_id: int | None = None
    listen: Listen | None = None
    force: bool = False


@dataclass
class Draft:
    """What is to be written: keys of relay.toml, and variables for relay's own env file."""

    keys: dict[str, settings_files.Value] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)


def set_up(rt: Runtime, choices: Choices, dialogue: Dialogue) -> tuple[str, list[Path]]:
    """Return the device's name, and the files that were written."""
    draft, environ = Draft(), dict(rt.environ)
    if env_file := choices.env_file or _plugins_own_file(rt):
        if not env_file.is_file():
            raise SettingsError(f"there is no env file at {env_file}. Correct --env-file.")
        environ["RELAY_ENV_FILE"] = draft.keys["env_file"] = _from_home(env_file, rt.paths.home)
    elif named := environ.get("RELAY_ENV_FILE"):
        draft.keys["env_file"] = named
    with closing(Runtime(rt.features, environ)) as trying:
        here = _Interview(trying, choices, dialogue, draft).run()
    written = _save(rt, draft, choices, dialogue)
    settings = load(rt.environ)
    if (modes := check_modes(rt.paths, settings)).fix:
        dialogue.warn(f"{modes.text} {modes.fix}")
    for key, value in draft.keys.items():
        if (
            key != "env_file"
            and (settings.here if key == "device" else getattr(settings, key)) != value
        ):
            dialogue.warn(
                f"RELAY_{key.upper()} (from {settings.origin(key)}) still wins. Remove it."
            )
    return here, written


class _Interview:
    def __init__(self, rt: Runtime, choices: Choices, dialogue: Dialogue, draft: Draft) -> None:
        self._rt, self._settings = rt, rt.settings
        self._choices, self._dialogue, self._draft = choices, dialogue, draft

    def run(self) -> str:
        here = self._draft.keys["device"] = self._device()
        bots = gather_bots(self._rt, here, self._dialogue)
        for name, known in bots.items():
            self._keep(token_variable(name), known.bot.token)
        for name, value in self._rt.environ.items():
            is_ours = name in [f"RELAY_{key}" for key in _FROM_THE_SHELL]
            if value.strip() and (is_ours or name.startswith(f"{CHAT}_")):
                self._keep(name, value.strip())
        listen, polled = self._listen(bots[here])
        self._draft.keys["listen"] = listen
        self._chats(bots, OwnerFinder(self._rt, bots[here], self._dialogue, may_poll=not polled))
        return here

    def _device(self) -> str:
        table, spelling = self._settings.table, self._choices.device or self._settings.here
        names = ", ".join(device.name for device in table)
        hint = f"To add one, give it an emoji under [devices.NAME] in {self._rt.paths.toml}."
        given = spelling is not None
        while True:
            if not given:
                spelling = self._dialogue.line(f"Which device is this ({names})? ")
            if spelling is None:
                raise SettingsError(f"say which device this is: `relay init DEVICE` ({names}).")
            try:
                return table.find(spelling).name
            except RelayError as error:
                if given:
                    raise RelayError(f"{error} {hint}") from None
                self._dialogue.object_to(error)

    def _listen(self, own: KnownBot) -> tuple[Listen, bool]:
        """Return the value of `listen`, and whether something already takes the bot's updates."""
        rt, chosen = self._rt, self._choices.listen
        plugin = plugin_uses_bot(self._settings, rt.environ, own.bot)
        if chosen is None:
            question = f"Does Claude Code's Telegram plugin use @{own.username}?"
            used = self._dialogue.yes(question, default=plugin or self._settings.listen is False)
            # A no with the plugin's files still on disk must be `true`: `auto` would not listen.
            chosen = {None: self._settings.listen, True: False, False: plugin or "auto"}[used]
        webhook = query(rt, own.bot, "getWebhookInfo").get("url")
        taken = chosen is False or (plugin and chosen == "auto") or bool(webhook)
        if taken:
            self._dialogue.tell(
                "relay leaves this bot's updates alone. Messages work; chat commands do not."
            )
        return chosen, taken or rt.daemon_is_running()

    def _chats(self, bots: dict[str, KnownBot], finder: OwnerFinder) -> None:
        settings, choices, draft = self._settings, self._choices, self._draft
        owner = choices.owner_id or settings.owner_id
        if choices.owner_id:
            draft.keys["owner_id"] = choices.owner_id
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
            owner = draft.keys["owner_id"] = finder.find("--owner-id")
        for name, known in bots.items():
            source = settings.variable(f"{CHAT}_{name.upper()}") or shared
            lines = Route(known.bot, read_chat_id(source), source)
            private = Route(known.bot, owner or chat)
            for way in {private.chat_id: private, lines.chat_id: lines}.values():
                self._prove_chat(way, known, needed=name == draft.keys["device"])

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
        """Note a variable for the env file, unless a file already gives it."""
        layers = (layer for layer in self._settings.sources.layers if layer.origin != ENVIRONMENT)
        if not any(layer.variables.get(name, "").strip() for layer in layers):
            self._draft.variables[name] = value


def _plugins_own_file(rt: Runtime) -> Path | None:
    """Return the plugin's env file if it has been moved, and is the only one with tokens."""
    moved = plugin_folder(rt.environ) / ".env"
    if moved == rt.paths.plugin_env_file or rt.settings.env_file is not None:
        return None
    names = [token_variable(device.name) for device in rt.settings.table]
    if any(map(rt.settings.variable, names)):
        return None
    return moved if read_env_file(moved).keys() & names else None


def _from_home(path: Path, home: Path) -> str:
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _save(rt: Runtime, draft: Draft, choices: Choices, dialogue: Dialogue) -> list[Path]:
    toml, env_file, written = rt.paths.toml, rt.paths.env_file, []
    if draft.variables and not settings_files.may_add_to(env_file):
        lines = [f"{n}={v if n.startswith(CHAT) else '…'}" for n, v in draft.variables.items()]
        raise SettingsError(
            f"relay never edits an env file that it did not write. Add {', '.join(lines)} to "
            f"{env_file}, and run this again."
        )
    content = settings_files.with_keys(toml, draft.keys)
    replaced = settings_files.replaced_keys(toml, draft.keys)
    change = f"replace {', and '.join(replaced)} in {toml}"
    if replaced and not (choices.force or dialogue.yes(f"May relay {change}?", default=False)):
        raise SettingsError(f"nothing was written: it would {change}. --force allows that.")
    if draft.variables:
        settings_files.add_variables(env_file, draft.variables)
        dialogue.tell(f"Wrote {', '.join(draft.variables)} to {env_file}.")
        written.append(env_file)
    if content is not None:
        copy = settings_files.save_toml(toml, content, keep_copy=bool(replaced))
        kept = f" The old file is {copy}." if copy else ""
        dialogue.tell(f"Wrote {', '.join(draft.keys)} to {toml}.{kept}")
        written.append(toml)
    return written
