"""`relay board`: the work board."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from relay.faces.cli.session import DURATION, Session, json_option
from relay.features.board import operations
from relay.features.board.items import split_ids
from relay.operations.registry import Operation, Q, R

NOTHING_LEARNED = "(Learned·knowledge 없음)"


def _folder(_: click.Context, __: click.Parameter, value: str | None) -> Path | None:
    # An unset shell variable must not start a board in the current folder.
    if value == "":
        raise click.BadParameter("it is empty. Give a folder.")
    return None if value is None else Path(value)


dir_option = click.option(
    "--dir",
    "folder",
    type=click.Path(readable=False),
    callback=_folder,
    help="Use the board in this folder, on this device.",
)
by_option = click.option("--by", required=True, metavar="WORKER", help="The worker's name.")
id_argument = click.argument("id")
ENGINES = click.Choice(get_args(operations.Engine))


@dataclass(frozen=True)
class BoardSession:
    """A session, with the options that every board command takes."""

    session: Session
    folder: Path | None
    as_json: bool

    def run(self, operation: Operation[Q, R], **fields: Any) -> R:
        """Run an operation on the board that the options and the settings select."""
        return self.session.run(operation, dir=self.folder, **fields)

    def read(self, what: str) -> str:
        return self.session.console.read_text(what)

    def answer(self, data: object, text: str | None = None) -> None:
        """Print `text`, or `data` if there is none or JSON was asked for."""
        if self.as_json or text is None:
            self.session.console.json(data)
        else:
            self.session.console.out(text.rstrip("\n"))


@click.group(invoke_without_command=True)
@dir_option
@json_option
@click.pass_context
def board(ctx: click.Context, folder: Path | None, as_json: bool) -> None:
    """Share work between agents.

    A lead posts items, and workers claim and finish them. With no command, print the board.
    """
    ctx.obj = BoardSession(ctx.obj, folder, as_json)
    if ctx.invoked_subcommand is None:
        ctx.invoke(print_board)


def command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """Declare a board command. `--dir` and `--json` may stand before its name or after it."""

    def declare(function: Callable[..., None]) -> click.Command:
        @wraps(function)
        def run(call: BoardSession, /, folder: Path | None, as_json: bool, **fields: Any) -> None:
            merged = replace(call, folder=folder or call.folder, as_json=as_json or call.as_json)
            function(merged, **fields)

        return json_option(dir_option(board.command(name)(click.pass_obj(run))))

    return declare


@command("board")
def print_board(call: BoardSession) -> None:
    """Print the board, and write it to BOARD.md."""
    found = call.run(operations.refresh)
    call.answer(found, found.text)


@command("run-create")
@click.option("--objective", required=True, help="What the run is to achieve.")
def run_create(call: BoardSession, objective: str) -> None:
    """Start a run, and print its id."""
    fields = call.run(operations.run_create, objective=objective).fields
    call.answer(fields, fields["id"])


@command("post")
@click.option("--title", required=True, help="One line.")
@click.option("--run", metavar="ID", help="The run that it belongs to.")
@click.option("--role", help="Who should do it, such as coder. An agent with that role is woken.")
@click.option("--agent", type=ENGINES, help="The program that should do it.")
@click.option(
    "--to", metavar="WORKER", help="Whom it is meant for (any). DEVICE/AGENT wakes that agent."
)
@click.option("--from", "sender", metavar="NAME", help="Who posts it (lead).")
@click.option("--depends", metavar="ID,ID", multiple=True, help="Items that must succeed first.")
@click.option("--thread", metavar="ID", help="For a later round, the thread's first item.")
@click.option("--kind", type=click.Choice(get_args(operations.Kind)), help="What it is (task).")
@click.option("--ref", help="A file, commit or link to start from.")
@click.option(
    "--expires",
    metavar="DAYS",
    type=click.IntRange(0, 36500),
    help="Record an expiry date this far ahead (7). It is not enforced.",
)
def post(call: BoardSession, depends: tuple[str, ...], **given: Any) -> None:
    """Post an item, and print its id. Its Ask is standard input."""
    ids = split_ids(",".join(depends))
    fields = call.run(operations.post, ask=call.read("the Ask"), depends=ids, **given).fields
    call.answer(fields, fields["id"])


@command("claim")
@id_argument
@by_option
def claim(call: BoardSession, **given: Any) -> None:
    """Take an open item, and print its front matter as JSON."""
    call.answer(call.run(operations.claim, **given).fields)


@command("next")
@by_option
@click.option("--role", help="Pass over items that name another role.")
@click.option("--agent", type=ENGINES, help="Pass over items that name another program.")
@click.option("--wait", type=DURATION, help="Wait this long for one, then exit 124.")
def claim_next(call: BoardSession, **given: Any) -> None:
    """Claim the oldest ready item that is meant for a worker."""
    call.answer(call.run(operations.claim_next, **given).fields)


@command("done")
@id_argument
@by_option
@click.option(
    "--outcome",
    required=True,
    type=click.Choice(get_args(operations.Outcome)),
    help="How the work ended.",
)
def done(call: BoardSession, **given: Any) -> None:
    """Finish an item. Give `## Result` and `## Learned` on standard input."""
    call.answer(call.run(operations.done, report=call.read("the Result"), **given).fields)


@command("note")
@click.option("--run", required=True, metavar="ID", help="The run whose log gets it.")
@by_option
@click.option(
    "--type",
    required=True,
    type=click.Choice(get_args(operations.NoteType)),
    help="What kind of note it is.",
)
def note(call: BoardSession, **given: Any) -> None:
    """Add one line from standard input to a run's log."""
    call.answer(call.run(operations.note, text=call.read("the note"), **given), "noted")


