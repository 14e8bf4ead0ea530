"""`relay notify`: the notification log, topics and subscriptions."""

import json
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from relay.errors import RelayError
from relay.faces.cli.console import LARGEST_INPUT
from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.notifications import operations
from relay.features.notifications.channels import FORMS
from relay.features.notifications.model import mended
from relay.protocol.encoding import decode_saved
from relay.protocol.text import excerpt
from relay.runtime import Severity

SEVERITY = click.Choice(typing.get_args(Severity), case_sensitive=False)
channel_option = click.option("--channel", "channel_key", required=True, metavar="KEY", help=FORMS)


@click.group()
def notify() -> None:
    """Log notifications and push them; manage topics and subscriptions."""


@notify.command()
@click.argument("headline", metavar="TITLE", required=False)
@click.option("--title", help="The same as TITLE: one line of at most 120 characters.")
@click.option("--body", help="Markdown, or - to read it from standard input.")
@click.option("--file", type=click.Path(path_type=Path), help="Read the body from this file.")
@click.option("--trim", is_flag=True, help="Cut or mend what would be refused, and warn.")
@click.option("--topic", help="An existing topic. Its subscribers get it too.")
@click.option("--severity", type=SEVERITY, help="info by default.")
@click.option("--source", help="Who says so. cron:NAME is pushed as [CRON].")
@click.option("--metadata", metavar="JSON", help="Stored, and never pushed.")
@click.option("--push-channel", "channels", metavar="KEY", multiple=True, help="Only there.")
@click.option("--no-push", is_flag=True, help="Only log it.")
@json_option
@pass_session
def create(
    session: Session,
    /,
    headline: str | None,
    title: str | None,
    body: str | None,
    file: Path | None,
    trim: bool,
    metadata: str | None,
    channels: tuple[str, ...],
    no_push: bool,
    as_json: bool,
    **fields: Any,
) -> None:
    """Log a notification, push it, and print its id."""
    if no_push and channels:
        raise click.UsageError("give --push-channel or --no-push, not both.")
    if (headline is None) == (title is None):
        raise click.UsageError("give one title, as TITLE or with --title.")
    if file and body is not None:
        raise click.UsageError("give --body or --file, not both.")
    fields["title"] = title if headline is None else headline
    fields["body"] = _read_body(session, file, trim=trim) if file or body == "-" else body
    if trim:
        fields |= _trimmed(session, fields)
    receipt = session.run(
        operations.notification_create,
        metadata=None if metadata is None else _read_json(metadata),
        push_channels=list(channels) if channels or no_push else None,
        **fields,
    )
    _report(session, receipt, receipt.id, receipt.warning, as_json=as_json)


def _read_body(session: Session, file: Path | None, *, trim: bool) -> str:
    console, limit = session.console, LARGEST_INPUT
    if file and str(file) != "-":
        with session.context.locate(file).open("rb") as opened:
            data = opened.read(limit)  # More is too long in any encoding.
        try:
            return decode_saved(data, str(file)).replace("\r\n", "\n")
        except RelayError:
            if not trim:
                raise
    elif trim:
        data = console.read_in(limit)
        while console.read_in(limit):  # Or the program that writes it would get SIGPIPE.
            pass
    else:
        return console.read_text("the body")
    return data.decode(errors="surrogateescape")


def _trimmed(session: Session, fields: dict[str, Any]) -> dict[str, Any]:
    given = {name: fields[name] for name in ("title", "body", "topic", "source")}
    trimmed = mended(**given).model_dump(include=set(given))
    if changed := [name for name, text in given.items() if trimmed[name] != text]:
        session.console.warn(f"cut or mended to fit: {', '.join(changed)}.")
    return trimmed


