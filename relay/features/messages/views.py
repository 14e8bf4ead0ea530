"""A message as every face shows it."""

from datetime import datetime

from pydantic import Field

from relay.features.messages import store
from relay.features.messages.attachments import paths_of
from relay.features.messages.model import Manner, Message
from relay.features.messages.orders.obstacles import why_stuck
from relay.operations.models import Request, Result
from relay.protocol.header import with_agent
from relay.protocol.states import State
from relay.protocol.times import moment
from relay.runtime import Runtime


class IdRequest(Request):
    id: str = Field(description="The message's id, or a unique start of it.")


class HistoryEntry(Result):
    at: datetime
    event: str


class RunView(Result):
    """One agent's work on a 명령. All but the last were handed over `until` then, and say `why`."""

    address: str
    until: datetime | None = None
    why: str | None = None
    brief: str = ""


class MessageView(Result):
    """A message as JSON."""

    id: str
    sender: str = Field(alias="from")
    recipient: str = Field(alias="to")
    type: str
    text: str
    re: str | None
    files: list[str]
    state: str
    detail: str
    created_at: datetime
    delivered_at: datetime | None
    taken_at: datetime | None
    deadline: datetime | None
    header: str
    attempt: int
    failed: bool
    backlog: bool
    result_id: str | None
    error: str | None
    history: list[HistoryEntry]
    origin: str
    by_owner: bool
    from_agent: str | None = None
    to_agent: str | None = None
    quoted: str | None = None
    activity: str | None = None
    activity_note: str | None = None
    resumes_at: datetime | None = None
    stop_requested: bool = False
    additions: list[str] = []
    runs: list[RunView] = []
    is_item: bool = Field(False, exclude=True)

    @property
    def chat_text(self) -> str:
        return self.text.partition("\n")[0] if self.is_item else self.text

    @property
    def shown_text(self) -> str:
        return with_agent(self.to_agent, self.chat_text)

    @property
    def stage(self) -> str:
        """How far it has got, in a word. Work that goes on past the deadline is still `expired`."""
        return self.activity if self.activity and self.state == State.WAITING else self.detail

    @property
    def line(self) -> str:
        """The message as the chat shows it."""
        return f"{self.header} {self.shown_text}"


class MessageDetails(MessageView):
    """The object of `relay show --json`. `stuck` says what it is waiting for."""

    stuck: str | None = None
    thread: list[MessageView] = []


class Messages(Result):
    messages: list[MessageView]


def view(rt: Runtime, message: Message) -> MessageView:
    times = {
        "created_at": message.created_at,
        "delivered_at": message.delivered_at,
        "taken_at": message.taken_at,
        "deadline": message.deadline if message.is_order else None,
        "resumes_at": message.resumes_at,
    }
    runs = [vars(run) | {"until": moment(round(run.until, 3))} for run in message.earlier_runs]
    if message.is_order and (runs or message.taken_at):
        runs.append({"address": str(message.target)})
    return MessageView.model_validate(
        vars(message)
        | {name: at and moment(round(at, 3)) for name, at in times.items()}
        | message.status._asdict()
        | {
            "runs": runs,
            "by_owner": message.by_owner,
            "is_item": message.manner is Manner.ITEM,
            "header": str(message.header(rt.settings.table)),
            "files": [str(path) for path in paths_of(rt, message)],
            "history": [
                {"at": moment(round(at, 3)), "event": what} for at, what in message.history
            ],
        }
    )


def details(rt: Runtime, message: Message) -> MessageDetails:
    thread = [view(rt, each) for each in store.thread(rt, message.id)]
    return MessageDetails(**dict(view(rt, message)), thread=thread, stuck=why_stuck(rt, message))
