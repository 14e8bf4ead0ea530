"""`send`, `reply` and `update`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from relay.errors import OrderFailed, RelayError, TimedOut, UsageError
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.faces.cli.words import TextCommand
from relay.features.messages.commands.receive import report_outcome
from relay.features.messages.model import LARGEST_TEXT
from relay.features.messages.operations import receive as receive_operations
from relay.features.messages.operations import send as operations
from relay.features.messages.sending.guards import WINDOW_SECONDS
from relay.features.messages.views import MessageDetails, MessageView
from relay.operations.steps import Steps
from relay.protocol.header import MessageType, parse_type

_CONTENT_OPTIONS = (
    click.option(
        "--file",
        "files",
        multiple=True,
        type=click.Path(path_type=Path, readable=False),
        help="Attach a file of up to 20 MiB. Repeatable.",
    ),
    click.option("--failed", is_flag=True, help="This 결과 says that the work failed."),
    click.option(
        "--queue", is_flag=True, help="Exit 0 once it is on disk; the daemon does the rest."
    ),
    click.option("--confirm", type=DURATION, help="Wait until the destination's daemon has it."),
    click.option("--silent", is_flag=True, help="Do not buzz the phone."),
    click.option("--key", help="Skip it if a message under this key is in the history."),
    click.option("--again", is_flag=True, help="Send it even if it is a duplicate."),
    json_option,
)


def _content_options(command: Callable[..., object]) -> Callable[..., object]:
    for option in reversed(_CONTENT_OPTIONS):
        command = option(command)
    return command


@click.command(cls=TextCommand)
@click.argument("sender", metavar="FROM")
@click.argument("recipient", metavar="TO")
@click.argument("kind", metavar="TYPE")
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@click.option("--wait", type=DURATION, help="For a 명령: wait for its result, and print it.")
@click.option("--deadline", type=DURATION, help="For a 명령: when it expires, such as 10m (24h).")
@click.option(
    "--re", metavar="ID", help="The 명령 that a 결과 answers, or that another type belongs to."
)
@_content_options
@pass_session
def send(
    session: Session,
    /,
    kind: str,
    words: tuple[str, ...],
    wait: float | None,
    confirm: float | None,
    as_json: bool,
    **fields: Any,
) -> Steps[None]:
    """Show a message in the chat, and deliver it to another device.

    FROM and TO are DEVICE or DEVICE/AGENT. TYPE is 명령 (order), 결과 (result), 알림 (notice) or
    상태 (status). TEXT `-` reads standard input. It prints the message's id.

    \b
      relay send macbook wsl 명령 make test
      relay send --wait 10m macbook wsl/web 명령 'deploy the site'
      tail build.log | relay send wsl macbook 알림 -

    Exit 0: Telegram accepted it. 1: the destination will not get it. 2: wrong usage.
    3: the 명령 that was waited for failed. 124: a wait ran out, and the message stands.
    """
    if wait is not None and parse_type(kind) is not MessageType.ORDER:
        raise UsageError("--wait is for a 명령. To wait for delivery, use --confirm.")
    _require_daemon(session, "--wait" if wait is not None else "--confirm" * (confirm is not None))
    sent = session.run(operations.send, type=kind, text=_text(session, words), **fields)
    return _follow_up(session, sent, confirm, wait, as_json)


@click.command(cls=TextCommand)
@click.argument("message_id", metavar="ID")
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@_content_options
@pass_session
def reply(
    session: Session,
    /,
    message_id: str,
    words: tuple[str, ...],
    confirm: float | None,
    as_json: bool,
    **fields: Any,
) -> Steps[None]:
    """Answer a 명령 with its 결과, which closes it.

    TEXT `-` reads standard input. The exit codes are those of `relay send`.
    """
    _require_daemon(session, "--confirm" * (confirm is not None))
    sent = session.run(operations.reply, id=message_id, text=_text(session, words), **fields)
    return _follow_up(session, sent, confirm, None, as_json)


@click.command(cls=TextCommand)
@click.argument("message_id", metavar="ID")
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@json_option
@pass_session
def update(session: Session, message_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Say how the work on a 명령 is going, and leave it open.

    Whoever waits for the 명령 sees it at once. TEXT `-` reads standard input.
    """
    made = session.run(operations.update, id=message_id, text=_text(session, words))
    print_sent(session, MessageDetails(**dict(made.message)), as_json)


def _text(session: Session, words: tuple[str, ...]) -> str:
    if words != ("-",):
        return " ".join(words)
    text = session.console.read_text("the message", LARGEST_TEXT + len("\r\n"))
    return text.removesuffix("\r\n" if text.endswith("\r\n") else "\n")


def _require_daemon(session: Session, option: str) -> None:
    # If a daemon took this call and then died, the message may already be on its way.
    if option and not session.rt.daemon_is_running() and not operations.has_begun(session.context):
        raise RelayError(
            f"{option} needs this device's daemon, so nothing was sent. "
            "Start it with `relay service start`, or leave the option out."
        )


def _follow_up(
    session: Session,
    sent: operations.Sent,
    confirm: float | None,
    wait: float | None,
    as_json: bool,
) -> Steps[None]:
    message = sent.message
    if sent.duplicate:
        why = "the same key" if sent.by_key else f"identical message within {WINDOW_SECONDS}s"
        session.console.err(f"(dedup: {why}, skipping)")
    if not as_json:
        print_sent(session, message, as_json)
    try:
        if confirm is not None:
            message = yield from session.steps(
                receive_operations.confirm, id=message.id, wait=confirm
            )
        if wait is not None:
            yield from report_outcome(session, message.id, wait, as_json)
            return
    except OrderFailed:
        raise
    except RelayError as error:
        if as_json:
            print_sent(session, message, as_json)
        # Not exit 1, which would say that the message was not sent.
        aside = "" if isinstance(error, TimedOut) else f" {message.id} was sent, and stands."
        raise TimedOut(f"{error}{aside}") from None
    if as_json:
        print_sent(session, message, as_json)


def print_sent(session: Session, message: MessageView, as_json: bool) -> None:
    # The message has been sent, and a closed pipe must not make it look as if it had not.
    if as_json:
        session.console.json(message, receipt="sent", needed=False)
    else:
        session.console.out(message.id, receipt="sent", needed=False)
