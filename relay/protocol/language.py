"""relay's own words in the chat, which follow the owner's language."""


def phrase(english: str) -> str:
    """Mark words that are stored or sent in English, and translated only where they are shown."""
    return english
