"""`relay backup` and `relay restore`."""

from pathlib import Path

import click

from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.backups import operations

_file_argument = click.argument("file", type=click.Path(path_type=Path))


@click.command()
@_file_argument
@click.option("--secrets", is_flag=True, help="Include the tokens and passwords too.")
@json_option
@pass_session
def backup(session: Session, file: Path, secrets: bool, as_json: bool) -> None:
    """Save the state and the settings in one file.

    The daemon can keep running. FILE is a gzipped tar that only you can read.
    """
    saved, console = session.run(operations.backup, file=file, secrets=secrets), session.console
    if as_json:
        console.json(saved)
        return
    held = (
        "It holds every token: keep it safe." if secrets else "Tokens and passwords are left out."
    )
    console.out(f"Wrote {saved.file} ({saved.size:,} bytes). {held}")
    for path in saved.elsewhere:
        console.out(f"{path} is outside relay's own folders, so back it up yourself.")


@click.command()
@_file_argument
@click.option("--force", is_flag=True, help="Accept a backup of another device.")
@json_option
@pass_session
def restore(session: Session, file: Path, force: bool, as_json: bool) -> None:
    """Go back to a backup, keeping what it replaces.

    FILE is one that `relay backup` wrote, a copy of the database, or the folder in which an
    earlier restore kept what it replaced. Stop the daemon first.
    """
    done, console = session.run(operations.restore, file=file, force=force), session.console
    if as_json:
        console.json(done)
        return
    what = f"the backup of {session.local(done.made_at)}" if done.made_at else "the database"
    console.out(
        f"Restored {what}." + (f" What it replaced is in {done.kept}." if done.kept else "")
    )
    console.out(
        "Next: `relay doctor`, then `relay service start` or `relay daemon`. An order that was "
        "waiting then begins only once its sender or you have confirmed it."
    )
