"""An invitation: all that a new machine needs, as one line that can be pasted.

It is `relay1.`, compressed JSON in base64, and a full stop. It is not encrypted.
"""

import base64
import re
import zlib
from typing import Any

from pydantic import BaseModel

from relay.errors import RelayError
from relay.features.setup.dialogue import Dialogue
from relay.settings.devices import TOKEN_PREFIX
from relay.settings.model import Settings
from relay.settings.routing import owner_id, token_variable, usable_bots
from relay.settings.tables import leaves, put

START = "relay1."
_LONGEST = 1 << 16
_DAMAGED = "that is not a whole invitation. Copy it again, from `relay1.` to the last full stop."
# What must be alike on every machine. Nothing else is taken from an invitation, so a forged
# one cannot set a hook or a job.
_SHARED_KEYS = re.compile(
    r"devices/[^/]+/(emoji|aliases|removed)|agents/[^/]+(/device)?|(board|notify)/home"
    r"|timezone|quiet_hours|owner_id|api_url"
)
_SHARED_VARIABLES = re.compile(
    r"TELEGRAM_(BOT_TOKEN_\w+|CHAT_ID\w*)"
    r"|RELAY_(SECRET|OWNER_ID|API_URL|TIMEZONE|QUIET_HOURS|(BOARD|NOTIFY)__HOME)"
)


class Invitation(BaseModel):
    device: str | None = None
    tables: dict[str, Any] = {}
    variables: dict[str, str]

    def encode(self) -> str:
        packed = zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 9)
        return f"{START}{base64.urlsafe_b64encode(packed).decode().rstrip('=')}."


def compose(settings: Settings, device: str | None) -> Invitation:
    owner_id(settings)  # A machine that is not set up has nothing to pass on.
    variables = {token_variable(name): bot.token for name, bot in usable_bots(settings).items()}
    for name in sorted({name for layer in settings.sources.layers for name in layer.variables}):
        # An env file may also hold the tokens of bots that are not relay's.
        if not name.startswith(TOKEN_PREFIX) and (found := settings.variable(name)):
            variables[name] = found.value
    if settings.secret:
        variables["RELAY_SECRET"] = settings.secret.get_secret_value()
    tables = next((layer.tables for layer in settings.sources.layers if layer.tables), {})
    return _shared_part(Invitation(device=device, tables=dict(tables), variables=variables))


def decode(text: str) -> Invitation:
    """Read an invitation, though a mail program has wrapped it or put quotes around it."""
    found = re.search(rf"{re.escape(START)}([A-Za-z0-9_-]+)", _unwrapped(text))
    try:
        packed = base64.urlsafe_b64decode(f"{found[1] if found else ''}==")
        unpacker = zlib.decompressobj()
        plain = unpacker.decompress(packed, _LONGEST)
        if unpacker.eof:
            return _shared_part(Invitation.model_validate_json(plain))
    except (ValueError, zlib.error):
        pass
    raise RelayError(_DAMAGED)


def ask_for(dialogue: Dialogue) -> Invitation:
    """Read lines until the invitation's last full stop, or an empty line."""
    text, question = "", "Paste the code that `relay invite` printed (not shown): "
    while len(text) < _LONGEST and (line := dialogue.line(question, hidden=True)) is not None:
        text, question = text + line, ""
        if "." in _unwrapped(text).partition(START)[2] or (text and not line):
            break
    if not text:
        raise RelayError("no code was given. Run `relay invite` on a machine that is set up.")
    return decode(text)


def _unwrapped(text: str) -> str:
    return re.sub(r"[^\w.-]", "", text)


def _shared_part(whole: Invitation) -> Invitation:
    tables: dict[str, Any] = {}
    for key, value in leaves(whole.tables):
        if _SHARED_KEYS.fullmatch("/".join(key)) and value is not None:
            put(tables, key, value)
    variables = {n: v for n, v in whole.variables.items() if _SHARED_VARIABLES.fullmatch(n)}
    return Invitation(device=whole.device, tables=tables, variables=variables)
