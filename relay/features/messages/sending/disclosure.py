"""Which files may go to Telegram when it was not a person at this device who named them."""

import hashlib
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from relay.errors import RelayError
from relay.operations.context import Context
from relay.protocol.credentials import credential_spans
from relay.protocol.language import phrase
from relay.protocol.masking import own_spans
from relay.runtime import Runtime
from relay.settings.plugin import plugin_folder
from relay.store.files import real_path
from relay.system import archives

_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".dev.vars", "*.tfstate", "*.tfvars"),
    *("id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*", "*.key", "*.ppk", "*.p8", "*.p12", "*.pfx"),
    *("*.jks", "*.keystore", "*.kdbx", "*.keychain*", "kubeconfig", "*_history"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".*-token", ".claude.json"),
    *("*credentials", "*credentials.json", "*credentials.toml", "auth.json", "secrets.y*ml"),
    *("secrets.json", "secrets.toml", "cookies", "cookies.sqlite", "login data", "logins.json"),
)
_HARMLESS = ("*.pub", "*.example", "*.sample", "*.template")
_FOLDERS = frozenset({".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".password-store"})
_SEARCHED = 2 << 20


def vet(context: Context, recipient: str, path: Path, data: bytes) -> None:
    """Raise RelayError unless an agent may send this file. It may wait for the owner's answer."""
    rt = context.rt
    if reason := doubt(rt, path, data):
        [require] = rt.gather(lambda feature: feature.consent)
        shown = rt.paths.abbreviate(real_path(path))
        question = f"May it send {shown} to {recipient}, through Telegram? {reason}"
        # The yes is for these very bytes, to this recipient.
        require(context, f"{recipient} {hashlib.sha256(data).hexdigest()}", question)


def doubt(rt: Runtime, path: Path, data: bytes) -> str | None:
    """Return why a file needs the owner's yes, if it does. Raise RelayError if it may never go."""
    real, reason = real_path(path), None
    if _has_telling_name(path) or _has_telling_name(real):
        reason = phrase("Such a file usually holds credentials.")
    secrets = [secret.encode(errors="replace") for secret in rt.settings.own_secrets()]
    is_relays = _is_relays(rt, real)
    try:
        for name, content in archives.contents(data):
            if is_relays or _is_copy_of_state(content):
                raise RelayError(
                    f"{path} is part of relay's state, settings or backups. Leave it out."
                )
            if any(secret in content for secret in secrets):
                raise RelayError(f"{path} holds one of relay's own secrets. Take that out first.")
            reason = reason or _doubt_of_content(name, content)
    except archives.Opaque:
        return reason or phrase("relay cannot look through all that is packed in it.")
    return reason


def _doubt_of_content(name: str, content: bytes) -> str | None:
    if _has_telling_name(Path(name)):
        return phrase("A file that usually holds credentials is packed in it.")
    text = content[:_SEARCHED].decode("latin-1")
    if credential_spans(text) or own_spans(text, ()):
        return phrase("There seems to be a credential in it.")
    return None


def _is_relays(rt: Runtime, path: Path) -> bool:
    """Whether it is one of relay's own files. A message's attachments are not."""
    settings = rt.settings
    ours = [rt.paths.state, rt.paths.config, settings.pending_folder, *settings.sources.files]
    ours += filter(None, (plugin_folder(rt.environ) / ".env", settings.http.token_file))
    return not _lies_in(path, rt.paths.files) and any(_lies_in(path, each) for each in ours)


def _lies_in(path: Path, place: Path) -> bool:
    """Compare files and not names, since macOS takes a name in any letter case."""
    with suppress(OSError):
        return any(map(place.samefile, (path, *path.parents)))
    return False


def _is_copy_of_state(content: bytes) -> bool:
    """Know a backup or a copy of the database under any name, by its start and relay's tables."""
    is_container = content.startswith((b"SQLite format 3\0", b"manifest.json\0"))
    return is_container and (b"CREATE TABLE limiters" in content or b'"secret_keys":' in content)


def _has_telling_name(path: Path) -> bool:
    name = path.name.lower()
    if any(fnmatch(name, pattern) for pattern in _HARMLESS):
        return False
    in_folder = not _FOLDERS.isdisjoint(part.lower() for part in path.parts)
    return in_folder or any(fnmatch(name, pattern) for pattern in _NAMES)
