"""The commands of all features, and the menu and the help that follow from them."""

from relay.faces.chat.part import Command, Said
from relay.operations.context import Context
from relay.runtime import Runtime


def commands(rt: Runtime) -> dict[str, list[Command]]:
    found: dict[str, list[Command]] = {}
    for command in (
        *(each for part in rt.gather(lambda feature: feature.chat) for each in part.commands),
        *_OWN,
    ):
        found.setdefault(command.name, []).append(command)
    return found


def entries(rt: Runtime) -> dict[str, str]:
    """Return the description of each command in the menu."""
    return {name: same[0].description for name, same in commands(rt).items() if same[0].in_menu}


def _help(context: Context, said: Said) -> str:
    listed = "\n".join(f"/{name} {text}" for name, text in entries(context.rt).items())
    return "\n\n".join(
        [
            listed,
            *(p.help(context) for p in context.rt.gather(lambda feature: feature.chat) if p.help),
        ]
    )


_OWN = (
    Command("help", "What you can type here", _help),
    Command("start", "", _help, in_menu=False),
)
