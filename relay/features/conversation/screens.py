"""An agent's screen in the chat, with keys: for `/screen`, and unasked when the agent waits there.

The agent's device follows each screen that waits, and sends it to the device whose chat shows it.
That keeps one post up to date until the wait is over. A key goes back as an errand.
"""

from dataclasses import replace
from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from relay.errors import UsageError
from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.agents import api as agents
from relay.features.agents.api import AgentRequest, ScreenKey, ScreenView, WaitingScreen
from relay.features.conversation import errands, routing
from relay.features.conversation.errands import Shown, errand
from relay.features.questions.api import asking_device, private_place
from relay.operations.context import Context
from relay.operations.models import Result
from relay.operations.registry import operation
from relay.protocol.addresses import agent_name
from relay.protocol.ids import ID_PATTERN, new_id
from relay.protocol.language import phrase
from relay.protocol.lazy import LazyModel
from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import outbox
from relay.sync.envelopes import Envelope, Handler
from relay.sync.parcel import Timestamp
from relay.system import runner
from relay.tasks import Task
from relay.telegram import post_queue
from relay.telegram.post import Button, Post
from relay.telegram.post_queue import Kind, Priority

# Its subject is the agent's address, a space, and the id of the wait.
POSTS = Kind("screen", Priority.QUESTION)
_KIND = "screen"
_TOLD = "conversation.screens"
_LOOK_SECONDS = 1.0
_LABELS = {"Up": "↑", "Down": "↓", "Left": "←", "Right": "→", "Escape": "Esc"}


class ScreenRequest(AgentRequest):
    ticket: str = ""
    key: ScreenKey | None = None
    # The post is one of a wait, and is brought up to date anyway.
    is_followed: bool = False


class ScreenOutcome(Result):
    address: str
    view: ScreenView | None
    was_sent: bool = False


class WireScreen(LazyModel):
    """How a wait stood `at` one time. With no `view`, it is over."""

    agent: Annotated[str, AfterValidator(agent_name)]
    wait: str = Field(pattern=ID_PATTERN)
    order: str | None
    view: ScreenView | None
    at: Timestamp


class _Told(LazyModel):
    """What was last sent of a wait, and when that began or last had a key."""

    device: str
    screen: WireScreen
    since: float


# On the agent's device


@operation("conversation.screen", home=agents.its_device, remote=True)
def use_screen(context: Context, request: ScreenRequest) -> ScreenOutcome:
    """Return the end of an agent's screen, after sending it a key if one is given."""
    rt = context.rt
    address = request.resolve(rt.settings)
    name = str(address.agent)
    was_sent = request.key is not None and agents.press_key(rt, name, request.ticket, request.key)
    view = agents.view_screen(rt, name)
    if was_sent:
        with rt.db.transaction():
            told = _told(rt)
            if name in told:
                told[name].since = rt.now()
                _tell(rt, told, name, view)
    return ScreenOutcome(address=str(address), view=view, was_sent=was_sent)


async def _follow(rt: Runtime) -> None:
    with rt.db.signal(agents.SCREENS_CHANGED) as changed:
        while True:
            await changed.wait(await runner.run(_look, rt))


def _look(rt: Runtime) -> float | None:
    """Send what has changed, and return the seconds until the next look, if a screen waits."""
    waiting, earlier = agents.waiting_screens(rt), _told(rt)
    for name in waiting.keys() | earlier.keys():
        wait = waiting.get(name)
        view = agents.view_screen(rt, name) if wait else None
        with rt.db.transaction():
            # After a key, this view may be older than the one that was sent.
            if (told := _told(rt)).get(name) == earlier.get(name):
                _advance(rt, told, name, wait, view)
    ages = [rt.now() - each.since for each in _told(rt).values()]
    return min(max(_LOOK_SECONDS, min(ages, default=0) / 20), MINUTE) if waiting else None


def _advance(
    rt: Runtime,
    told: dict[str, _Told],
    name: str,
    wait: WaitingScreen | None,
    view: ScreenView | None,
) -> None:
    now = rt.now()
    if name in told and (wait is None or wait.id != told[name].screen.wait):
        _tell(rt, told, name, None)
        del told[name]
        _save(rt, told)
    if last := told.get(name):
        # Ever more seldom, since a screen with a clock on it changes for as long as it waits.
        if view != last.screen.view and now - last.screen.at >= (now - last.since) / 3:
            _tell(rt, told, name, view)
    elif wait and view:
        screen = WireScreen(agent=name, wait=wait.id, order=wait.order, view=view, at=now)
        device = asking_device(rt, wait.order, wait.asked_from)
        told[name] = _Told(device=device, screen=screen, since=now)
        _tell(rt, told, name, view)


