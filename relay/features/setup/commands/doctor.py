"""`relay doctor`."""

from collections import Counter
from dataclasses import replace
from functools import partial

import click

from relay.faces.cli.prompts import ask
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.setup.operations import settings as operations


@click.command()
@click.option("--live", is_flag=True, help="Also post, pin, edit and time each lane, then tidy up.")
@click.option("--wait", type=DURATION, help="With --live: how long each test may take (30 s).")
@json_option
@pass_session
def doctor(session: Session, live: bool, wait: float | None, as_json: bool) -> None:
    """Find what is wrong, and say how to mend it.

    Without --live it sends nothing. Exit 1 if any check fails; warnings do not count.
    """
    console = session.console
    # Another device's findings come all at once, and this one's as they are made.
    is_streamed = not as_json and session.on is None
    if is_streamed:
        session.context = replace(session.context, tell=console.out)
    if console.stdin_is_terminal and console.stderr_is_terminal:
        session.context = replace(session.context, ask=partial(ask, console))
    found = session.run(operations.doctor, live=live, wait=wait)
    if as_json:
        console.json(found)
    else:
        for check in () if is_streamed else found.checks:
            console.out(check.line())
        count = Counter(check.status for check in found.checks)
        console.out(
            f"\n{count['ok']} ok, {count['warn']} to look at, {count['fail']} failed, "
            f"{count['skip']} skipped."
        )
    if not found.ok:
        raise click.exceptions.Exit(1)
