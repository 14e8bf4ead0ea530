"""Starting and quitting agents from the chat: `/new`, and the buttons of cards and of `/agents`.

`/new` is one post, which each tap rewrites. A button's data is the choices so far: the device, the
project, the program, and `new` or `last`. Names go by their digests, since they may not fit.
"""

from collections.abc import Iterable

from relay.errors import RelayError, UsageError
from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.agents import api as agents
from relay.features.agents.api import AgentRequest, DeviceRequest, Projects, StartRequest
from relay.features.conversation import errands
from relay.features.conversation.errands import Shown, errand
from relay.features.conversation.routing import (
    agent_by_key,
    known_agents,
    note_started,
    note_starting,
)
from relay.features.messages.api import IdRequest, get_message, stop
from relay.operations.context import Context
from relay.operations.dispatch import call, parse
from relay.operations.models import Result
from relay.operations.registry import operation
from relay.protocol.addresses import Address
from relay.protocol.language import phrase
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.settings.routing import fingerprint
from relay.sync.peers import has_been_seen
from relay.telegram.post import Button, Post

# Long enough for the owner to answer a prompt on its screen.
_JOIN_SECONDS = 5 * MINUTE
_PAGE = 20
# A phone makes a long dash of two hyphens.
_WORKTREE_FLAGS = ("--worktree", "—worktree")


# mypy reaches these before it has inferred the operations, which are imported late.
@errand("start", agents.start_agent)  # type: ignore[has-type, unused-ignore]
def _start(rt: Runtime, request: StartRequest, done: agents.StartOutcome) -> Shown:
    note_started(rt, done.address)
    if done.was_running and not request.worktree:
        return rt.tr(
            "{agent} is running already. For a second agent, in a git worktree, add a name: "
            "/new {agent} fix",
            agent=done.address,
        )
    if done.was_running:
        return rt.tr("{agent} is running already.", agent=done.address)
    if done.is_resumed:
        return rt.tr("{agent} is back in its last conversation.", agent=done.address)
    if request.resume:
        return rt.tr("{agent} starts afresh, in a new conversation.", agent=done.address)
    return rt.tr("{agent} has started.", agent=done.address)


@errand("quit", agents.quit_agent)  # type: ignore[has-type, unused-ignore]
def _quit(rt: Runtime, request: AgentRequest, done: agents.AgentOutcome) -> Shown:
    return f"{done.address} {rt.tr(done.outcome)}"


@errand("projects", agents.list_projects)  # type: ignore[has-type, unused-ignore]
def _list_projects(rt: Runtime, request: DeviceRequest, found: Projects) -> Shown:
    rt.db.remember(_key(found.device), found.model_dump(mode="json"))
    return _which_project(rt, found, 0)


@operation("conversation.stop", remote=True)
def stop_order(context: Context, request: IdRequest) -> Result:
    """Stop an order of this device's, for the owner in another's chat."""
    stop(context, request)
    return Result()


@errand("stop", stop_order)
def _stop(rt: Runtime, request: IdRequest, done: Result) -> Shown:
    return None


def _on_new(context: Context, said: Said) -> Post | None:
    rt = context.rt
    if "/" in said.rest:
        _start_by_name(context, said)
        return None
    devices = (
        [rt.settings.table.find(said.rest.strip()).name] if said.rest.strip() else _devices(rt)
    )
    if devices[1:]:
        choices = [(name, fingerprint(name)) for name in devices]
        return _menu(rt.tr("On which device?"), choices)
    _list_projects.begin(context, said, DeviceRequest(device=devices[0]))
    return None


def _start_by_name(context: Context, said: Said) -> None:
    """`/new wsl/shop`, or `/new wsl/shop fix` for a worktree. The command line's flag may stay."""
    rt = context.rt
    address, *worktree = (word for word in said.rest.split() if word not in _WORKTREE_FLAGS)
    if "/" not in address or worktree[1:]:
        raise UsageError(rt.tr("name a project, and perhaps a worktree, as in: /new wsl/api fix"))
    fields = {"address": address, "worktree": next(iter(worktree), None), "wait": _JOIN_SECONDS}
    _begin_start(context, said, parse(StartRequest, fields))


def _on_new_tap(context: Context, tap: Tap) -> None:
    rt, (device_key, *chosen) = context.rt, tap.data.split(":")
    device = next((name for name in _devices(rt) if fingerprint(name) == device_key), None)
    if device and not chosen:
        _list_projects.begin(context, tap, DeviceRequest(device=device), edits=True)
        return
    if not (device and (listed := rt.db.recall(_key(device)))):
        raise errands.stale(rt)
    found = Projects.model_validate(listed)
    match step := _next_step(rt, found, tap.data, chosen):
        case Post():
            errands.rewrite(rt, tap, step)
        case StartRequest():
            errands.rewrite(rt, tap, Post(rt.tr("Starting {agent}…", agent=step.address)))
            _begin_start(context, tap, step, edits=True)


