"""Whether Claude Code's Telegram plugin polls a bot. A second poller would take its updates."""

import os
from collections.abc import Mapping
from pathlib import Path

from relay.errors import SettingsError
from relay.settings.model import Settings
from relay.settings.paths import Paths
from relay.settings.routing import Bot, mend_token
from relay.settings.sources import read_env_file

_SIGNS = ("access.json", "bot.pid")


def plugin_folder(environ: Mapping[str, str]) -> Path:
    """Return where the plugin keeps its env file and its state."""
    paths = Paths.of(environ)
    if named := environ.get("TELEGRAM_STATE_DIR"):
        return paths.resolve(Path(named))
    if claude := environ.get("CLAUDE_CONFIG_DIR"):
        return paths.resolve(Path(claude)) / "channels/telegram"
    return paths.plugin_env_file.parent


def plugin_uses_bot(settings: Settings, environ: Mapping[str, str], bot: Bot) -> bool:
    """Whether the plugin is set up for this bot, or may be. It reads the disk on each call."""
    # The variables belong to one shell, and a Claude Code started elsewhere uses the usual place.
    folders = {plugin_folder(environ), settings.paths.plugin_env_file.parent}
    return any(_is_set_up_for(folder, bot) for folder in folders)


def _is_set_up_for(folder: Path, bot: Bot) -> bool:
    try:
        token = mend_token(read_env_file(folder / ".env").get("TELEGRAM_BOT_TOKEN", ""))
    except SettingsError:
        return True  # Not listening costs less than taking another program's updates.
    if token is None:
        return any(os.path.exists(folder / name) for name in _SIGNS)
    # By id, since a token that was replaced in one file still means the same bot.
    return token.startswith(f"{bot.id}:")
