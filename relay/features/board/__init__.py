"""The work board: plain files that agents share, in the format of the memorybox tool."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.board import chat, feeder, operations, page, requests, settings, store

FEATURE = Feature(
    __name__,
    settings=lambda: settings.BoardSections,
    commands={"Shared work": ("commands:board",)},
    operations=lambda: [operations, page],
    chat=lambda: chat.CHAT,
    envelopes=lambda: requests.HANDLERS,
    tasks=lambda: feeder.TASKS,
    after_restore=lambda: store.note_restore,
)
