"""The ids of messages, envelopes and calls."""

import os

ID_PATTERN = r"^[0-9a-f]{16}$"


def new_id() -> str:
    """Return 64 random bits: a few letters make a unique prefix, and no counter is reused."""
    return os.urandom(8).hex()


def is_id(text: str) -> bool:
    return len(text) == 16 and not text.strip("0123456789abcdef")
