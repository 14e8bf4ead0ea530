"""Errands: how a tap or a chat command runs an operation on the device that it concerns.

`begin` only stores a call, so no other message or tap waits for it. The daemon of that device,
which may be this one, runs the call at most once, and never after its deadline. Its outcome is
posted where it was asked for, in the commit that takes the answer.

    @errand("quit", agents.quit_agent)
    def quitting(rt: Runtime, request: AgentRequest, done: AgentOutcome) -> Shown:
        return rt.tr("{agent} has quit.", agent=done.address)

    quitting.begin(context, tap, AgentRequest(address="wsl/api"))
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic

from relay.errors import RelayError
from relay.faces.chat.part import Said, Tap, explain, parts_of
from relay.features.messages.api import get_message
from relay.operations import calls
from relay.operations import store as call_store
from relay.operations.context import Context
from relay.operations.registry import Operation, Q, R
from relay.protocol.addresses import Address
from relay.protocol.text import LINE_LIMIT, for_terminal, split
from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.store.database import Row
from relay.sync import peers
from relay.system import runner
from relay.tasks import Task
from relay.telegram import post_queue
from relay.telegram.post import Place, Post, SentPost
from relay.telegram.post_queue import Kind, Posted, Priority

# What is posted for an errand is about the errand's id.
OUTCOME = Kind("errand", Priority.ANSWER)
# How long an answer may be on its way back.
_RETURN_SECONDS = 30.0
# The loop's clock stops while the lid is shut, so a long timer would fire late.
_LOOK_SECONDS = 5.0

Shown = str | Post | Sequence[Post] | None
_declared: dict[str, "Errand[Any, Any]"] = {}


@dataclass(frozen=True)
class Errand(Generic[Q, R]):
    """`show` words the result. After a crash it may be called again."""

    name: str
    operation: Operation[Q, R]
    show: Callable[[Runtime, Q, R], Shown]
    # Seconds after which it is stale, and is no longer begun.
    patience: float

    def begin(
        self,
        context: Context,
        asked: Said | Tap,
        request: Q,
        *,
        on: str | None = None,
        edits: bool = False,
    ) -> None:
        """Run it on the device `on`, or else at the operation's home.

        If it `edits`, its first post replaces the tapped one. A failure or a file never does.
        """
        rt, home = context.rt, self.operation.home
        on = on or (home(rt.settings, request) if home else None)
        device = rt.settings.table.find(on).name if on else rt.settings.require_device()
        deadline = (asked.at if isinstance(asked, Said) else rt.now()) + self.patience
        if deadline < rt.now():
            raise RelayError(rt.tr("That reached relay too late, so nothing was done."))
        # A handler that is called again after a crash arrives at the same id.
        key = hashlib.sha256(f"{context.id} {self.name} {device}".encode()).hexdigest()[:16]
        row = {"id": key, "name": self.name, "device": device, "stage": "waiting"}
        where = {"place": str(asked.place), "number": asked.number, "edits": edits}
        expected = deadline + request.waits() + _RETURN_SECONDS
        errand = row | where | {"request": request.model_dump_json(), "expected": expected}
        with rt.db.transaction():
            if not rt.db.insert("errands", errand, on_conflict="IGNORE"):
                return
            calls.place(rt, key, device, calls.Call.of(self.operation, request, deadline))
            if device != rt.settings.here and peers.seems_asleep(rt, device):
                words = rt.tr(
                    "{device} seems to be asleep. Unless it wakes within {minutes} min, "
                    "this will not be done.",
                    device=device,
                    minutes=max(1, round(self.patience / MINUTE)),
                )
                _post(rt, errand, words)
                _move(rt, errand, "overdue")

    def request_behind(self, rt: Runtime, tap: Tap) -> Q:
        """Return the request whose outcome was tapped. A button's data has no room for it."""
        sql = "SELECT request FROM errands WHERE id = ? AND name = ?"
        for _, subject in tap.subjects:
            if request := rt.db.value(sql, (subject, self.name)):
                return self.operation.request.model_validate_json(request)
        raise stale(rt)


def errand(
    name: str, operation: Operation[Q, R], *, patience: float = 2 * MINUTE
) -> Callable[[Callable[[Runtime, Q, R], Shown]], Errand[Q, R]]:
    """Declare an errand, in a module that a part of the chat imports. Its name is stored."""

    def declare(show: Callable[[Runtime, Q, R], Shown]) -> Errand[Q, R]:
        declared = Errand(name, operation, show, patience)
        if not operation.remote or _declared.setdefault(name, declared) is not declared:
            raise ValueError(f"the errand {name} needs a remote operation and a name of its own")
        return declared

    return declare


def rewrite(rt: Runtime, tap: Tap, post: Post) -> None:
    """Replace a tapped post at once, in order with the edits of errands."""
    with rt.db.transaction():
        _edit(rt, tap.place, tap.number, post)


def stale(rt: Runtime) -> RelayError:
    return RelayError(rt.tr("this button is too old, so nothing was done."))


