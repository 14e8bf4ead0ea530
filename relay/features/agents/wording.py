"""What relay says to an agent, and about one."""

import re
from collections.abc import Sequence
from datetime import datetime

from relay.features.messages.views import MessageView
from relay.protocol.devices import OWNER
from relay.protocol.text import for_terminal

LONGEST = 32_000  # characters
_MARK = re.compile(r"relay message ([0-9a-f]{16}),")


def pasted(message: MessageView) -> str:
    """Return what is pasted. With no escape or control left, it can neither end nor submit it."""
    text, facts = _parts(message)
    if message.deadline:
        facts.append(f"answer with: relay reply {message.id} TEXT")
    return for_terminal(f"{message.header} {text} ({' · '.join([f'id: {message.id}', *facts])})")


def offer(message: MessageView, now: datetime) -> str:
    """Return the prompt that wakes an agent. Claude Code drops an exact repeat, hence the time."""
    text, facts = _parts(message)
    source = "/".join(filter(None, (message.sender, message.from_agent)))
    if message.deadline and message.sender == OWNER.name:
        facts.append(
            "Your user typed this in Telegram, and will get your final message as the result."
        )
    elif message.deadline:
        facts.append(_how_to_reply([message.id]))
    head = f"{mark(message.id)} from {source}, at {now:%T}"
    return for_terminal(f"{head}\n{message.header} {text}\n\n" + "\n".join(facts)).rstrip()


def as_input(message: MessageView) -> str:
    """Return what a program with `input = "text"` reads."""
    return "\n\n".join([_with_quote(message), *(f"file: {path}" for path in message.files)])


def mark(message_id: str) -> str:
    return f"relay message {message_id},"


def marked_in(prompt: str) -> str | None:
    """Return the id of the message that a prompt offers. One that is only quoted does not count."""
    found = _MARK.match(prompt)
    return found[1] if found else None


def reminder(ids: Sequence[str]) -> str:
    return f"relay: an order still waits for its result. {_how_to_reply(ids)}"


def refusal(message_id: str) -> str:
    return f"relay: {message_id} is not to be begun now. `relay show {message_id}` has its state."


def halt(ids: Sequence[str]) -> str:
    return f"relay: the sender has stopped order {', '.join(ids)}. Do no more, and end your turn."


def stall(why: str, last_words: str) -> str:
    return f"Stalled: {why}." + f" Its last words:\n\n{last_words}" * bool(last_words)


def _how_to_reply(ids: Sequence[str]) -> str:
    return (
        f"When the work is over, call relay's `reply` tool with the id {' and '.join(ids)} (or run "
        "`relay reply ID TEXT`), and set `failed` if it could not be done. The sender sees nothing "
        "else that you say."
    )


def _with_quote(message: MessageView) -> str:
    quote = "".join(f"\n> {line}" for line in (message.quoted or "").splitlines())
    return message.text + f"\n\nQuoted, and not itself an order:{quote}" * bool(quote)


def _parts(message: MessageView) -> tuple[str, list[str]]:
    text, facts = for_terminal(_with_quote(message)), []
    if len(text) > LONGEST:
        text = f"{text[:LONGEST]}…"
        facts.append(f"whole text: relay show {message.id}")
    if message.re:
        relation = "answers" if message.type == "결과" else "about"
        facts.append(f"{relation}: {message.re}{', failed' * message.failed}")
    return text, facts + [f"file: {path}" for path in message.files]
