"""Any program, run once for each message. With `reply = true` it is a worker: it has a run, and
its output is the order's result.
"""

import threading
from dataclasses import dataclass
from pathlib import Path

from relay.errors import RelayError
from relay.features.agents import prompts, store
from relay.features.agents.hook import KEY_START, Hook
from relay.features.agents.runs import Cue, Run
from relay.features.messages.api import (
    Message,
    answer_order,
    confirm_stop,
    get_message,
    is_to_stop,
    set_activity,
    take,
    view,
)
from relay.operations.context import AGENT_VARIABLE, MESSAGE_VARIABLE
from relay.protocol.states import Activity
from relay.protocol.text import is_blank
from relay.runtime import Runtime
from relay.store.changes import Signal
from relay.store.locks import FileLock
from relay.system.programs import Finished, ProgramFailed, end_orphan, run_program


def deliver(rt: Runtime, hook: Hook, message: Message, stop: threading.Event) -> None:
    """Return once the program has the message, or raise RelayError."""
    if hook.settings.reply:
        _work(rt, hook, message, stop)
    elif (done := _run(rt, hook, message, hook.settings.timeout, stop)).code != 0:
        raise RelayError(f"it {done.problem()}")


def lock_of(rt: Runtime, key: str) -> FileLock:
    return FileLock(rt.paths.locks / _file_name(key))


def settle_orphans(rt: Runtime) -> None:
    """Fail the runs that a killed daemon left."""
    for key in {run.agent for run in store.live_runs(rt) if run.agent.startswith(KEY_START)}:
        if (lock := lock_of(rt, key)).acquire(timeout=0):
            try:
                settle_orphan(rt, key)
            finally:
                lock.release()


def settle_orphan(rt: Runtime, key: str) -> None:
    """End what is left of a hook's last program. The caller holds the hook's lock."""
    end_orphan(_pid_file(rt, key))
    if store.live_runs(rt, key):
        _finish(
            rt, key, "", "relay was killed while this ran. Check what it did, and send it again."
        )


def _work(rt: Runtime, hook: Hook, message: Message, stop: threading.Event) -> None:
    """Take the order first, so that nothing can make it run a second time."""
    with rt.db.transaction():
        take(rt, message.id)
        set_activity(rt, message.id, Activity.WORKING)
        run = Run(message.id, message.attempt, hook.key, since=rt.now(), proof="relay started it")
        store.save_run(rt, run)
    given = hook.settings
    has_limit = "timeout" in given.model_fields_set
    timeout = given.timeout if has_limit else round(message.deadline - rt.now())
    try:
        done = _run(rt, hook, message, timeout, stop)
    except RelayError as error:
        output, failure = error.output if isinstance(error, ProgramFailed) else "", str(error)
    else:
        output = done.output if done.code else done.text
        failure = f"{hook.name} {done.ending}." if done.code else ""
    _finish(rt, hook.key, output, failure)


def _finish(rt: Runtime, key: str, output: str, failure: str) -> None:
    text = "\n\n".join(part for part in (output, rt.redact(failure)) if not is_blank(part))
    with rt.db.transaction():
        for run in store.live_runs(rt, key):
            run.move(Cue.CLOSED, "its program ended", rt.now())
            store.save_run(rt, run)
            message = get_message(rt, run.order)
            if message is None or not message.is_in_progress:  # It has replied by itself.
                continue
            if message.stop_requested and failure:
                confirm_stop(rt, message.id)
            else:
                answer_order(rt, message, text, failed=bool(failure))


def _file_name(key: str) -> str:
    return key.replace(":", "-")


def _pid_file(rt: Runtime, key: str) -> Path:
    return rt.paths.state / f"{_file_name(key)}.pid"


def _run(
    rt: Runtime, hook: Hook, message: Message, timeout: float, stop: threading.Event
) -> Finished:
    """Run a hook's program. It is ended if relay stops, or if the message's sender asks."""
    given, shown = hook.settings, view(rt, message)
    assert given.command is not None
    text = prompts.for_input(shown) if given.input == "text" else shown.model_dump_json()
    with rt.db.signal(f"message {message.id}") as changed:
        changed.set()
        return run_program(
            rt.settings,
            rt.environ,
            given.command,
            stdin=f"{text}\n".encode(),
            timeout=timeout,
            cwd=given.folder,
            extra_env={MESSAGE_VARIABLE: message.id, AGENT_VARIABLE: given.agent or ""},
            stop=_Halt(rt, message.id, changed, stop),
            pid_file=_pid_file(rt, hook.key),
        )


@dataclass
class _Halt:
    rt: Runtime
    message_id: str
    changed: Signal
    stop: threading.Event
    was_asked: bool = False

    def is_set(self) -> bool:
        if self.changed.block(0) and is_to_stop(self.rt, self.message_id):
            self.was_asked = True
        return self.was_asked or self.stop.is_set()
