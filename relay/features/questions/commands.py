"""`relay ask`, `relay questions` and `relay answer`."""

import click

from relay.errors import OrderFailed, RelayError
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.questions import operations


@click.command()
@click.argument("text", nargs=-1)
@click.option("--choice", "choices", multiple=True, metavar="LABEL", help="A button. Repeatable.")
@click.option("--yes-no", is_flag=True, help="Offer Yes and No, and exit 3 for all but Yes.")
@click.option("--wait", type=DURATION, help="When the question expires (1h).")
@json_option
@pass_session
def ask(
    session: Session,
    text: tuple[str, ...],
    choices: tuple[str, ...],
    yes_no: bool,
    wait: float | None,
    as_json: bool,
) -> None:
    """Ask the owner in the chat, and print the answer.

    With no TEXT, the question is standard input. Exit 124 if it expires.
    """
    console = session.console
    words = " ".join(text) if text else console.read_text("the question")
    reply = session.run(operations.ask, text=words, choices=choices, yes_no=yes_no, wait=wait)
    if as_json:
        console.json(reply)
    else:
        console.out(reply.answer or "")
    if yes_no and not reply.is_yes:
        raise click.exceptions.Exit(OrderFailed.exit_code)


@click.command()
@json_option
@pass_session
def questions(session: Session, as_json: bool) -> None:
    """List the open questions, each in full."""
    found = session.run(operations.list_questions).questions
    for view in found:
        if as_json:
            session.console.json(view)
        else:
            until = session.local(view.deadline)
            head = f"{view.id[:8]}  {view.asker} asks, until {until}"
            lines = filter(None, (view.text, view.detail, " | ".join(view.choices)))
            session.console.out("\n".join((head, *lines)).replace("\n", "\n    "))
    if not found and not as_json:
        session.console.out("No question is open.")


@click.command()
@click.argument("question_id", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@pass_session
def answer(session: Session, question_id: str, text: tuple[str, ...]) -> None:
    """Answer a question yourself, at a terminal.

    TEXT is one of its choices, or any words.
    """
    if not session.console.stdin_is_terminal:
        raise RelayError(
            "only the owner answers a question, and there is no terminal here. Answer in the "
            "chat, on the page, or at a terminal."
        )
    reply = session.run(operations.answer, id=question_id, text=" ".join(text))
    session.console.out(f"{reply.id[:8]} {reply.state}: {reply.answer}")
