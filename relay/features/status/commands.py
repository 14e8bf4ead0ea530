"""`relay status`."""

import click

from relay.errors import SettingsError, StoreError
from relay.faces.cli.session import Session, json_option, pass_session
from relay.features.messages.api import print_messages
from relay.features.status import operations
from relay.features.status.operations import DeviceStatus, PeerStatus
from relay.system.health import ask_health


@click.command()
@json_option
@pass_session
def status(session: Session, as_json: bool) -> None:
    """Show the daemon, the other devices, and open and failed orders."""
    console = session.console
    try:
        found = session.run(operations.status)
    except (SettingsError, StoreError) as error:
        if session.on is None:
            answers = ask_health(session.rt.paths.state) is not None
            if as_json:
                console.json({"daemon": answers, "error": str(error)})
            elif answers:
                console.out("The daemon is running on its last good settings.")
        raise
    if as_json:
        console.json(found)
        return
    console.out("\n".join(_summary(found)) + "\n")
    headings = ("PEER", "LAST SEEN", "VERSION", "LANE", "BACKLOG")
    console.table(headings, [_peer_row(found, peer) for peer in found.peers])
    for peer in found.peers:
        if peer.problem and peer.problem != found.telegram.problem:
            console.out(f"! {peer.name}: {peer.problem}")
        for difference in peer.drift:
            console.out(f"! {difference.text}. {difference.fix}")
    lists = {
        f"Open orders: {found.open_count}": found.open_commands,
        "Failed in the last 7 days:": found.failed_commands,
    }
    for title, orders in lists.items():
        if orders:
            console.out(f"\n{title}")
            print_messages(session, orders)


def _summary(found: DeviceStatus) -> list[str]:
    daemon = "not running. Start it with `relay service start`, or `relay daemon`."
    if found.daemon:
        daemon = f"running for {found.since(found.daemon_started)}"
    if found.daemon_outdated:
        daemon += ", but on other code than is installed. Run `relay service install`."
    telegram = found.telegram
    answered = f"last answer {found.since(telegram.last_success)} ago"
    if not telegram.ok:
        answered = f"{telegram.problem}{f' ({answered})' if telegram.last_success else ''}"
    rows = [
        ("device", f"{found.device or 'not set'}, relay {_version(found.version, found.commit)}"),
        ("daemon", daemon),
        ("telegram", f"ok, {answered}" if telegram.ok else answered),
        ("waiting", f"{found.untaken} to take{_how_to_take(found)}, {found.queued_lines} to post"),
        *found.lines.items(),
    ]
    lines = [f"{label:<10}{text}" for label, text in rows]
    lines += [f"! {brake}. Run `relay resume`." for brake in found.brakes()]
    for name, part in found.parts.items():
        restarts = f" (restarted {part.restarts} times)" if part.restarts else ""
        if part.problem or part.note or restarts:
            text = part.problem or part.note or "ok"
            lines.append(f"{'!' if part.problem else '·'} {name}: {text}{restarts}")
    return lines


def _how_to_take(found: DeviceStatus) -> str:
    ways = [
        f"{count} with `relay recv{f' --as {agent}' if agent else ''}`"
        for address, count in found.for_recv.items()
        for agent in [address.partition("/")[2]]
    ]
    return f" ({', '.join(ways)})" if ways else ""


def _peer_row(found: DeviceStatus, peer: PeerStatus) -> tuple[object, ...]:
    seen = f"{found.since(peer.last_seen)} ago" if peer.last_seen else "never"
    seen += ", stopped" * peer.stopped
    version = _version(peer.version, peer.commit) if peer.version else "-"
    return f"{peer.emoji} {peer.name}", seen, version, peer.lane or "-", peer.backlog


def _version(version: str, commit: str | None) -> str:
    return f"{version} ({commit})" if commit else version
