"""How this device and its peers are doing."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Running relay": ("commands:status",)},
    operations="operations",
    chat="chat:CHAT",
)
