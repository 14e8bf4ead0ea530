"""Where a settlement's report goes: into a file, to Telegram, and into the mail."""

import hashlib
from contextlib import suppress
from datetime import date
from pathlib import Path

from relay.errors import RelayError, SettingsError
from relay.features.finance.report import Statement, is_marked
from relay.features.finance.settings import FinanceSections, ledger_settings
from relay.protocol.encoding import decode_saved
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.store.files import disk_error, make_private_folder, write_atomically
from relay.telegram import post_queue
from relay.telegram.courier import Courier
from relay.telegram.post import Place, Post, Upload

_MAILED, _CHARTED = "settlement.mailed", "settlement.charted"
_POSTED = "settlement.posted."
_CHART = post_queue.Kind("chart", post_queue.Priority.PUSH)


def report_path(settings: Settings, day: date) -> Path:
    """Return where a day's report is saved. Its chart is beside it, as a .png."""
    return (ledger_settings(settings).reports or settings.paths.state / "reports") / f"{day}.md"


def mark_report(rt: Runtime, now: Statement) -> bool:
    """Mark a day's saved report if the books now give other figures, and return whether they do.

    It is not written again, since its folder may be one in which the owner adds notes.
    """
    path = report_path(rt.settings, now.as_of)
    saved = decode_saved(path.read_bytes(), str(path))
    if (marked := now.marked(saved)) != saved:
        write_atomically(path, marked.encode())
        if is_marked(marked) and not is_marked(saved) and rt.db.recall(f"{_POSTED}{now.as_of}"):
            rt.alert(f"{now.title} (정정)", now.correction(), source="settlement", severity="info")
    return is_marked(marked)


class Publication:
    """One report on its way. With `once`, what has gone out before is not sent again."""

    def __init__(self, rt: Runtime, statement: Statement, chart: bytes | None, once: bool) -> None:
        self._rt, self._statement, self._chart, self._once = rt, statement, chart, once
        self._markdown = statement.markdown()
        self._key = f"settlement:{hashlib.sha256(self._markdown.encode()).hexdigest()[:16]}"
        self.path = report_path(rt.settings, statement.as_of)
        # Under the same title, the chat would fold it into the first report, without a sound.
        self._title = statement.title + " (갱신)" * self.path.exists()

    def save(self) -> None:
        try:
            make_private_folder(self.path.parent)
            write_atomically(self.path, self._markdown.encode())
            if self._chart:
                write_atomically(self.path.with_suffix(".png"), self._chart)
        except OSError as error:
            raise disk_error(self.path, error) from None

    def post(self) -> None:
        """Send the summary to Telegram, and the chart after it."""
        rt, title, once = self._rt, self._title, self._key if self._once else None
        rt.alert(title, self._statement.summary(), source="settlement", severity="info", once=once)
        rt.db.remember(f"{_POSTED}{self._statement.as_of}", True)
        if self._chart and not self._has_gone(_CHARTED):
            with suppress(SettingsError):  # The books also work on a device that has no bot.
                self._post_chart(self._chart)

    def mail(self) -> None:
        settings = self._rt.settings
        if (smtp := FinanceSections.of(settings).smtp) and not self._has_gone(_MAILED):
            from relay.features.finance.mail import mail_report

            try:
                mail_report(settings, smtp, self._statement.title, self._markdown, self._chart)
            except RelayError as error:
                raise RelayError(f"the report is saved as {self.path}, but {error}") from None
            self._rt.db.remember(_MAILED, self._key)

    def _post_chart(self, chart: bytes) -> None:
        rt, day, place = self._rt, str(self._statement.as_of), Place()
        place.route(rt.settings)
        post = Post(
            self._statement.title, file=Upload(f"{day}.png", chart), photo=True, silent=True
        )
        with rt.db.transaction():
            post_queue.withdraw(rt, _CHART, day)  # One that still waits is out of date.
            post_queue.add(rt, _CHART, day, place, post)
            rt.db.remember(_CHARTED, self._key)
        Courier(rt, []).hurry(_CHART, day, place)

    def _has_gone(self, way: str) -> bool:
        return self._once and self._rt.db.recall(way) == self._key