def _next_step(rt: Runtime, found: Projects, data: str, chosen: list[str]) -> Post | StartRequest:
    """Return the next question, or else what to start. A question with one answer is skipped."""
    if chosen[0] == "from" and chosen[-1].isdecimal():
        return _which_project(rt, found, int(chosen[-1]))
    project = next((each for each in found.projects if fingerprint(each.name) == chosen[0]), None)
    if project is None:
        raise errands.stale(rt)
    address = f"{found.device}/{project.name}"
    programs = {project.program: project.program} if project.has_command else {}
    programs |= found.programs
    if not chosen[1:]:
        if len(programs) < 2 or project.is_running:
            return _next_step(rt, found, f"{data}:", [*chosen, ""])
        usual_first = sorted(programs, key=lambda name: name != project.program)
        choices = [(programs[n], f"{data}:{n if n in found.programs else ''}") for n in usual_first]
        return _menu(rt.tr("{agent}: with which program?", agent=address), choices)
    only = next(iter(programs)) if len(programs) == 1 else project.program
    program = chosen[1] or only
    if not chosen[2:] and project.resumable == program and not project.is_running:
        choices = [(rt.tr("New"), f"{data}:new"), (rt.tr("The last one"), f"{data}:last")]
        return _menu(rt.tr("{agent}: which conversation?", agent=address), choices)
    resume = chosen[2:] == ["last"]
    return StartRequest(address=address, program=program, resume=resume, wait=_JOIN_SECONDS)


def _which_project(rt: Runtime, found: Projects, first: int) -> Post:
    if not found.projects:
        return Post(
            rt.tr(
                "{device} has no projects. Name the folder that holds them in its setting "
                "“projects”, or open an agent in one there.",
                device=found.device,
            )
        )
    device, end = fingerprint(found.device), first + _PAGE
    choices = [
        (each.name + " ●" * each.is_running, f"{device}:{fingerprint(each.name)}")
        for each in found.projects[first:end]
    ]
    choices += [(rt.tr("More…"), f"{device}:from:{end}")] * (end < len(found.projects))
    return _menu(rt.tr("{device}: in which project?", device=found.device), choices)


def _menu(question: str, choices: Iterable[tuple[str, str]]) -> Post:
    buttons = [Button(label, f"new:{data}") for label, data in choices]
    return Post(question, buttons=[buttons[at : at + 2] for at in range(0, len(buttons), 2)])


def _devices(rt: Runtime) -> list[str]:
    peers = [name for name in rt.settings.peers if has_been_seen(rt.db, name)]
    return [rt.settings.require_device(), *peers]


def _key(device: str) -> str:
    return f"conversation.projects.{device}"


def _begin_start(
    context: Context, asked: Said | Tap, request: StartRequest, *, edits: bool = False
) -> None:
    """What the owner writes next is for the agent that they have just started."""
    rt = context.rt
    device, project = request.resolve(rt.settings)
    name = f"{project}-{request.worktree}" if request.worktree else project
    with rt.db.transaction():
        _start.begin(context, asked, request, edits=edits)
        note_starting(rt, asked.sent, Address(device, name))


def _start_by_tap(context: Context, tap: Tap, address: Address, *, resume: bool) -> str:
    request = StartRequest(address=str(address), resume=resume, wait=_JOIN_SECONDS)
    _begin_start(context, tap, request)
    return context.rt.tr("Starting {agent}…", agent=address)


def _on_start_tap(context: Context, tap: Tap) -> str:
    order = get_message(context.rt, tap.data)
    if not (order and order.is_pending) or order.taken_at or order.stop_requested:
        raise errands.stale(context.rt)
    return _start_by_tap(context, tap, errands.agent_of(context.rt, tap.data), resume=True)


def _stop_by_tap(context: Context, tap: Tap, order_id: str) -> None:
    """A roster also names the orders that others gave there, which this device does not have."""
    rt = context.rt
    workers = [each for each, entry in known_agents(rt).items() if entry.message_id == order_id]
    if get_message(rt, order_id):
        call(stop, context, {"id": order_id})
    elif workers:
        _stop.begin(context, tap, IdRequest(id=order_id), on=workers[0].device)
    else:
        raise errands.stale(rt)


def _on_agents_tap(context: Context, tap: Tap) -> str | None:
    rt, (verb, _, key) = context.rt, tap.data.partition(":")
    if verb == "stop":
        _stop_by_tap(context, tap, key)
        return rt.tr("Stopping it.")
    address = agent_by_key(rt, key)
    if address is None or verb not in ("start", "quit"):
        raise RelayError(rt.tr("that agent is no longer known. Send /agents again."))
    if verb == "start":
        return _start_by_tap(context, tap, address, resume=False)
    _quit.begin(context, tap, AgentRequest(address=str(address)))
    return None


CHAT: ChatPart = ChatPart(
    commands=[Command("new", phrase("Start an agent in a project"), _on_new, acts=True)],
    taps={"new": _on_new_tap, "start": _on_start_tap, "agents": _on_agents_tap},
)
