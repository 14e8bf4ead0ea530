"""Questions for the owner, and agents' permission prompts as such questions."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.questions import (
        chat,
        consent,
        envelopes,
        keeper,
        operations,
        settings,
        store,
    )

FEATURE = Feature(
    __name__,
    settings=lambda: settings.QuestionSections,
    commands={"Questions": ("commands:ask", "commands:questions", "commands:answer")},
    operations=lambda: [operations],
    envelopes=lambda: envelopes.HANDLERS,
    tasks=lambda: keeper.TASKS,
    chat=lambda: chat.CHAT,
    consent=lambda: consent.require,
    prune=lambda: [store.prune],
    page_tables=["questions"],
)