def agent_of(rt: Runtime, order_id: str) -> Address:
    """Return the agent that a button about an order concerns."""
    if (order := get_message(rt, order_id)) is None:
        raise stale(rt)
    result = get_message(rt, order.result_id)
    default = rt.settings.default_agent if order.recipient == rt.settings.here else None
    if not (name := order.to_agent or (result.from_agent if result else default)):
        raise RelayError(rt.tr("that order was for no named agent, so nothing was done."))
    return Address(order.recipient, name)


def addresses_in(rt: Runtime, subjects: Sequence[tuple[str, str]]) -> list[str]:
    """Return the agents whose errands a post is about, so that a reply to it can reach them."""
    sql = "SELECT request ->> '$.address' FROM errands WHERE id = ?"
    found = (rt.db.value(sql, (subject,)) for kind, subject in subjects if kind == OUTCOME.name)
    return list(dict.fromkeys(filter(None, found)))


def begun_at(rt: Runtime, name: str, device: str) -> Posted | None:
    """Return the message from which the newest unanswered errand of this name was begun."""
    sql = """
        SELECT place, number FROM errands WHERE name = ? AND device = ? AND stage != 'done'
          AND expected > ? ORDER BY expected DESC LIMIT 1"""
    row = rt.db.one(sql, (name, device, rt.now()))
    return Posted(Place.parse(row["place"]), row["number"], rt.now()) if row else None


def prune(rt: Runtime) -> None:
    """An errand is kept for as long as a reply to its post can be recognised."""
    before = rt.now() - rt.settings.history_days * DAY
    rt.db.execute("DELETE FROM errands WHERE expected < ?", (before,))


async def _run(rt: Runtime) -> None:
    with rt.db.signal("errands", call_store.ANSWERED) as changed:
        while True:
            await changed.wait(_LOOK_SECONDS if await runner.run(_look, rt) else None)


def _look(rt: Runtime) -> bool:
    """Post what has been answered or is overdue, and return whether any errand still waits."""
    unfinished = """
        SELECT errands.*, iif(calls.stage = 'answered', body, NULL) AS answer
        FROM calls JOIN errands USING (id) WHERE errands.stage != 'done'"""
    for row in rt.db.all(unfinished):
        if row["answer"]:
            parts_of(rt)  # Importing them declares the errands.
            try:
                _finish(rt, row, *_outcome(rt, row))
            except Exception as error:  # One that cannot be worded must not hold up the rest.
                _finish(rt, row, explain(rt, error))
        elif row["stage"] == "waiting" and row["expected"] < rt.now():
            words = rt.tr(
                "{device} has not answered, and may be asleep. "
                "If it has not begun this, it no longer will.",
                device=row["device"],
            )
            with rt.db.transaction():
                if _move(rt, row, "overdue"):
                    _post(rt, row, words)
    return any(row["stage"] == "waiting" for row in rt.db.all(unfinished))


def _outcome(rt: Runtime, row: Row) -> tuple[Shown, bool]:
    """Return what to post, and whether that replaces the tapped post."""
    declared, answer = _declared[row["name"]], calls.Answer.model_validate_json(row["answer"])
    if answer.error is not None:
        return f"⚠️ {row['device']}: {answer.translated or answer.error}", False
    result = calls.result_of(answer, row["device"], declared.operation)
    request = declared.operation.request.model_validate_json(row["request"])
    return declared.show(rt, request, result), row["edits"]


def _finish(rt: Runtime, row: Row, shown: Shown, edits: bool = False) -> None:
    with rt.db.transaction():
        if call_store.take_answer(rt.db, row["id"]):
            _move(rt, row, "done")
            _post(rt, row, shown, edits=edits)


def _move(rt: Runtime, row: Row, stage: str) -> bool:
    sql = "UPDATE errands SET stage = ?1 WHERE id = ?2 AND stage NOT IN (?1, 'done')"
    return rt.db.execute(sql, (stage, row["id"])) > 0


def _post(rt: Runtime, row: Row, shown: Shown, *, edits: bool = False) -> None:
    if isinstance(shown, str):
        shown = Post(next(split(for_terminal(rt.redact(shown)), LINE_LIMIT)))
    posts = [shown] if isinstance(shown, Post) else list(shown or ())
    place, number = Place.parse(row["place"]), row["number"]
    if edits and posts and not posts[0].file:
        tapped = _edit(rt, place, number, posts.pop(0))
        post_queue.remember(rt, OUTCOME, [row["id"]], place, tapped)
    for post in posts:
        post_queue.add(rt, OUTCOME, row["id"], place, replace(post, reply_to=number))


def _edit(rt: Runtime, place: Place, number: int, post: Post) -> SentPost:
    """An edit goes to the newest post of its subject, so the post gets a subject to itself."""
    route, subject = place.route(rt.settings), f"{place} {number}"
    edited = SentPost(route.bot.id, route.chat_id, number)
    post_queue.remember(rt, OUTCOME, [subject], place, edited)
    post_queue.edit(rt, OUTCOME, subject, post, soon=True)
    return edited


TASKS: tuple[Task, ...] = (Task("errands", _run),)
