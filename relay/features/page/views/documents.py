"""The Markdown files that the page shows: an item of the board, and a settlement's report."""

from relay.features.board import operations as board
from relay.features.board.document import Document
from relay.features.finance import operations as finance
from relay.features.page import markdown
from relay.operations.context import Context
from relay.operations.dispatch import dispatch
from relay.operations.models import Request, Result
from relay.operations.registry import operation
from relay.operations.steps import Steps


class ItemRequest(Request):
    id: str


class Item(Result):
    fields: dict[str, str]
    state: str
    html: str
    raw: str


class Report(Result):
    title: str
    html: str
    png: str | None


@operation("page.board_item", read_only=True, page=True)
def board_item(context: Context, request: ItemRequest) -> Steps[Item]:
    shown = yield from dispatch(board.show, context, {"id": request.id, "full": True})
    text = "\n\n".join(filter(None, (Document.parse(shown.text).body, shown.artifact)))
    return Item(fields=shown.fields, state=shown.state, html=markdown.render(text), raw=text)


@operation("page.report", read_only=True, page=True)
def report(context: Context, request: finance.ReportRequest) -> Report:
    found = finance.report(context, request)
    # The chart's link would lead nowhere here, and the picture is shown beside the text.
    lines = (line for line in found.markdown.split("\n") if not line.startswith(("![", "# ")))
    return Report(title=found.title, html=markdown.render("\n".join(lines)), png=found.png)
