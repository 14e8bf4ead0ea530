"""`relay doctor --live`: the checks that post."""

from collections.abc import Callable, Iterable

from relay.errors import RelayError
from relay.features.questions.api import try_answers
from relay.features.setup.doctor import phone
from relay.features.setup.doctor.lanes import try_lanes
from relay.features.setup.doctor.topics import try_topics
from relay.features.setup.doctor.trial import Trial
from relay.runtime import Runtime
from relay.store.locks import FileLock
from relay.system import runner
from relay.system.findings import Finding, ok, skip, warn

BUZZ_QUESTION = "Did your phone buzz or ring during the test? [y/n, or Enter if you did not look] "


def prove(
    rt: Runtime,
    devices: list[str],
    seconds: float,
    report: Callable[[Iterable[Finding]], None],
    ask: Callable[[str], str | None],
) -> None:
    """Try the bots of `devices`, whose tokens are known to work. Report each check when made."""
    here, lock = rt.settings.require_device(), FileLock(rt.paths.locks / "doctor")
    if not lock.acquire(timeout=0):
        raise RelayError("another `relay doctor --live` is running here. Wait for it to end.")
    trial, peers = Trial(rt, seconds), [device for device in devices if device != here]
    try:
        try:
            report(map(trial.post_line, devices))
            report(trial.try_mailbox(peers))
            report(phone.try_posts(rt, trial))
            report(try_topics(rt, trial))
        finally:
            tidied = trial.tidy()
        report([tidied])
        for checks in runner.TASKS.pool.map(lambda peer: try_lanes(rt, peer, seconds), peers):
            report(checks)
    finally:
        lock.release()
    if trial.has_edited:
        report([_judge_buzz(ask(BUZZ_QUESTION))])
    report(try_answers(rt, seconds, ask))


def _judge_buzz(answer: str | None) -> Finding:
    match (answer or "").strip().lower()[:1]:
        case "n":
            return ok("quiet edits", "your phone stayed quiet")
        case "y":
            return warn(
                "quiet edits",
                "your phone may buzz at each write of a mailbox. Everything still works.",
                "Mute the bots' private chats, and have lines go to a group: put its id in "
                "TELEGRAM_CHAT_ID, and yours in RELAY_OWNER_ID.",
            )
    return skip("quiet edits", "only you can tell: run this in a terminal, and watch your phone")