@command("checkpoint")
@by_option
def checkpoint(call: BoardSession, by: str) -> None:
    """Save a worker's progress, from standard input."""
    saved = call.run(operations.checkpoint, by=by, text=call.read("the checkpoint"))
    call.answer(saved, saved.path)


@command("release")
@id_argument
def release(call: BoardSession, **given: Any) -> None:
    """Open a claimed item again. This is for the lead."""
    fields = call.run(operations.release, **given).fields
    call.answer(fields, f"{fields['id']} → open")


@command("sweep")
@click.option("--dry-run", is_flag=True, help="Print the same, and change nothing.")
def sweep(call: BoardSession, dry_run: bool) -> None:
    """Print what was learned, and archive what is done. This is for the lead."""
    harvest = call.run(operations.sweep, dry_run=dry_run)
    lines = [f"{lesson.item} | {lesson.text}" for lesson in harvest.learned]
    lines += [f"{known.run} | {known.text} ({known.by})" for known in harvest.knowledge]
    call.answer(harvest, "\n".join(lines) or NOTHING_LEARNED)


@command("log")
@click.argument("run")
@click.option("--tail", metavar="N", type=click.IntRange(1), help="How many lines (20).")
def log(call: BoardSession, **given: Any) -> None:
    """Print the end of a run's log."""
    found = call.run(operations.log, **given)
    call.answer(found, "\n".join(found.lines))


@command("show")
@id_argument
@click.option("--full", is_flag=True, help="Add the whole of a Result that was cut.")
def show(call: BoardSession, **given: Any) -> None:
    """Print an item, archived or not."""
    shown = call.run(operations.show, **given)
    call.answer(shown, "\n".join(filter(None, (shown.text, shown.artifact))))


@command("worker")
@click.argument("name")
def worker(call: BoardSession, name: str) -> None:
    """Print a worker's checkpoint."""
    state = call.run(operations.worker, name=name)
    if (holds := ",".join(state.holds)) != state.fields.get("items", "") and not call.as_json:
        call.session.console.warn(f"that has changed: {name} now holds {holds or 'no item'}.")
    call.answer(state, state.text)


@command("brief")
@id_argument
@by_option
def brief(call: BoardSession, **given: Any) -> None:
    """Print the instructions to start a worker with."""
    found = call.run(operations.brief, **given)
    call.answer(found, found.text)


@command("path")
def path(call: BoardSession) -> None:
    """Print the board's folder."""
    found = call.run(operations.path)
    call.answer(found, found.path)
