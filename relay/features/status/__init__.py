"""How this device and its peers are doing."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.status import chat, operations

FEATURE = Feature(
    __name__,
    commands={"Running relay": ("commands:status",)},
    operations=lambda: [operations],
    chat=lambda: chat.CHAT,
)
