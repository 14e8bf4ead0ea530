"""Pinging a check, listing the checks, and reporting a wrapped command."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from relay.errors import RelayError
from relay.features.checks import catalogue, pings, store, wording
from relay.features.checks.model import Check, Ping, State
from relay.features.notifications.api import create_notification
from relay.operations.context import Context
from relay.operations.dispatch import dispatch
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps
from relay.protocol.text import composed
from relay.protocol.times import moment
from relay.runtime import Runtime
from relay.sync import peers
from relay.wrapper import Termination

WATCHER_SECONDS = 15.0

CheckName = Annotated[str, Field(max_length=60), AfterValidator(composed)]


class PingRequest(Request):
    name: CheckName = Field(description="The check's name.")
    fail: bool = Field(False, description="Report a failure in place of a success.")


class Pinged(Result):
    ok: bool = True
    forwarded_to: str | None = Field(description="The watcher, if it is another device.")


@operation("checks.ping", remote=True, command="ping")
def ping_check(context: Context, request: PingRequest) -> Pinged:
    """Report to a check that its job has run."""
    return _ping(context, request.name, failed=request.fail)


def _ping(context: Context, name: str, *, failed: bool, detail: str = "") -> Pinged:
    rt = context.rt
    ping = Ping(name=name, at=rt.now(), outcome="failure" if failed else "success", detail=detail)
    watcher = pings.deliver(rt, ping)
    if watcher and not rt.daemon_is_running():
        context.warn(f"it goes to {watcher} once the daemon runs here: `relay service start`.")
    return Pinged(forwarded_to=watcher)


class ChecksRequest(Request):
    everywhere: bool = Field(False, description="Also ask the other devices that watch a check.")


class CheckView(Result):
    """A check, or an `always_on` device, whose `last_ping` is when it was last heard."""

    name: str
    kind: Literal["check", "device"]
    state: State
    last_ping: datetime | None
    watcher: str | None
    expected: str
    due: datetime | None = None
    down_since: datetime | None = None
    detail: str | None = Field(None, description="Markdown that came with the last ping.")


class Checks(Result):
    checks: list[CheckView]


@operation(
    "checks.list",
    read_only=True,
    remote=True,
    command="checks",
    tool="check_list",
    chat=True,
)
def list_checks(context: Context, request: ChecksRequest) -> Steps[Checks]:
    """See whether each watched job has reported on time, and whether always-on devices are up."""
    rt = context.rt
    views = views_here(rt)
    if views and not rt.daemon_is_running():
        context.warn("no daemon is running, so no silence is noticed: `relay service start`.")
    elsewhere = {each for each in catalogue.watchers(rt.settings).values() if each}
    for watcher in sorted(elsewhere - {rt.settings.here}) if request.everywhere else ():
        try:
            asked = dispatch(list_checks, Context(rt), {}, on=watcher, timeout=WATCHER_SECONDS)
            views += [view for view in (yield from asked).checks if view.kind == "check"]
        except RelayError as error:
            context.warn(f"the checks that {watcher} watches are left out: {error}")
    return Checks(checks=views)


def views_here(rt: Runtime) -> list[CheckView]:
    return [*_checks_here(rt), *_devices(rt)]


def status(rt: Runtime) -> dict[str, str]:
    down = [view.name for view in views_here(rt) if view.state == "down"]
    return {"down": ", ".join(down)} if down else {}


def _checks_here(rt: Runtime) -> Iterator[CheckView]:
    now, is_judged = rt.now(), rt.daemon_is_running()
    for name, timetable in catalogue.watched_here(rt.settings).items():
        check = store.check(rt.db, name) or Check(name, counts_from=now)
        if not is_judged:
            check, _ = check.judged(timetable, now)
        yield CheckView(
            name=name,
            kind="check",
            state=check.state(timetable, now),
            last_ping=_moment(check.last_ping),
            watcher=rt.settings.here,
            expected=wording.expected(timetable),
            due=_moment(check.due(timetable)),
            down_since=_moment(check.down_since),
            detail=check.detail or None,
        )


def _devices(rt: Runtime) -> Iterator[CheckView]:
    for name in catalogue.always_on(rt.settings):
        outage, peer = store.outage(rt.db, name), peers.load(rt.db, name)
        seen = peer.presence
        down_since = outage.silent_since if outage and outage.is_down else None
        is_late = seen and not peer.is_awake(rt.now())
        yield CheckView(
            name=name,
            kind="device",
            state="down" if down_since else "late" if is_late else "up" if seen else "new",
            last_ping=_moment(seen.at if seen else None),
            watcher=rt.settings.here,
            expected="always on",
            down_since=_moment(down_since),
        )


def _moment(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else moment(timestamp)


class ReportRunRequest(Request):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    command: list[str]
    ending: Termination
    name: str | None = None
    check: CheckName | None = None
    only_failure: bool = False


@operation("checks.report_run")
def report_run(context: Context, request: ReportRunRequest) -> Result:
    """Tell the owner, or a check, how a command ended."""
    rt, ending = context.rt, request.ending
    if request.check:
        report = wording.run_report(rt, request.command, ending, pings.LEAD)
        try:
            return _ping(context, request.check, failed=ending.code != 0, detail=report)
        except pings.UnknownCheck as error:  # A mistyped name must not hide a failure.
            context.warn(f"{error} The run is logged as a notification.")
    if ending.code or not request.only_failure:
        draft = wording.of_run(rt, request.command, request.name, ending)
        # The launcher repeats a call that the daemon died in, under the same id.
        if warning := create_notification(rt, draft, key=context.id).warning:
            context.warn(warning)
    return Result()
