"""Talking to the person who sets a machine up, if there is one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from relay.errors import RelayError
from relay.operations.context import Context
from relay.settings.model import mask_tokens

_ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
# What a keyboard that is still in Korean mode makes of those two keys.
_ANSWERS |= {"ㅛ": True, "ㅜ": False}


@dataclass(frozen=True)
class Dialogue:
    """`ask` takes a question and whether to hide the answer. It gives None if nobody answers."""

    ask: Callable[[str, bool], str | None]
    tell: Callable[[str], None]
    warn: Callable[[str], None]

    @classmethod
    def of(cls, context: Context) -> Self:
        return cls(context.ask, context.tell, context.warn)

    def line(self, question: str, *, hidden: bool = False) -> str | None:
        answer = self.ask(question, hidden)
        return None if answer is None else answer.strip()

    def yes(self, question: str, *, default: bool) -> bool | None:
        while (answer := self.line(f"{question} [{'Y/n' if default else 'y/N'}] ")) is not None:
            if not answer or answer.lower() in _ANSWERS:
                return _ANSWERS.get(answer.lower(), default)
        return None

    def object_to(self, error: RelayError) -> None:
        """Say what was wrong with an answer, which may have been a token in the wrong place."""
        self.tell(f"  {mask_tokens(str(error))}")
