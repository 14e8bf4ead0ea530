"""relay's own alerts, which are notifications like any other."""

from relay.features.notifications import publication, store
from relay.features.notifications.model import (
    LARGEST_BODY,
    LONGEST_NAME,
    LONGEST_TITLE,
    Draft,
    Severity,
)
from relay.protocol.text import excerpt, is_blank
from relay.runtime import Runtime


def raise_alert(
    rt: Runtime,
    title: str,
    body: str = "",
    *,
    source: str,
    once: str | None = None,
    severity: Severity = "alert",
) -> None:
    """What `Runtime.alert` does."""
    title = excerpt(_clean(rt, title), LONGEST_TITLE)
    draft = Draft(
        title="(untitled)" if is_blank(title) else title,
        body=_clean(rt, body),
        source=excerpt(_clean(rt, source), LONGEST_NAME),
        severity=severity,
    )
    with rt.db.transaction():
        if once is not None and store.earlier_answer(rt.db, f"alert:{once!a}"):
            return
        [logged] = publication.record(rt, [draft])
        if once is not None:
            store.keep_answer(rt.db, f"alert:{once!a}", logged.id)
    if not rt.db.in_transaction:
        publication.push(rt, logged)


def _clean(rt: Runtime, text: str) -> str:
    data = rt.settings.redact(text).encode(errors="replace")
    return data[:LARGEST_BODY].decode(errors="ignore")
