"""relay's own alerts, which are notifications like any other."""

from relay.notifications import log, publishing
from relay.notifications.model import LARGEST_BODY, LONGEST_NAME, LONGEST_TITLE, Draft, Severity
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
    """Log an alert and push it to the owner. A repeat under the same `once` does nothing.

    Any text will do: it is cut to fit, and secrets are masked. Trouble with Telegram never
    raises. Call it outside transactions, and off the event loop.
    """
    title = excerpt(_clean(rt, title), LONGEST_TITLE)
    draft = Draft(
        title="(untitled)" if is_blank(title) else title,
        body=_clean(rt, body),
        source=excerpt(_clean(rt, source), LONGEST_NAME),
        severity=severity,
    )
    with rt.db.transaction():
        if once is not None and log.earlier_answer(rt.db, f"alert:{once!a}"):
            return
        [logged] = publishing.record(rt, [draft])
        if once is not None:
            log.keep_answer(rt.db, f"alert:{once!a}", logged.id)
    publishing.push(rt, logged)


def _clean(rt: Runtime, text: str) -> str:
    data = rt.settings.redact(text).encode(errors="replace")
    return data[:LARGEST_BODY].decode(errors="ignore")
