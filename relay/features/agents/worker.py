"""A hook with `reply = true`: its program runs once for an order, and its output is the result."""

import threading

from relay.errors import RelayError
from relay.features.agents import store
from relay.features.agents.hook import Hook, pid_file, run_command
from relay.features.messages import cancellation, handover, progress, replies
from relay.features.messages import store as messages
from relay.features.messages.model import Message
from relay.protocol.states import Activity
from relay.protocol.text import is_blank
from relay.runtime import Runtime
from relay.store.locks import FileLock
from relay.system.programs import CutShort, end_orphan


def work(rt: Runtime, hook: Hook, message: Message, stop: threading.Event) -> None:
    """Take the order first, so that nothing can make it run a second time."""
    with rt.db.transaction():
        handover.take(rt, message.id)
        progress.set_activity(rt, message.id, Activity.WORKING)
        store.add_run(rt, hook.key, message.id)
    given = hook.settings
    has_limit = "timeout" in given.model_fields_set
    timeout = given.timeout if has_limit else round(message.deadline - rt.now())
    try:
        done = run_command(rt, hook, message, timeout, stop)
    except RelayError as error:
        output, failure = error.output if isinstance(error, CutShort) else "", str(error)
    else:
        output = done.output if done.code else done.text
        failure = f"{hook.name} {done.ending}." if done.code else ""
    _finish(rt, hook.key, output, failure)


def settle_orphans(rt: Runtime) -> None:
    """Fail the runs that a killed daemon left."""
    for key in store.runs(rt):
        if (lock := FileLock(rt.paths.locks / key)).acquire(timeout=0):
            try:
                settle_orphan(rt, key)
            finally:
                lock.release()


def settle_orphan(rt: Runtime, key: str) -> None:
    """End what is left of a hook's last run. The caller holds the hook's lock."""
    end_orphan(pid_file(rt, key))
    if key in store.runs(rt):
        _finish(
            rt, key, "", "relay was killed while this ran. Check what it did, and send it again."
        )


def _finish(rt: Runtime, key: str, output: str, failure: str) -> None:
    text = "\n\n".join(part for part in (output, rt.redact(failure)) if not is_blank(part))
    with rt.db.transaction():
        message = messages.get(rt, store.runs(rt)[key])
        store.remove_run(rt, key)
        if message is None or not message.is_in_progress:  # The program has replied by itself.
            return
        if message.stop_requested and failure:
            cancellation.confirm_stop(rt, message.id)
        else:
            replies.answer(rt, message, text, failed=bool(failure))
