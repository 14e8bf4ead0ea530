"""A question as the chat shows it. Its buttons never come before all of its text.

What is too long for the card goes ahead of it: a plan as posts, and anything else as a file.
"""

from dataclasses import replace
from functools import reduce
from typing import Literal

from relay.features.questions import wording
from relay.features.questions.model import (
    ALLOW,
    ALLOW_ALL,
    DENY,
    OWN_CHOICES,
    Question,
    Resolution,
    Section,
)
from relay.protocol.ids import new_id
from relay.protocol.text import LINE_LIMIT, excerpt, units
from relay.runtime import Runtime
from relay.telegram.post import MOST_ENTITIES, Button, Post, Upload
from relay.telegram.post_queue import Kind, Priority

POSTS = Kind("question", Priority.QUESTION)
# The rest of a message is kept for the card's last lines, which change.
_ROOM = LINE_LIMIT - 700
# A phone cuts a longer label short, so the card then spells the choices out.
_READABLE_LABEL = 24
_LANGUAGES = {"command": "bash", "edit": "diff"}
_STYLES: dict[str, Literal["success", "danger"]] = {ALLOW: "success", DENY: "danger"}


def new_name(question_id: str) -> str:
    """Name a card. Only its buttons hold the second half, so a listed id cannot forge a tap."""
    return f"{question_id}.{new_id()}"


def question_id(name: str) -> str:
    return name.partition(".")[0]


def opening(rt: Runtime, question: Question, card: str, *, with_buttons: bool) -> list[Post]:
    """Return the posts that ask it."""
    ahead, body = _layout(rt, question)
    if with_buttons:
        post = body.then(Post(_how_to_reply(rt, question)))
        return [*ahead, replace(post, buttons=_buttons(rt, question, card))]
    words = rt.tr(
        "relay is not listening to this chat, so answer on its page, or at {device}.",
        device=question.asker.partition("/")[0],
    )
    return [*ahead, body.then(Post(words))]


def closing(rt: Runtime, question: Question, outcome: Resolution) -> Post:
    """Return the card once it has no buttons. It names a rule only if that was allowed."""
    body = _layout(rt, question)[1]
    if question.call and question.call.rule and not outcome.is_choice(ALLOW_ALL):
        rule = wording.rule(rt.tr, question.call.rule)
        body = replace(body, text=body.text.removesuffix(f"\n\n{rule}"))
    return replace(body.then(Post(wording.ending(rt.tr, question, outcome))), silent=True)


def label(rt: Runtime, question: Question, choice: str) -> str:
    return rt.tr(choice) if question.choices in OWN_CHOICES else choice


def _layout(rt: Runtime, question: Question) -> tuple[list[Post], Post]:
    """Return the posts that go ahead of the card, and the card but for its last line."""
    call = question.call
    lead = wording.lead(rt.tr, call) if call else _introduction(question)
    rule = [Post(wording.rule(rt.tr, call.rule))] if call and call.rule else []
    if call and call.sections is not None:
        parts = [part for section in call.sections for part in _shown(section)]
    else:
        parts = [Post.styled(question.detail, "pre")] if question.detail else []
    if _fits(body := _body(rt, question, lead, [*parts, *rule])):
        return [], body
    if call and call.sections and call.sections[0].kind == "plan":
        plan = [replace(each, silent=True) for each in _shown(call.sections[0])]
        rest = [Post(rt.tr("The plan is above.")), *parts[len(plan) :], *rule]
        if _fits(body := _body(rt, question, lead, rest)):
            return plan, body
    # No part of the detail is on the card, since a harmless start could pass for all of it.
    whole = "\n\n".join(filter(None, (_introduction(question), question.detail)))
    file = Upload("question.txt", f"{_heading(rt, question)}\n{whole}".encode())
    caption = rt.tr("What {agent} asks below, in full", agent=question.asker)
    note = Post(rt.tr("It is too long for a message. Read all of it in the file above."))
    if not _fits(body := _body(rt, question, excerpt(lead, 300), [note, *rule])):
        body = _body(rt, question, excerpt(lead, 300), [note])
    return [Post(caption, file=file, silent=True)], body


def _body(rt: Runtime, question: Question, lead: str, parts: list[Post]) -> Post:
    start = Post.styled(_heading(rt, question), "bold").then(Post(lead), "\n")
    return reduce(Post.then, parts, start)


def _fits(body: Post) -> bool:
    # A post whose entities Telegram refuses is sent again with each link's address written out.
    plain = body.then(Post("")).plain().text
    return units(plain) <= _ROOM and len(body.entities) <= MOST_ENTITIES


def _shown(section: Section) -> list[Post]:
    if section.kind == "plan":
        from relay.telegram.markdown import render

        return list(render(section.text, "", _ROOM))
    # Telegram would make one space of a tab.
    language = {"language": _LANGUAGES[section.kind]} if section.kind in _LANGUAGES else {}
    block = Post.styled(section.text.expandtabs(4), "pre", **language)
    return [Post.styled(section.path, "code").then(block, "\n")]


def _heading(rt: Runtime, question: Question) -> str:
    words = rt.tr("{agent} asks", agent=question.asker)
    return f"{'🔐' if question.is_approval else '❓'} {words}"


def _introduction(question: Question) -> str:
    lines = [question.text]
    if any(len(choice) > _READABLE_LABEL for choice in question.choices):
        lines += [f"• {choice}" for choice in question.choices]
    return "\n".join(lines)


def _buttons(rt: Runtime, question: Question, card: str) -> list[list[Button]]:
    """A button's data names the card and the choice's place."""
    styles = _STYLES if question.is_approval else {}
    buttons = [
        Button(label(rt, question, choice), f"{POSTS.name}:{card}:{n}", styles.get(choice))
        for n, choice in enumerate(question.choices)
    ]
    if question.choices == (ALLOW, DENY, ALLOW_ALL):
        return [buttons[:2], buttons[2:]]
    side_by_side = len(buttons) == 2 and sum(map(len, question.choices)) <= _READABLE_LABEL
    return [buttons] if side_by_side else [[button] for button in buttons]


def _how_to_reply(rt: Runtime, question: Question) -> str:
    if question.is_approval:
        return rt.tr("A reply in words denies it, and the agent gets your words.")
    if question.choices:
        return rt.tr("Tap, or reply to this message.")
    return rt.tr("Reply to this message.")
