"""`relay agents`, `relay agent …`, and `relay hook`, the callback that agent programs run."""

from typing import Any

import click

from relay.faces.cli.session import DURATION, Session, json_option, pass_session
from relay.features.agents import operations
from relay.features.agents.programs import INSTALLABLE
from relay.features.agents.programs.base import Callback
from relay.features.agents.starting import watching
from relay.protocol.times import span
from relay.system.logs import log
from relay.system.processes import environment_of

_LARGEST_CALLBACK_INPUT = 15 << 20
_program_argument = click.argument("program", type=click.Choice(list(INSTALLABLE)), required=False)


@click.command()
@json_option
@pass_session
def agents(session: Session, as_json: bool) -> None:
    """List the agents of every device."""
    found = session.run(operations.list_agents).agents
    if as_json:
        for each in found:
            session.console.json(each)
    elif found:
        session.console.table(
            ("ADDRESS", "ENGINE", "ACTIVITY", "SINCE", "ORDER", "HEARD", "FOLDER"),
            [
                (
                    *(each.address, each.engine, each.activity),
                    each.since and session.local(each.since),
                    each.message_id,
                    f"{span(each.age)} ago" if each.age else "now",
                    each.folder,
                )
                for each in found
            ],
        )
        for each in found:
            if usage := _usage(session, each):
                session.console.out(f"  {each.address}: {usage}")
        for each in found:
            if each.problem:
                session.console.out(f"! {each.address}: {each.problem}")
    else:
        session.console.err("No agent has joined. Run `relay agent install`, and then start one.")


def _usage(session: Session, agent: operations.AgentView) -> str:
    usage, at = agent.usage, agent.resumes_at
    facts = [f"limited until {session.local(at)}"] if at else []
    for window in usage.windows:
        reset = f" (resets {session.local(window.resets_at)})" if window.resets_at else ""
        facts.append(f"{window.name} {window.percent}% used{reset}")
    facts += [f"conversation {usage.context}% full"] * (usage.context is not None)
    return ", ".join([*facts, usage.model] if usage.model else facts)


@click.group()
def agent() -> None:
    """Set up Claude Code and Codex, or start, watch or quit an agent."""


@agent.command()
@_program_argument
@json_option
@pass_session
def install(session: Session, program: str | None, as_json: bool) -> None:
    """Let a program's agents join.

    This adds relay's hooks, tools and skill to its settings.
    """
    _report(session, session.run(operations.install, engine=program), as_json, "is set up")


@agent.command()
@_program_argument
@json_option
@pass_session
def uninstall(session: Session, program: str | None, as_json: bool) -> None:
    """Take out what `install` added."""
    _report(session, session.run(operations.uninstall, engine=program), as_json, "will not join")


@agent.command()
@click.argument("address")
@click.option(
    "--program", metavar="NAME", help="Such as codex.  [default: the last one used there]"
)
@click.option("--worktree", metavar="NAME", help="Work in a git worktree, as PROJECT-NAME.")
@click.option("--resume", is_flag=True, help="Go on with its last conversation.")
@click.option("--wait", type=DURATION, help="How long it may take to join.  [default: 30s]")
@pass_session
def start(session: Session, /, **request: Any) -> None:
    """Start an agent in a project of its device, such as wsl/blog."""
    done = session.run(operations.start_agent, **request)
    session.console.out(f"{done.address} {done.outcome}")


@agent.command("quit")
@click.argument("address")
@pass_session
def quit_(session: Session, address: str) -> None:
    """End an agent's program. Its open orders stall."""
    done = session.run(operations.quit_agent, address=address)
    session.console.out(f"{done.address} {done.outcome}")


@agent.command()
@click.argument("address")
@pass_session
def watch(session: Session, address: str) -> None:
    """Show an agent of this device at work.

    You see its conversation, or its terminal in tmux.
    """
    found = operations.AgentRequest(address=address).resolve(session.rt.settings)
    for line in watching.watch(session.rt, found):
        session.console.out(line)


@click.command(hidden=True)
@click.argument("engine")
@click.argument("event")
@click.argument("parent_pid", type=int)
@pass_session
def hook(session: Session, engine: str, event: str, parent_pid: int) -> None:
    """What `relay agent install` has a program run. The launcher adds PARENT_PID."""
    try:
        context, payload = session.context, session.console.read_in(_LARGEST_CALLBACK_INPUT)
        variables = {**environment_of(context.pid), **context.variables}
        output = INSTALLABLE[engine].respond(
            session.rt, Callback(event, payload, parent_pid, variables)
        )
    except Exception as error:  # A fault here must never break the agent.
        log.warning("agent.callback_ignored", callback=event[:40], cause=type(error).__name__)
        return
    if output:
        session.console.json(output)


def _report(session: Session, done: operations.Installations, as_json: bool, state: str) -> None:
    for each in done.programs:
        if as_json:
            session.console.json(each)
            continue
        advice = each.next_step if each.changed else "Nothing had to change."
        session.console.out(f"{each.title} {state}. {advice or ''}".rstrip())
        # The many files of a mod are listed as their folder.
        mod = INSTALLABLE[each.engine].mod_folder(session.rt)
        for path in dict.fromkeys(mod if mod in file.parents else file for file in each.changed):
            session.console.out(f"  changed {path}")
        if each.kept:
            session.console.out(f"  The files as they were are in {each.kept}")
