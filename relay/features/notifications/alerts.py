"""relay's own alerts, which are notifications like any other."""

from relay.features.notifications import publication, store
from relay.features.notifications.model import Severity, mended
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
    title, body, source = map(rt.settings.redact, (title, body, source))
    draft = mended(title=" ".join(title.split()), body=body, source=source, severity=severity)
    with rt.db.transaction():
        if once is not None and store.earlier_answer(rt.db, f"alert:{once!a}"):
            return
        [logged] = publication.record(rt, [draft])
        if once is not None:
            store.keep_answer(rt.db, f"alert:{once!a}", logged.id)
    if not rt.db.in_transaction:
        publication.push(rt, logged)
