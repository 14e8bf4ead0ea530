"""`relay mcp`."""

import click


@click.command()
@click.option("--channel", is_flag=True, help="Also push arriving messages into Claude Code.")
@click.option(
    "--tools", default="", metavar="NAME,NAME", help="Offer only these groups or tools (all)."
)
@click.pass_context
def mcp(ctx: click.Context, channel: bool, tools: str) -> None:
    """Serve relay's tools to an agent, over MCP on standard input and output.

    The agent's program starts this: `claude mcp add relay -- relay mcp`.
    """
    from relay.faces.mcp.server import serve

    wanted = tools.replace(",", " ").split()
    serve(ctx.obj.rt, ctx.obj.context.cwd, as_channel=channel, wanted=wanted)
