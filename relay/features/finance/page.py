"""A settlement's report, rendered for the page."""

from relay.faces.web import markdown
from relay.features.finance import operations
from relay.operations.context import Context
from relay.operations.models import Result
from relay.operations.registry import operation


class ReportView(Result):
    title: str
    html: str
    png: str | None


@operation("page.report", read_only=True, page=True)
def report(context: Context, request: operations.ReportRequest) -> ReportView:
    found = operations.report(context, request)
    # The chart's link would lead nowhere here, and the picture is shown beside the text.
    lines = (line for line in found.markdown.split("\n") if not line.startswith(("![", "# ")))
    return ReportView(title=found.title, html=markdown.render("\n".join(lines)), png=found.png)
