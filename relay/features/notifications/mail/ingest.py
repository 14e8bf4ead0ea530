"""Turning a mail into notifications, once."""

import hashlib
import json
from collections.abc import Callable, Sequence
from email.utils import parseaddr

from pydantic import Field

from relay.errors import RelayError
from relay.features.notifications import publication
from relay.features.notifications.mail import words
from relay.features.notifications.mail.model import Classification, Mail
from relay.features.notifications.model import LONGEST_NAME, LONGEST_TITLE, NotificationDraft, Topic
from relay.features.notifications.settings import classifier_settings
from relay.features.notifications.store import earlier_answer, keep_answer
from relay.protocol.lazy import LazyModel
from relay.protocol.text import excerpt, is_blank
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.system.logs import log


class Ingested(LazyModel):
    """Where a mail went."""

    ok: bool = True
    matched: list[str] = Field(description="The topics that it fits.")
    reasoning: str = Field(description="Which classifier decided, and why.")
    notification_ids: list[str] = Field(description="One for each topic, or one if none fits.")


def ingest(
    rt: Runtime, mail: Mail, topics: Callable[[], Sequence[Topic]], key: str | None = None
) -> Ingested:
    """Classify a mail and log it. The same mail, or the same `key`, gets the first answer."""
    keys = [f"mail:{_identity(mail)}", *([f"mail-key:{key}"] if key else [])]
    if earlier := _earlier(rt, keys):
        return earlier
    verdict = classify(mail, topics(), rt.settings)
    with rt.db.transaction():
        if earlier := _earlier(rt, keys):  # A retry overtook this call while the model thought.
            return earlier
        drafts = [_draft(mail, topic) for topic in verdict.matched] or [_draft(mail, None)]
        logged = publication.record(rt, drafts)
        answer = Ingested(
            matched=verdict.matched,
            reasoning=verdict.reasoning,
            notification_ids=[each.id for each in logged],
        )
        for each_key in keys:
            keep_answer(rt.db, each_key, answer.model_dump())
    for each in logged:
        publication.push(rt, each)
    return answer


def classify(mail: Mail, topics: Sequence[Topic], settings: Settings) -> Classification:
    """Ask the model if there is one, and the word matcher if it has no answer."""
    why = "no model is set" if topics else "there are no topics"
    if topics and classifier_settings(settings).url:
        from relay.features.notifications.mail import language_model

        try:
            verdict = language_model.classify(mail, topics, settings)
            name = classifier_settings(settings).model or "the server's own"
            reasoning = settings.redact(f"Model ({name}): {verdict.reasoning}")
            return Classification(verdict.matched, reasoning)
        except RelayError as error:
            why = f"the model failed: {error}"
            log.warning("classifier.failed", problem=str(error))
    verdict = words.classify(mail, topics)
    return Classification(verdict.matched, f"Word matcher ({why}): {verdict.reasoning}.")


def _earlier(rt: Runtime, keys: list[str]) -> Ingested | None:
    answers = (earlier_answer(rt.db, key) for key in keys)
    return next((Ingested(**answer) for answer in answers if answer), None)


def _identity(mail: Mail) -> str:
    """A Message-ID outlives a move to another mailbox, but some senders reuse theirs."""
    message_id = (mail.message_id or "").strip().strip("<>")
    rest = [message_id] if message_id else [mail.uid, mail.date or "", mail.preview or ""]
    parts = [mail.sender, mail.subject or "", *rest]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _draft(mail: Mail, topic: str | None) -> NotificationDraft:
    titles = (excerpt(text, LONGEST_TITLE) for text in (mail.subject or "", mail.sender, "Mail"))
    sender = excerpt(mail.sender, LONGEST_NAME)
    return NotificationDraft(
        title=next(title for title in titles if not is_blank(title)),
        body=f"From: {sender}\n\n{mail.preview or ''}".strip(),
        topic=topic,
        source=excerpt(f"mail:{parseaddr(sender)[1] or sender}", LONGEST_NAME),
        metadata=mail.model_dump(
            include={"sender", "uid", "message_id", "date"}, by_alias=True, exclude_none=True
        ),
    )
