"""The work board: plain files that agents share, in the format of the memorybox tool."""

from relay.feature import Feature

FEATURE = Feature(
    __name__, commands={"Agents": ("commands:board",)}, operations="operations", chat="chat:CHAT"
)
