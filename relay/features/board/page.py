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
    html: str
    raw: str


@operation("page.board_item", read_only=True, page=True)
def board_item(context: Context, request: ItemViewRequest) -> Steps[ItemView]:
    shown = yield from dispatch(operations.show, context, {"id": request.id, "full": True})
    text = "\n\n".join(filter(None, (Document.parse(shown.text).body, shown.artifact)))
    return ItemView(fields=shown.fields, state=shown.state, html=markdown.render(text), raw=text)
