"""Which paths a tool call may name."""

import os
from pathlib import Path

from relay.errors import RelayError
from relay.operations.context import Context
from relay.settings.plugin import plugin_folder
from relay.store.files import real_path


def confine(context: Context, given: Path) -> Path:
    """Return the real path, if it came with a message or lies in a folder that is allowed."""
    rt, shown = context.rt, repr(str(given)[:300])
    if "\0" in str(given):
        raise RelayError(f"{shown} is not a path. Give one inside the working folder.")
    path = real_path(context.locate(given))
    # Some clients start their servers in the root, which is no folder that anyone chose.
    working = [] if context.cwd == context.cwd.parent else [context.cwd]
    allowed = [*working, rt.paths.files, *rt.settings.mcp.allow_folders]
    if not any(path.is_relative_to(real_path(folder)) for folder in allowed):
        raise RelayError(
            f"{shown} is outside the working folder, {context.cwd}. Use a path inside it, or ask "
            f"the owner to add its folder to mcp.allow_folders in {rt.paths.toml}."
        )
    if _holds_secrets(context, path):
        raise RelayError(f"{shown} is one of relay's own files, which hold secrets. Leave it out.")
    return path


def _holds_secrets(context: Context, path: Path) -> bool:
    """Compare files and not names, since macOS takes a name in any letter case."""
    rt = context.rt
    files = [*rt.settings.sources.files, plugin_folder(rt.environ) / ".env"]
    files += [rt.settings.http.token_file] if rt.settings.http.token_file else []
    folders = (rt.paths.config, rt.paths.state)
    if any(_same(path, file) for file in files):
        return True
    return os.path.isfile(path) and any(_same(path.parent, folder) for folder in folders)


def _same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False
