"""Which paths a tool call may name."""

from pathlib import Path

from relay.errors import RelayError
from relay.operations.context import Context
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
    return path
