"""An agent's permission prompt, put into words that hide nothing."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from relay.protocol.lazy import LazyModel

# Anything but printable ASCII, a newline and a tab deserves a closer look.
_UNUSUAL = re.compile(r"[^ -~\n\t]")
# Python calls these printable, but Telegram drops the first three, and the rest look like spaces.
_UNSEEN = "\u030a\u0333\u033f\u115f\u1160\u2800\u3164\uffa0"
_FIRST_FIELDS = ("command", "file_path")


@dataclass(frozen=True)
class ToolUse:
    """One use of a tool that an agent's program will not make unasked."""

    tool: str
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Decision:
    """`message` goes with a denial. `answers` are to the agent's own questions, by their text."""

    allow: bool
    message: str | None = None
    answers: Mapping[str, str] = field(default_factory=dict)


class Choice(LazyModel):
    label: str
    description: str = ""


class MultipleChoice(LazyModel):
    """A question of the agent's own."""

    question: str
    options: list[Choice] | None = None
    takes_several: bool = False

    def wording(self) -> str:
        lines = [self.question]
        lines += [f"{o.label}: {o.description}" for o in self.options or () if o.description]
        if self.takes_several:
            lines.append("To pick several, reply with them, separated by commas.")
        return "\n".join(lines)


@dataclass(frozen=True)
class Choices:
    questions: Sequence[MultipleChoice]


Subject = ToolUse | Choices


def spelled_out(tool_input: Mapping[str, Any]) -> str:
    """Show every field. Only values are indented, so that no value can pass for a name."""
    lines = []
    for name in sorted(tool_input, key=lambda name: name not in _FIRST_FIELDS):
        value = tool_input[name]
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
        lines.append(f"{on_one_line(name).replace(' ', '⟨U+0020⟩')}:")
        lines += [f"  {line}" for line in visible(text).split("\n")]
    return "\n".join(lines)


def visible(text: str) -> str:
    """Name each character that a reader would not see, or that would reorder what they do see."""

    def name(found: re.Match[str]) -> str:
        char = found[0]
        return char if char.isprintable() and char not in _UNSEEN else f"⟨U+{ord(char):04X}⟩"

    return _UNUSUAL.sub(name, text)


def on_one_line(text: str) -> str:
    return visible(text).replace("\n", "⟨U+000A⟩")