def _tell(rt: Runtime, told: dict[str, _Told], name: str, view: ScreenView | None) -> None:
    last, here = told[name], rt.settings.require_device()
    last.screen.view, last.screen.at = view, max(rt.now(), last.screen.at)
    _save(rt, told)
    if last.device == here:
        _show(rt, here, last.screen)
    else:
        body = last.screen.model_dump(mode="json")
        outbox.enqueue(rt.db, Envelope(last.device, _KIND, new_id(), body, expires=rt.now() + DAY))


def _told(rt: Runtime) -> dict[str, _Told]:
    return {name: _Told.model_validate(each) for name, each in rt.db.recall(_TOLD, {}).items()}


def _save(rt: Runtime, told: dict[str, _Told]) -> None:
    rt.db.remember(
        _TOLD, {name: each.model_dump(mode="json") for name, each in told.items()} or None
    )


# On the device whose chat shows it


def _received(rt: Runtime, envelope: Envelope) -> None:
    _show(rt, envelope.peer, WireScreen.model_validate(envelope.body))


def _show(rt: Runtime, device: str, screen: WireScreen) -> None:
    address = f"{device}/{screen.agent}"
    wait, at = rt.db.recall(newest := f"conversation.screen_at.{address}", ("", 0))
    if screen.wait == wait and screen.at < at:
        return
    rt.db.remember(newest, (screen.wait, screen.at))
    subject = f"{address} {screen.wait}"
    place, number, is_heard = private_place(rt, screen.order, errands.begun_at(rt, "start", device))
    if screen.view is None:
        post_queue.withdraw(rt, POSTS, subject)
        post = Post(rt.tr("{agent} no longer waits at its keyboard.", agent=address))
    else:
        heading = rt.tr("{agent} waits at its keyboard", agent=address)
        post = _post(rt, heading, screen.view, is_heard=is_heard)
        post = replace(post, reply_to=number)
    if post_queue.has(rt, POSTS, subject):
        post_queue.edit(rt, POSTS, subject, post, soon=True)
    elif screen.view:
        post_queue.add(rt, POSTS, subject, place, post)


def _post(rt: Runtime, heading: str, view: ScreenView, *, is_heard: bool = True) -> Post:
    post = Post.styled(f"⌨️ {heading}", "bold").then(Post.styled(view.text, "pre"), "\n")
    note, rows = "", list[list[Button]]()
    if view.ticket is None:
        note = rt.tr("It asks for permission, which no key from here may give or refuse.")
    elif not is_heard:
        note = rt.tr("relay is not listening to this chat, so answer it there.")
    else:
        keys = [Button(_LABELS.get(k, k), f"key:{view.ticket}:{k}") for k in get_args(ScreenKey)]
        rows = [keys[:4], keys[4:]]
    return Post(f"{post.text}\n\n{note}".rstrip(), post.entities, rows)


@errand("screen", use_screen, patience=MINUTE)
def _screen(rt: Runtime, request: ScreenRequest, done: ScreenOutcome) -> Shown:
    if request.is_followed and done.was_sent:
        return None
    if done.view is None:
        return rt.tr(
            "{agent} has no screen to show: it is not the program in front in a tmux pane.",
            agent=done.address,
        )
    heading = rt.tr("{agent}'s screen", agent=done.address)
    if request.key and not done.was_sent:
        heading = rt.tr("No key was sent to {agent}. Its screen is now:", agent=done.address)
    return _post(rt, heading, done.view)


def _on_screen(context: Context, said: Said) -> None:
    if said.sent.chat_id < 0:
        raise UsageError(context.rt.tr("/screen works only in your private chat with the bot."))
    address = routing.agent_reached(context, said, said.rest.strip())
    _screen.begin(context, said, ScreenRequest(address=str(address)))


def _on_key(context: Context, tap: Tap) -> None:
    rt, (ticket, _, key) = context.rt, tap.data.partition(":")
    waits = [subject.split()[0] for kind, subject in tap.subjects if kind == POSTS.name]
    addresses = waits or errands.addresses_in(rt, tap.subjects)
    if not addresses or key not in get_args(ScreenKey) or int(tap.place.chat) < 0:
        raise errands.stale(rt)
    fields = {"address": addresses[0], "ticket": ticket, "key": key, "is_followed": bool(waits)}
    _screen.begin(context, tap, ScreenRequest.model_validate(fields), edits=True)


CHAT: ChatPart = ChatPart(
    commands=[
        Command("screen", phrase("Show an agent's screen, with keys"), _on_screen, acts=True)
    ],
    taps={"key": _on_key},
)
HANDLERS: dict[str, Handler] = {_KIND: Handler(_received)}
TASKS: tuple[Task, ...] = (Task("screens", _follow),)
