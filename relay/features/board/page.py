"""An item of the board, rendered for the page."""

from relay.faces.web import markdown
from relay.features.board import operations
from relay.features.board.document import Document
from relay.operations.context import Context
from relay.operations.dispatch import dispatch
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps


class ItemViewRequest(Request):
    id: str


class ItemView(Result):
    fields: dict[str, str]
    state: str
    # The Ask, the Result and Learned, each rendered alone, so that no open fence runs on.
    sections: list[str]
    raw: str


@operation("page.board_item", read_only=True, page=True)
def board_item(context: Context, request: ItemViewRequest) -> Steps[ItemView]:
    shown = yield from dispatch(operations.show, context, {"id": request.id, "full": True})
    parts = [Document.parse(shown.text).body]
    # An Ask may quote these headings, so the last of each counts.
    for heading in ("## Learned", "## Result") if "outcome" in shown.fields else ():
        before, found, text = f"{parts[0]}\n".rpartition(f"\n{heading}\n")
        if found:
            whole = (heading == "## Result" and shown.artifact) or text
            parts[:1] = [before, f"{heading}\n\n{whole.strip()}"] if whole.strip() else [before]
    return ItemView(
        fields=shown.fields,
        state=shown.state,
        sections=[*map(markdown.render, parts)],
        raw="\n\n".join(part.strip() for part in parts),
    )
