"""`relay daemon`."""

import click

from relay.faces.cli.session import Session, pass_session


@click.command()
@click.option(
    "--service",
    is_flag=True,
    help="For launchd and systemd: log only to the file, and wait out bad settings.",
)
@pass_session
def daemon(session: Session, service: bool) -> None:
    """Carry messages to and from the other devices, in the foreground.

    `relay service install` keeps it running in the background. SIGTERM or Ctrl-C stops it.
    """
    from relay.daemon.lifecycle import serve

    serve(session.rt.environ, service=service)
