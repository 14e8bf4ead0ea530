"""`relay web`: open the page, signed in."""

import shutil
import subprocess
import sys
from collections.abc import Mapping

import click

from relay.faces.cli.session import Session, pass_session
from relay.features.page import operations

# explorer.exe would be simpler, but does not open an address that has a query.
_ARGUMENTS = {"rundll32.exe": ("url.dll,FileProtocolHandler",)}


@click.command()
@click.option(
    "--token",
    is_flag=True,
    help="Print the token with which other programs post notifications over HTTP, instead.",
)
@click.option("--orders-token", is_flag=True, help="Print the token that may give orders instead.")
@click.option("--no-open", is_flag=True, help="Only print the link, which lasts 10 minutes.")
@pass_session
def web(session: Session, token: bool, orders_token: bool, no_open: bool) -> None:
    """Open the live page in a browser, signed in."""
    if token or orders_token:
        tokens = session.run(operations.token)
        session.console.out(tokens.orders_token if orders_token else tokens.token)
        return
    link = session.run(operations.sign_in).link
    session.console.out(link)
    if not no_open and not _open(link, session.rt.environ):
        session.console.warn("found no browser to start. Open the link within 10 minutes.")


def _open(link: str, environ: Mapping[str, str]) -> bool:
    """Start a browser. `webbrowser` would read the process's environment, and knows no WSL."""
    openers = [environ.get("BROWSER", "")]
    if sys.platform == "darwin":
        openers.append("open")
    if "WSL_DISTRO_NAME" in environ:
        openers += ["wslview", "rundll32.exe"]
    if "DISPLAY" in environ or "WAYLAND_DISPLAY" in environ:
        openers.append("xdg-open")
    for opener in filter(None, openers):
        if program := shutil.which(opener, path=environ.get("PATH")):
            silent = subprocess.DEVNULL
            subprocess.Popen(
                [program, *_ARGUMENTS.get(opener, ()), link],
                env=environ,
                stdin=silent,
                stdout=silent,
                stderr=silent,
                start_new_session=True,
            )
            return True
    return False
