"""Whether a tap and a reply arrive, for `relay doctor --live`."""

from collections.abc import Callable, Iterator

from relay.features.questions import asker
from relay.features.questions.model import Question, Resolution
from relay.operations.context import Context
from relay.operations.steps import block
from relay.protocol.ids import new_id
from relay.protocol.times import MINUTE
from relay.runtime import Runtime
from relay.system.findings import Finding, fail, ok, skip, warn

TAP_QUESTION = "Send your phone a button to tap, and a question to reply to? [Y/n] "


def try_answers(rt: Runtime, seconds: float, ask: Callable[[str], str | None]) -> Iterator[Finding]:
    """Put two real questions, which go wherever any other would."""
    if not rt.daemon_is_running():
        yield skip("tap", "hearing one needs a running daemon")
        return
    if (consent := ask(TAP_QUESTION)) is None or consent.strip().lower().startswith("n"):
        yield skip("tap", "only you can tap: run this in a terminal, with your phone at hand")
        return
    for name, text, choices in (
        ("tap", rt.tr("This is a test by relay's doctor. Tap the button."), (rt.tr("It works"),)),
        ("reply", rt.tr("One more test. Reply to this message with any word."), ()),
    ):
        began = rt.now()
        question = Question(
            id=new_id(),
            asker=rt.settings.require_device(),
            text=text,
            choices=choices,
            asked_at=began,
            deadline=began + seconds + MINUTE,
        )
        outcome, warnings = _put(rt, question)
        if warnings:
            fix = "Set RELAY_CHAT_TOKEN on one device, to a bot that is relay's alone."
            yield warn(name, "no bot that relay listens to could ask.", fix)
            return
        if outcome.answer is None or outcome.chosen != bool(choices):
            yield fail(name, f"no {name} arrived.", "If you gave one, another program took it.")
            return
        yield ok(name, f"your {name} reached this device", rt.now() - began)


def _put(rt: Runtime, question: Question) -> tuple[Resolution, list[str]]:
    """Ask, and give up at the first warning, which is that the question got no buttons."""
    warnings: list[str] = []
    context = Context(rt, warnings.append, gone=lambda: bool(warnings))
    return block(asker.ask(context, question)).outcome, warnings
