"""The ids of messages, envelopes and calls."""

import os

ID_PATTERN = r"^[0-9a-f]{16}$"


def new_id() -> str:
    """Return 64 random bits: a few letters make a unique prefix, and no counter is reused."""
    return os.urandom(8).hex()


def new_ids(count: int) -> list[str]:
    """Return ids that count up from a random one, so that they share a page of an index."""
    first = int(new_id(), 16)
    return [f"{(first + step) % (1 << 64):016x}" for step in range(count)]


def is_id(text: str) -> bool:
    return len(text) == 16 and not text.strip("0123456789abcdef")
