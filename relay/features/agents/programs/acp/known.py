"""What relay knows of particular programs. Any other gets the careful defaults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    title: str = ""
    # What makes it speak the protocol.
    arguments: tuple[str, ...] = ()
    # For one that ignores the protocol's own list of MCP servers. The first takes their JSON.
    mcp_options: tuple[str, ...] = ()
    # What it calls itself in its greeting, however it was started.
    brand: str = ""
    # Commands that it has, and does not list.
    commands: tuple[str, ...] = ()
    # A second prompt joins the running turn. Most programs cancel the first.
    joins: bool = False
    # A failed turn is an error in the protocol, and not a message that starts with `Error: `.
    reports_errors: bool = False
    denial_ends_turn: bool = False
    # The id of an `allow_always` option that lasts for the conversation alone. Others save theirs.
    rule_option: str = ""


KNOWN = {
    "opencode": Traits(
        "opencode",
        ("acp",),
        brand="OpenCode",
        commands=("compact",),
        joins=True,
        reports_errors=True,
        denial_ends_turn=True,
    ),
    "gemini": Traits(
        "Gemini CLI",
        ("--acp",),
        brand="gemini-cli",
        reports_errors=True,
        rule_option="proceed_always",
    ),
    "copilot": Traits(
        "Copilot CLI",
        ("--acp",),
        ("--additional-mcp-config", "--allow-tool=relay"),
        brand="Copilot",
        denial_ends_turn=True,
    ),
}
# opencode also serves HTTP on loopback, to any local user unless this is set. Every program gets
# it, since a wrapper such as npx hides which one is started.
PASSWORD_VARIABLE = "OPENCODE_SERVER_PASSWORD"


def traits_of(brand: str) -> Traits:
    return next((each for each in KNOWN.values() if each.brand == brand), Traits())
