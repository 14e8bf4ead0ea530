"""The inboxes at a glance, for the page."""

from relay.features.inbox.folders import Inbox, agents_with_inboxes
from relay.operations.models import Result
from relay.protocol.text import excerpt
from relay.runtime import Runtime

_CAUSES = 3


class InboxView(Result):
    """`causes` say why the latest of the `failed` letters did."""

    agent: str
    incoming: int
    failed: int
    causes: list[str] = []


def views(rt: Runtime) -> list[InboxView]:
    return [_view(Inbox(rt.settings, agent)) for agent in agents_with_inboxes(rt.settings)]


def _view(inbox: Inbox) -> InboxView:
    failed = sorted(inbox.files("failed"), key=lambda file: file.changed)
    causes = [f"{file.name}: {excerpt(file.read_note() or '', 300)}" for file in failed[-_CAUSES:]]
    waiting = len(inbox.files("incoming"))
    return InboxView(agent=inbox.agent, incoming=waiting, failed=len(failed), causes=causes)
