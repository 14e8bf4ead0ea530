"""How a peer's version and settings differ from this device's, and how to mend that."""

from pydantic import BaseModel

from relay import __version__
from relay.settings.model import Settings
from relay.settings.routing import fingerprint, token_variable, usable_bots
from relay.sync.parcel import Presence
from relay.sync.sealing import BadParcel, ForeignKey, NewerWire
from relay.system import build

# uv fetches from wherever it installed from, and does not pull a clone.
UPGRADE = (
    "run `git pull` in relay's clone if there is one, then "
    "`uv tool upgrade --reinstall relay-telegram` and `relay service install`"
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


def differences(name: str, theirs: Presence, settings: Settings) -> list[Difference]:
    found: list[Difference] = []

    def add(kind: str, both: tuple[object, object], text: str, fix: str) -> None:
        found.append(Difference(kind=kind, key=fingerprint(name, kind, both), text=text, fix=fix))

    commit = build.commit()
    if theirs.version != __version__:
        older = name if _numbers(theirs.version) < _numbers(__version__) else settings.here
        text = f"{name} runs relay {theirs.version}, and {settings.here} runs {__version__}"
        add("version", (theirs.version, __version__), text, f"On {older}, {UPGRADE}.")
    elif commit and theirs.commit and commit != theirs.commit:
        text = f"{name} runs commit {theirs.commit}, and {settings.here} runs {commit}"
        add("commit", (theirs.commit, commit), text, f"On the one that is behind, {UPGRADE}.")
    if theirs.devices not in (None, ours := device_mark(settings)):
        text = f"{name} and {settings.here} have different devices, emoji or aliases"
        fix = "Run `relay config` on both, and make the [devices] tables of relay.toml the same."
        add("devices", (theirs.devices, ours), text, fix)
    tokens = token_marks(settings)
    for device in sorted(tokens.keys() | theirs.tokens.keys()):
        if (pair := (theirs.tokens.get(device), tokens.get(device)))[0] != pair[1]:
            text = f"{name} and {settings.here} do not have the same {token_variable(device)}"
            add("tokens", pair, text, "Run `relay doctor` on both, and copy the token that works.")
    return found


def unreadable(peer: str, here: str, failure: BadParcel | None) -> str:
    """Say why a peer's mailbox gave this device nothing, and how to mend that."""
    if failure is None:
        return f"{peer} has no parcel for {here}. Give it {here}'s token, under the same name."
    fix = f" Here, {UPGRADE}." if isinstance(failure, NewerWire) else ""
    if isinstance(failure, ForeignKey):
        fix = " Run `relay doctor` on both, and give them the same tokens and RELAY_SECRET."
    return f"{peer}'s parcel cannot be opened: {failure}{fix}"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
