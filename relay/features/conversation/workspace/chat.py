"""`/diff`, `/get`, and the buttons that lead to them."""

import re
from pathlib import PurePath

from relay.errors import RelayError
from relay.faces.chat.part import ChatPart, Command, Said, Tap
from relay.features.agents.api import AgentRequest
from relay.features.conversation.errands import Shown, agent_of, errand
from relay.features.conversation.routing import agent_reached
from relay.features.conversation.workspace import operations
from relay.features.conversation.workspace.changes import Changes, FileChange
from relay.features.conversation.workspace.files import Fetched, contents
from relay.features.conversation.workspace.operations import FileRequest
from relay.operations.context import Context
from relay.operations.dispatch import parse
from relay.protocol.language import phrase
from relay.protocol.text import LINE_LIMIT, excerpt, units
from relay.runtime import Runtime
from relay.telegram.post import Button, Post, Upload

_CAPTION_LIMIT = 1024
# The lines of a file's header that only `git apply` needs.
_FOR_GIT = re.compile(r"^index .*\n(?:--- .*\n\+\+\+ .*\n)?", re.MULTILINE)


@errand("diff", operations.diff)
def _diff(rt: Runtime, request: AgentRequest, found: Changes) -> Shown:
    if not found.count:
        return rt.tr("{agent} has no uncommitted changes.", agent=request.address)
    summary, diff = _summary(rt, request.address, found), _FOR_GIT.sub("", found.diff).rstrip()
    if not diff:
        return summary
    post = Post(summary).then(Post.styled(diff, "pre", language="diff"))
    if units(post.text) <= LINE_LIMIT:
        return post
    name = request.address.rpartition("/")[2]
    return Post(summary, file=Upload(f"{name}.diff", found.diff.encode()))


def _summary(rt: Runtime, address: str, found: Changes) -> str:
    """It fits in a file's caption."""
    title = rt.tr("{agent} · files changed: {count}", agent=address, count=found.count)
    lines = [f"{title} · +{found.added} −{found.removed}"]
    for line in (_line(rt, file) for file in found.files):
        if units("\n".join([*lines, line])) > _CAPTION_LIMIT - 120:
            break
        lines.append(line)
    if more := found.count - (len(lines) - 1):
        lines.append(rt.tr("… and {count} more", count=more))
    if found.is_cut:
        lines.append(rt.tr("The diff does not show all of them."))
    return "\n".join(lines)


def _line(rt: Runtime, file: FileChange) -> str:
    facts = [file.path]
    if file.status != "changed":
        facts.append(rt.tr("new") if file.status == "new" else rt.tr("deleted"))
    if file.is_withheld:
        facts.append(rt.tr("not shown, as it may hold credentials"))
    elif file.added is None:
        facts.append(rt.tr("binary or huge"))
    else:
        facts.append(f"+{file.added} −{file.removed}")
    return " · ".join(facts)


@errand("get", operations.file)
def _get(rt: Runtime, request: FileRequest, found: Fetched) -> Shown:
    title = f"{request.address} · {excerpt(found.path, 300)}"
    if found.doubt:
        question = rt.tr("Send it through Telegram anyway?")
        button = Button(rt.tr("Send it"), f"get:{found.digest}")
        return Post(f"{title}\n{rt.tr(found.doubt)} {question}", buttons=[[button]])
    caption = f"{title}\n{rt.tr('Credentials in it are masked.')}" if found.is_masked else title
    data = contents(rt, request.resolve(rt.settings).device, found)
    return Post(caption, file=Upload(PurePath(found.path).name, data))


def _on_diff(context: Context, said: Said) -> None:
    _require_private(context.rt, said)
    address = agent_reached(context, said, said.rest.strip())
    _diff.begin(context, said, AgentRequest(address=str(address)))


def _on_diff_tap(context: Context, tap: Tap) -> None:
    _require_private(context.rt, tap)
    _diff.begin(context, tap, AgentRequest(address=str(agent_of(context.rt, tap.data))))


def _on_get(context: Context, said: Said) -> str | None:
    rt = context.rt
    _require_private(rt, said)
    # The app turns `__init__.py` into formatting, and a copied path may come as code.
    if not (path := said.marked(said.rest).strip().strip("`")):
        return rt.tr("Name a file of the agent's, as in /get README.md")
    address = str(agent_reached(context, said))
    _get.begin(context, said, parse(FileRequest, {"address": address, "path": path}))
    return None


def _on_get_tap(context: Context, tap: Tap) -> None:
    _require_private(context.rt, tap)
    asked = _get.request_behind(context.rt, tap)
    _get.begin(context, tap, asked.model_copy(update={"allowed": tap.data}))


def _require_private(rt: Runtime, asked: Said | Tap) -> None:
    if asked.place.route(rt.settings).chat_id < 0:
        raise RelayError(rt.tr("an agent's files are shown only in your private chat."))


CHAT: ChatPart = ChatPart(
    commands=[
        Command("diff", phrase("An agent's uncommitted changes"), _on_diff),
        Command("get", phrase("A file from an agent's folder"), _on_get),
    ],
    taps={"diff": _on_diff_tap, "get": _on_get_tap},
)
