"""What a card shows. Nothing here has an effect, and no text of an agent's can pass for markup."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from relay.features.agents.api import Doing, Phase, Stepped, Todo, Trail
from relay.features.conversation.progress.sight import SILENCE_SECONDS, Sight
from relay.features.conversation.progress.wording import Wording
from relay.features.messages.api import Manner, Message
from relay.protocol.states import ANSWERED, ANSWERED_FAILED, CANCELLED, JOINED, Activity
from relay.protocol.text import LINE_LIMIT, excerpt, for_terminal, is_blank, units
from relay.telegram.markdown import render
from relay.telegram.post import MOST_ENTITIES, Button, Post

# Work that is over within this time gets no card.
QUICK_SECONDS = 5.0
_STEPS, _TODOS, _UPDATES, _FILES = 4, 7, 4, 3
_STEP_WIDTH, _WORDS_ROOM, _UPDATE_ROOM, _SPOKEN_WIDTH = 70, 500, 1000, 1500
_STEP_MARKS = {
    Doing.RUN: "▸",
    Doing.EDIT: "✏️",
    Doing.READ: "📖",
    Doing.SEARCH: "🔎",
    Doing.DELEGATE: "👥",
    Doing.USE: "🔧",
}
_TODO_MARKS = {"done": "☑", "doing": "▶", "open": "☐"}


class Card(NamedTuple):
    """`state` is the part that says how things stand, which matters more than any step.

    `since` is when the present stretch of work began. `stage` is the gist of the state.
    """

    post: Post
    state: str
    stage: Literal["waiting", "working", "over"]
    since: float = 0


def is_wanted(sight: Sight, now: float) -> bool:
    """Whether an order that has no card yet should get one."""
    order = sight.order
    if not order.is_unfinished or order.stop_requested or sight.is_addition:
        return False
    if began := order.taken_at or order.delivered_at:
        return now - began >= QUICK_SECONDS
    return now - order.sent_at >= (QUICK_SECONDS if sight.is_asleep else SILENCE_SECONDS)


def of_order(sight: Sight, say: Wording, *, is_reply: bool = True, spoken: str = "") -> Card:
    """One that is no reply to its order quotes it."""
    order = sight.order
    about = [] if is_reply else [Post(say.quote(order.chat_text))]
    about = [Post(f"🎤 {excerpt(spoken, _SPOKEN_WIDTH)}")] if spoken else about
    if not order.is_unfinished:
        has_diff = sight.has_agent and order.taken_at and order.status != JOINED
        has_diff = has_diff and order.manner is not Manner.COMMAND
        diff = [Button(say.tr("Diff"), f"diff:{order.id}")] if has_diff else []
        ending = _ending(sight, say)
        return Card(_joined([[Post(ending), *about]], diff), ending, "over")
    headline, *details = _standing(sight, say)
    if order.earlier_runs:
        earlier = order.earlier_runs[-1].address
        details.append(say.tr("It was handed over from {agent}.", agent=earlier))
    details += [
        say.tr("It has yet to read {words}.", words=say.quote(each.text))
        for each in sight.additions[-_UPDATES:]
    ]
    head = [Post.styled(headline, "bold"), *map(Post, details), *about]
    stop = [] if order.stop_requested else [Button(say.tr("Stop"), "order:stop")]
    post = _joined([head, *_story(sight.trail, sight.updates, say)], stop)
    since = max(order.taken_at or 0, order.activity_at)
    works = order.taken_at and order.activity in (None, Activity.WORKING) and not sight.is_asleep
    return Card(post, "\n".join([headline, *details]), "working" if works else "waiting", since)


def of_turn(address: str, trail: Trail, say: Wording, off: Button, *, is_over: bool) -> Card:
    """Return the card of a watched agent's turn."""
    if is_over:
        took = say.duration(trail.at - trail.began)
        line = say.tr("👁 {agent} worked for {time}", agent=address, time=took)
        return Card(Post(line + _changes(trail, say), silent=True), line, "over")
    line = say.tr("👁 {agent} is working · since {time}", agent=address, time=say.clock(trail.began))
    post = _joined([[Post.styled(line, "bold")], *_story(trail, (), say)], [off])
    return Card(post, line, "working", trail.began)


def _standing(sight: Sight, say: Wording) -> list[str]:
    """Return the headline, and any sentences below it."""
    order = sight.order
    agent, note = str(order.target), order.activity_note
    notes = [say.note(note)] if note else []
    if sight.is_asleep:
        if order.stop_requested:
            then = say.tr("The work is stopped when it wakes.")
        elif order.taken_at:
            then = say.tr("{agent} had begun this, and goes on when it wakes.", agent=agent)
        else:
            then = say.tr("{agent} gets this when it wakes.", agent=agent)
        return [say.tr("💤 {device} seems to be asleep", device=order.recipient), then]
    if order.stop_requested:
        return [say.tr("⏹ {agent} is being stopped", agent=agent)]
    since = {"agent": agent, "time": say.clock(order.activity_at)}
    if order.activity == Activity.LIMITED:
        headline = say.tr("⏳ {agent} has met a usage limit", agent=agent)
        return [headline, resumption(order, say)]
    if order.activity == Activity.STALLED:
        return [say.tr("⚠️ {agent} got stuck at {time}", **since), *notes]
    if order.activity == Activity.BLOCKED:
        return [say.tr("✋ {agent} is waiting for you · since {time}", **since), *notes]
    if order.taken_at:
        began = say.clock(order.taken_at)
        return [say.tr("⚙️ {agent} is working · since {time}", agent=agent, time=began), *notes]
    given = say.clock(order.sent_at)
    headline = say.tr("🕓 Queued for {agent} · since {time}", agent=agent, time=given)
    return [headline, _what_is_ahead(sight, say)]


