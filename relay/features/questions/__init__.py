"""Questions for the owner, and agents' permission prompts as such questions."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:ask", "commands:questions", "commands:answer")},
    operations="operations",
    envelopes="envelopes:HANDLERS",
    tasks="keeper:TASKS",
    chat="chat:CHAT",
    consent="consent:require",
    prune="store:prune",
)
