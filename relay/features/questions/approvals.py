"""An agent's permission prompt as a question. Only the choice `Allow` allows anything."""

import time
from collections.abc import Callable
from pathlib import Path

from pydantic import TypeAdapter

from relay.features.questions import asker, store
from relay.features.questions.model import ALLOW, DENY, LONGEST_TEXT, Outcome, Question, State
from relay.features.questions.prompts import (
    Decision,
    MultipleChoice,
    Prompt,
    on_one_line,
    spelled_out,
    visible,
)
from relay.operations.context import Context
from relay.operations.steps import block
from relay.protocol.credentials import credential_spans
from relay.protocol.ids import new_id
from relay.protocol.masking import covered, own_spans
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.sections.questions import LONGEST_APPROVAL

__all__ = ["Decision", "Prompt", "decide", "prompt_over"]

_MASKED = "\nrelay has masked credentials below. The call itself has them."


def decide(rt: Runtime, prompt: Prompt, is_settled: Callable[[], bool]) -> Decision | None:
    """Wait for the owner's decision. None leaves the prompt with the keyboard.

    `is_settled` says whether the prompt has been dealt with there.
    """
    settings = rt.settings.approvals
    if not settings.enabled:
        return None
    detail = _masked(rt, whole := spelled_out(prompt.tool_input))
    if len(detail) > LONGEST_TEXT or not (prompt.shows_meanwhile or prompt.begun_by_relay):
        _leave_with_keyboard(rt, prompt, detail)
        return None
    if not prompt.begun_by_relay and _is_settled_within(settings.after, is_settled):
        return None
    deadline = rt.now() + (LONGEST_APPROVAL if prompt.shows_meanwhile else settings.wait)

    def ask(text: str, *choices: str, detail: str | None = None) -> Outcome:
        question = Question(
            id=new_id(),
            asker=_address(rt, prompt),
            text=_masked(rt, f"In {_folder(rt, prompt)}: {text}"),
            detail=detail,
            choices=choices,
            is_approval=detail is not None,
            asked_at=rt.now(),
            deadline=deadline,
        )
        return block(asker.ask(Context(rt), question, is_settled=is_settled)).outcome

    if prompt.tool_name == "AskUserQuestion":
        return _choose(rt, prompt, ask)
    text = f"may it use {on_one_line(prompt.tool_name)}?{'' if detail == whole else _MASKED}"
    return _verdict(ask(text, ALLOW, DENY, detail=detail))


def prompt_over(rt: Runtime, agent: str) -> None:
    """Note that an agent waits at its keyboard no longer."""
    store.drop_keyboard_prompt(rt, agent)


def tell_of_keyboard_prompts(rt: Runtime) -> bool:
    """Alert the owner to each prompt that has been open for long. Return whether any is left."""
    due = store.first_keyboard_prompt_due(rt)
    if due is not None and due <= rt.now():
        with rt.db.transaction():
            for title, body in store.take_due_keyboard_prompts(rt):
                rt.alert(title, body, source="approvals")
    return due is not None


def _masked(rt: Runtime, text: str) -> str:
    own = own_spans(text, rt.settings.own_secrets())
    return covered(text, [*own, *credential_spans(text, to_approve=True)])


def _verdict(outcome: Outcome) -> Decision | None:
    if outcome.state is not State.ANSWERED:
        return None
    if outcome.is_choice(ALLOW):
        return Decision(allow=True)
    words = "" if outcome.chosen else f" They say: {outcome.answer}"
    return Decision(allow=False, message=f"The owner denied this.{words}")


def _choose(rt: Runtime, prompt: Prompt, ask: Callable[..., Outcome]) -> Decision | None:
    """Put Claude Code's own questions, one after another. Words are an answer of one's own."""
    answers = {}
    for each in TypeAdapter(list[MultipleChoice]).validate_python(prompt.tool_input["questions"]):
        labels = {rt.redact(on_one_line(option.label)): option.label for option in each.options}
        outcome = ask(visible(each.wording()), *labels)
        if outcome.answer is None:
            return None
        answers[each.question] = labels.get(outcome.answer, outcome.answer)
    return Decision(allow=True, answers=answers)


def _is_settled_within(seconds: float, is_settled: Callable[[], bool]) -> bool:
    end = time.monotonic() + seconds
    while not is_settled():
        if time.monotonic() >= end:
            return False
        time.sleep(asker.LOOK_SECONDS)
    return True


def _leave_with_keyboard(rt: Runtime, prompt: Prompt, detail: str) -> None:
    title = f"{_address(rt, prompt)} waits for an approval at its keyboard"
    body = (
        f"In {_folder(rt, prompt)} it asks to use {excerpt(prompt.tool_name)}: "
        f"{excerpt(detail, 300)}\nThis prompt can be answered only there."
    )
    store.add_keyboard_prompt(rt, prompt.agent, rt.now() + rt.settings.approvals.after, title, body)


def _address(rt: Runtime, prompt: Prompt) -> str:
    return f"{rt.settings.require_device()}/{prompt.agent}"


def _folder(rt: Runtime, prompt: Prompt) -> str:
    return on_one_line(rt.paths.abbreviate(Path(prompt.folder)))
