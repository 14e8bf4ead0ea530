"""`relay mcp`."""

import click


@click.command()
@click.option("--channel", is_flag=True, help="Also push arriving messages into Claude Code.")
@click.pass_context
def mcp(ctx: click.Context, channel: bool) -> None:
    """Serve relay's tools to an agent, over MCP on standard input and output.

    The agent's program starts this: `claude mcp add relay -- relay mcp`.
    """
    from relay.faces.mcp.server import serve

    serve(ctx.obj.rt, ctx.obj.context.cwd, as_channel=channel)
