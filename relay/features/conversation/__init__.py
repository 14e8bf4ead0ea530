"""The owner's chat with agents: whom the words reach, and how the work is shown and steered."""

from relay.feature import Feature

FEATURE = Feature(__name__)
