"""How a peer's version and settings differ from this device's, and how to mend that."""

from collections.abc import Callable

from pydantic import BaseModel

from relay import __version__
from relay.protocol.language import phrase
from relay.settings.model import Settings
from relay.settings.routing import fingerprint, token_variable, usable_bots
from relay.sync.parcel import Presence
from relay.sync.sealing import BadParcel, ForeignKey, NewerWire
from relay.system import build

# uv fetches from wherever it installed from, and does not pull a clone.
UPGRADE = phrase(
    "run `git pull` in relay's clone if there is one, then `uv tool upgrade "
    "--reinstall relay-telegram` and `relay service install`"
)


class Difference(BaseModel):
    """`key` stays the same for as long as the difference does."""

    kind: str
    key: str
    text: str
    fix: str


def device_mark(settings: Settings) -> str:
    """A fingerprint of the device table. `url` is left out: it rightly differs by machine."""
    return fingerprint(sorted((d.name, d.emoji, sorted(d.aliases)) for d in settings.table))


def token_marks(settings: Settings) -> dict[str, str]:
    return {name: fingerprint(bot.token) for name, bot in usable_bots(settings).items()}


def differences(
    name: str, theirs: Presence, settings: Settings, say: Callable[[str], str] = str
) -> list[Difference]:
    """`say` is `rt.tr` for the chat."""
    found: list[Difference] = []

    def add(kind: str, both: tuple[object, object], text: str, fix: str, **more: object) -> None:
        facts = {"peer": name, "here": settings.here, "theirs": both[0], "ours": both[1], **more}
        text, fix = (say(phrase(str(each), upgrade=UPGRADE, **facts)) for each in (text, fix))
        found.append(Difference(kind=kind, key=fingerprint(name, kind, both), text=text, fix=fix))

    commit = build.commit()
    if theirs.version != __version__:
        older = name if _numbers(theirs.version) < _numbers(__version__) else settings.here
        text = phrase("{peer} runs relay {theirs}, and {here} runs {ours}")
        fix = phrase("On {device}, {upgrade}.")
        add("version", (theirs.version, __version__), text, fix, device=older)
    elif commit and theirs.commit and commit != theirs.commit:
        text = phrase("{peer} runs commit {theirs}, and {here} runs {ours}")
        fix = phrase("On the one that is behind, {upgrade}.")
        add("commit", (theirs.commit, commit), text, fix)
    if theirs.devices not in (None, ours := device_mark(settings)):
        text = phrase("{peer} and {here} have different devices, emoji or aliases")
        fix = phrase(
            "Run `relay config` on both, and make the [devices] tables of relay.toml the same."
        )
        add("devices", (theirs.devices, ours), text, fix)
    tokens = token_marks(settings)
    for device in sorted(tokens.keys() | theirs.tokens.keys()):
        if (pair := (theirs.tokens.get(device), tokens.get(device)))[0] != pair[1]:
            text = phrase("{peer} and {here} do not have the same {name}")
            fix = phrase("Run `relay doctor` on both, and copy the token that works.")
            add("tokens", pair, text, fix, name=token_variable(device))
    return found


def unreadable(peer: str, here: str, failure: BadParcel | None) -> str:
    """Say why a peer's mailbox gave this device nothing, and how to mend that."""
    if failure is None:
        return phrase(
            "{peer} has no parcel for {here}. Give it {here}'s token, under the same name.",
            peer=peer,
            here=here,
        )
    fix = phrase(" Here, {upgrade}.", upgrade=UPGRADE) if isinstance(failure, NewerWire) else ""
    if isinstance(failure, ForeignKey):
        fix = phrase(" Run `relay doctor` on both, and give them the same tokens and RELAY_SECRET.")
    return phrase("{peer}'s parcel cannot be opened: {why}{fix}", peer=peer, why=failure, fix=fix)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
