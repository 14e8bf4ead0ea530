"""What an agent reads when a message wakes it."""

from relay.features.messages.views import MessageView
from relay.protocol.text import for_terminal

LONGEST_PASTE = 32_000  # characters


def pasted(message: MessageView) -> str:
    """Return what is pasted. With no escape or control left, it can neither end nor submit it."""
    text, facts = for_terminal(message.text), [f"id: {message.id}"]
    if len(text) > LONGEST_PASTE:
        text = f"{text[:LONGEST_PASTE]}…"
        facts.append(f"whole text: relay show {message.id}")
    if message.re:
        facts.append(f"answers: {message.re}{', failed' * message.failed}")
    facts += [f"file: {path}" for path in message.files]
    if message.deadline:
        facts.append(f"answer with: relay reply {message.id} TEXT")
    return for_terminal(f"{message.header} {text} ({' · '.join(facts)})")
