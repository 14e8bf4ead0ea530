"""`relay mcp`."""

import click

from relay.faces.cli.session import Session, pass_session
from relay.operations.steps import Steps


@click.command()
@click.option("--channel", is_flag=True, help="Also push arriving messages into Claude Code.")
@click.option(
    "--tools", default="", metavar="NAME,NAME", help="Offer only these groups or tools (all)."
)
@click.option("--call", is_flag=True, hidden=True, help="Run one call of a server's.")
@pass_session
def mcp(session: Session, channel: bool, tools: str, call: bool) -> Steps[None]:
    """Serve relay's tools to an agent, over MCP on standard input and output.

    The agent's program starts this. `relay agent install` sets that up for Claude Code and Codex.
    """
    from relay.faces.mcp import calls, server

    if not call:
        raise click.exceptions.Exit(server.serve([f"--tools={tools}", *["--channel"] * channel]))
    wanted = tools.replace(",", " ").split()
    return calls.answer(session.context, session.console, wanted, as_channel=channel)