@notify.command()
@click.argument("id")
@json_option
@pass_session
def show(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Print one notification whole."""
    found = session.run(operations.notification_get, **fields)
    when = session.local(found.created_at)
    facts = (found.id, when, found.severity, found.topic, found.source, found.device)
    metadata = found.metadata is not None and json.dumps(found.metadata, ensure_ascii=False)
    parts = (f"{found.title}\n{' · '.join(filter(None, facts))}", found.body, metadata)
    _report(session, found, "\n\n".join(part for part in parts if part), as_json=as_json)


@notify.command()
@click.option("--topic", help="Only this topic.")
@click.option("--source", help="Only this source, such as cron:backup.")
@click.option("--severity", type=SEVERITY, help="Only this severity.")
@click.option("--limit", type=click.IntRange(1), help="10 by default, 100 at most.")
@click.option("--since", metavar="WHEN", help="An age such as 2h, or a date or a time.")
@click.option("--search", metavar="WORDS", help="All must appear, in any case.")
@click.option("--channel", metavar="web:NAME", help="Only what that page was sent.")
@click.option("--before", metavar="ID", help="Older than this one: the next page.")
@json_option
@pass_session
def recent(session: Session, /, as_json: bool, **fields: Any) -> None:
    """List notifications, newest first."""
    found, console = session.run(operations.notification_recent, **fields), session.console
    rows = [
        (n.id, session.local(n.created_at), n.severity, n.topic, n.title)
        for n in found.notifications
    ]
    headings = ("ID", "TIME", "SEVERITY", "TOPIC", "TITLE")
    _list(session, found.notifications, headings, rows, "No notifications.", as_json=as_json)
    if found.next_before and not as_json:
        console.err(f"For older ones, add --before {found.next_before}")


@notify.command()
@click.argument("topic")
@channel_option
@click.option("--description", help="What belongs in a new topic. Mail is sorted by it.")
@json_option
@pass_session
def subscribe(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Send a topic to a channel. This is what creates a topic."""
    done = session.run(operations.channel_subscribe, **fields)
    text = "Subscribed, and created the topic." if done.created_topic else "Subscribed."
    _report(session, done, text, done.warning, as_json=as_json)


@notify.command()
@click.argument("topic")
@channel_option
@json_option
@pass_session
def unsubscribe(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Stop sending a topic to a channel."""
    done = session.run(operations.channel_unsubscribe, **fields)
    text = "Nothing changed." if done.warning else "Unsubscribed."
    if done.deleted_orphan_topic:
        text += " The topic went with its last subscriber; its notifications stay."
    _report(session, done, text, done.warning, as_json=as_json)


@notify.command()
@click.option("--channel", "channel_key", metavar="KEY", help="Only this channel's.")
@click.option("--topic", help="Only this topic's.")
@json_option
@pass_session
def subscriptions(session: Session, /, as_json: bool, **fields: Any) -> None:
    """List which channel gets which topic."""
    found = session.run(operations.channel_subscriptions_list, **fields).subscriptions
    rows = [(each.topic, each.channel_key) for each in found]
    _list(session, found, ("TOPIC", "CHANNEL"), rows, "No subscriptions.", as_json=as_json)


@notify.command()
@click.option("--filter", metavar="TEXT", help="In the name or the description, in any case.")
@json_option
@pass_session
def topics(session: Session, /, as_json: bool, **fields: Any) -> None:
    """List the topics."""
    found = session.run(operations.topic_list, **fields).topics
    rows = [(each.name, each.subscriber_count, excerpt(each.description, 200)) for each in found]
    empty = "No topics. `relay notify subscribe` creates one."
    _list(session, found, ("TOPIC", "SUBSCRIBERS", "DESCRIPTION"), rows, empty, as_json=as_json)


@notify.command()
@click.argument("name")
@json_option
@pass_session
def topic(session: Session, name: str, as_json: bool) -> None:
    """Show a topic's description, subscribers and recent count."""
    found = session.run(operations.topic_get, name=name)
    text = (
        f"{found.name}: {found.description or '(no description)'}\n"
        f"Subscribers: {', '.join(found.subscribers)}\n"
        f"Last 30 days: {found.count_30d:,}"
    )
    _report(session, found, text, as_json=as_json)


@notify.command()
@click.argument("name", metavar="TOPIC_OR_SOURCE")
@click.argument("seconds", metavar="DURATION", type=DURATION)
@json_option
@pass_session
def mute(session: Session, /, as_json: bool, **fields: Any) -> None:
    """Hold pushes for a while, such as 2h. They are still logged."""
    done = session.run(operations.mute, **fields)
    _report(session, done, f"Muted until {session.local(done.until)}.", as_json=as_json)


@notify.command()
@click.argument("name", metavar="TOPIC_OR_SOURCE")
@json_option
@pass_session
def unmute(session: Session, name: str, as_json: bool) -> None:
    """End a mute."""
    done = session.run(operations.unmute, name=name)
    _report(session, done, f"Unmuted. Pushes held: {done.held:,}.", as_json=as_json)


@notify.command()
@json_option
@pass_session
def mutes(session: Session, as_json: bool) -> None:
    """List the mutes."""
    found = session.run(operations.list_mutes).mutes
    rows = [(each.name, session.local(each.until), each.held) for each in found]
    _list(session, found, ("MUTED", "UNTIL", "HELD"), rows, "Nothing is muted.", as_json=as_json)


@notify.command()
@json_option
@pass_session
def mail(session: Session, as_json: bool) -> None:
    """Sort mail into topics, and log each mail.

    Standard input is one raw mail, or an mbox.
    """
    from relay.features.notifications.mail.raw import LARGEST_MAIL, read_mails

    for fields in read_mails(session.console.read_bytes("the mail", LARGEST_MAIL)):
        done = session.run(operations.mail_ingest, **{k: v for k, v in fields.items() if v})
        pairs = zip(done.notification_ids, done.matched or ["(no topic)"], strict=True)
        text = "\n".join((*(f"{made}  {name}" for made, name in pairs), done.reasoning))
        _report(session, done, text, as_json=as_json)


def _report(
    session: Session, result: object, text: str, warning: str | None = None, *, as_json: bool
) -> None:
    if warning:
        session.console.warn(warning)
    if as_json:
        session.console.json(result)
    else:
        session.console.out(text)


def _list(
    session: Session,
    results: Sequence[object],
    headings: Sequence[str],
    rows: Sequence[Sequence[object]],
    empty: str,
    *,
    as_json: bool,
) -> None:
    if as_json:
        for result in results:
            session.console.json(result)
    elif rows:
        session.console.table(headings, rows)
    else:
        session.console.err(empty)


def _read_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too deep or long"
        raise RelayError(
            f"""metadata: it is not JSON ({cause}). Write it like '{{"key": "value"}}'.""",
            field="metadata",
        ) from None
