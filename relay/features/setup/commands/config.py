"""`relay config`."""

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.setup.listing import shown
from relay.features.setup.operations import settings as operations


@click.command()
@json_option
@pass_session
def config(session: Session, as_json: bool) -> None:
    """Show every setting in force, and where it came from.

    Secrets are masked. A token is shown as a fingerprint, to compare between devices.
    """
    found, console = session.run(operations.config), session.console
    if as_json:
        console.json(found)
        return
    console.out(f"Settings are in {found.config_folder}, and state is in {found.state_folder}.")
    by_origin: dict[str, list[str]] = {origin: [] for origin in found.origins}
    for setting in found.settings:
        by_origin.setdefault(setting.origin, []).append(f"{setting.name} = {shown(setting.value)}")
    for origin, lines in by_origin.items():
        if lines:
            console.out("\n  ".join([f"\nFrom {origin}:", *lines]))
