"""Reading an agent's folder, on its own device."""

from pathlib import Path

from pydantic import Field

from relay.features.agents.api import AgentRequest, folder_of, its_device
from relay.features.conversation.workspace import changes, files
from relay.operations.context import Context
from relay.operations.registry import operation


class FileRequest(AgentRequest):
    path: str = Field(pattern=r"^[^\x00]+$", max_length=4096)
    # The digest of a doubtful file that the owner has agreed to.
    allowed: str | None = None


@operation("agents.diff", home=its_device, remote=True, read_only=True, chat=True, page=True)
def diff(context: Context, request: AgentRequest) -> changes.Changes:
    """Show the uncommitted changes in an agent's folder, new files included."""
    return changes.read(context.rt, _folder(context, request))


@operation("agents.file", home=its_device, remote=True, read_only=True, chat=True)
def file(context: Context, request: FileRequest) -> files.Fetched:
    """Fetch a file from an agent's folder."""
    rt, folder = context.rt, _folder(context, request)
    is_far = context.remote not in (None, rt.settings.here)
    return files.fetch(rt, folder, request.path, allowed=request.allowed, is_far=is_far)


def _folder(context: Context, request: AgentRequest) -> Path:
    return folder_of(context.rt, str(request.resolve(context.rt.settings).agent))