def cause(sight: Sight, say: Wording) -> str | None:
    """Say what an unfinished order is waiting for, with no time that would go out of date."""
    order = sight.order
    if notes := [say.note(each) for each in (order.activity_note, order.trouble) if each]:
        return "\n".join(notes)
    return None if order.taken_at or order.stop_requested else _what_is_ahead(sight, say)


def resumption(order: Message, say: Wording) -> str:
    if order.resumes_at:
        return say.tr("The work goes on by itself at {time}.", time=say.clock(order.resumes_at))
    return say.tr("It has not said when that lifts, so relay keeps trying.")


def _what_is_ahead(sight: Sight, say: Wording) -> str:
    order, entry = sight.order, sight.entry
    if sight.is_paused:
        return say.tr("relay is paused. /resume lets the work begin.")
    if order.delivered_at is None:
        return say.tr("It is on its way to {device}.", device=order.recipient)
    if sight.is_absent:
        is_starting = order.earlier_runs or (entry and entry.autostart)
        return say.tr("It is being started.") if is_starting else say.tr("It is not running.")
    if entry and entry.problem:
        return say.tr("relay cannot reach it.")
    earlier = [m for m in sight.neighbours if not m.taken_at and m.created_at < order.created_at]
    if ahead := earlier[-1] if earlier else sight.ahead:
        return say.tr("It comes after {words}.", words=say.quote(ahead.chat_text))
    if entry and entry.message_id:
        return say.tr("It comes after another order.")
    if entry and entry.activity in (Phase.WORKING, Phase.BLOCKED):
        return say.tr("It comes after the work that was begun at the keyboard.")
    if order.manner is Manner.COMMAND:
        return say.tr("Its program is running the command.")
    return say.tr("Nothing there has taken it yet.")


def _ending(sight: Sight, say: Wording) -> str:
    order, agent = sight.order, str(sight.order.target)
    began = order.created_at if order.earlier_runs else order.taken_at or order.created_at
    ended = sight.result.created_at if sight.result else order.history[-1][0]
    facts = {"agent": agent, "time": say.duration(ended - began)}
    if order.status == JOINED:
        reader = str((sight.host or order).target)
        return say.tr("➕ {agent} read this in the course of its work", agent=reader)
    if order.status == ANSWERED:
        line = say.tr("✅ {agent} finished in {time}", **facts)
    elif order.status == ANSWERED_FAILED:
        line = say.tr("❌ {agent} gave up after {time}", **facts)
    elif order.status == CANCELLED and order.taken_at:
        line = say.tr("⏹ {agent} was stopped after {time}", **facts)
    else:
        line = say.tr("⏹ {agent} never began this", agent=agent)
    return line + _changes(sight.trail, say)


def _changes(trail: Trail | None, say: Wording) -> str:
    names = [excerpt(PurePath(each).name, 30) for each in (trail.files if trail else ())]
    if len(names) > _FILES:
        return " · " + say.tr("{count} files changed", count=len(names))
    return " · " + say.tr("changed {files}", files=", ".join(names)) if names else ""


def _story(trail: Trail | None, updates: Sequence[str], say: Wording) -> list[list[Post]]:
    """Return the paragraphs of the agent's words, its to-do list and its last steps."""
    trail = trail or Trail()
    *earlier, latest = updates[-1 if trail.count else -_UPDATES :] or [""]
    words = [Post(f"📝 {excerpt(each, 2 * _STEP_WIDTH)}") for each in earlier]
    words += prose("📝 ", latest, _UPDATE_ROOM)
    if not latest.strip().startswith(trail.words[:_STEP_WIDTH]):
        words += prose("💬 ", trail.words, _WORDS_ROOM)
    steps = [*map(_step, trail.steps[-_STEPS:])]
    if trail.count > len(steps):
        steps.insert(0, Post.styled(say.tr("{count} steps so far", count=trail.count), "italic"))
    return [words, _todos(trail.plan.todos, say), steps]


def _step(step: Stepped) -> Post:
    what = Post.styled(excerpt(step.what, _STEP_WIDTH), "code")
    return Post(_STEP_MARKS[step.doing]).then(what, " ")


def _todos(todos: Sequence[Todo], say: Wording) -> list[Post]:
    """A long list is shown from just before the first thing that is left to do."""
    first = next((at for at, each in enumerate(todos) if each.state != "done"), len(todos))
    start = max(0, min(first - 1, len(todos) - _TODOS))
    shown = todos[start : start + _TODOS]
    rows = [Post(f"{_TODO_MARKS[each.state]} {excerpt(each.text, _STEP_WIDTH)}") for each in shown]
    if len(shown) < len(todos):
        done = sum(each.state == "done" for each in todos)
        count = say.tr("{done} of {total} done", done=done, total=len(todos))
        rows.insert(0, Post.styled(count, "italic"))
    return rows


def prose(mark: str, markdown: str, room: int) -> list[Post]:
    if is_blank(markdown):
        return []
    parts = render(for_terminal(markdown[: 2 * room]), mark, room)
    first = next(parts)
    return [Post(first.text + "…" * any(parts), first.entities)]


def _joined(paragraphs: Iterable[Sequence[Post]], buttons: Sequence[Button]) -> Post:
    """Lines for which a message has no room are left out."""
    post = Post("", [])
    for lines in paragraphs:
        for number, line in enumerate(lines):
            longer = post.then(line, "\n" if number else "\n\n")
            post = longer if units(longer.text) <= LINE_LIMIT else post
    return Post(post.text, post.entities[:MOST_ENTITIES], [buttons] if buttons else (), silent=True)
