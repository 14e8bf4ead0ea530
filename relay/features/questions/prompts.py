"""An agent's prompt for a person, in terms that suit any program, and in words that hide nothing.

An adapter fills a `Subject`, and gets a `Decision`.
"""

import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from relay.features.questions.model import Rule, Section
from relay.protocol.lazy import LazyModel
from relay.runtime import Runtime

# Anything but printable ASCII, a newline and a tab deserves a closer look.
_UNUSUAL = re.compile(r"[^ -~\n\t]")
# Python calls these printable, but Telegram drops the first three, and the rest look like spaces.
_UNSEEN = "\u030a\u0333\u033f\u115f\u1160\u2800\u3164\uffa0"


@dataclass(frozen=True)
class ShellCommand:
    command: str


@dataclass(frozen=True)
class FileEdit:
    """`old` gives way to `new`. They may be the whole file, or only the part that changes."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Patch:
    """Changes that the program has itself written as a diff. With no `path`, it names its files."""

    diff: str
    path: str = ""


@dataclass(frozen=True)
class NewFile:
    """All that a file will hold, whether or not it exists."""

    path: str
    content: str


@dataclass(frozen=True)
class Plan:
    markdown: str


Action = ShellCommand | FileEdit | Patch | NewFile | Plan


@dataclass(frozen=True)
class ToolUse:
    """One use of a tool that an agent's program will not make unasked.

    `fields` must hold all of the call that `actions` do not. Give a `rule` only if the program can
    keep it for this conversation alone, and saves it nowhere.
    """

    tool: str
    fields: Mapping[str, Any] = field(default_factory=dict)
    actions: Sequence[Action] = ()
    rule: Rule | None = None

    def sections(self) -> list[Section]:
        """Return all of the call, with no character that a reader would miss."""
        found = [*map(_section, self.actions)]
        return found + [Section(kind="fields", text=spelled_out(self.fields))] * bool(self.fields)


@dataclass(frozen=True)
class Decision:
    """`message` goes with a denial. `answers` are to the agent's own questions, by their text."""

    allow: bool
    message: str | None = None
    answers: Mapping[str, str] = field(default_factory=dict)
    # The owner has allowed the call's `rule` too.
    with_rule: bool = False
    # The `message` has words of the owner's own.
    is_explained: bool = False


class Choice(LazyModel):
    label: str
    description: str = ""


class MultipleChoice(LazyModel):
    """A question of the agent's own."""

    question: str
    options: list[Choice] | None = None
    takes_several: bool = False

    def wording(self, rt: Runtime) -> str:
        lines = [self.question]
        lines += [f"{o.label}: {o.description}" for o in self.options or () if o.description]
        if self.takes_several:
            lines.append(rt.tr("To pick several, reply with them, separated by commas."))
        return "\n".join(lines)


@dataclass(frozen=True)
class Choices:
    questions: Sequence[MultipleChoice]


Subject = ToolUse | Choices


def _section(action: Action) -> Section:
    match action:
        case ShellCommand(command):
            return Section(kind="command", text=visible(command))
        case FileEdit(path, old, new):
            return Section(kind="edit", path=on_one_line(path), text=visible(_diff(old, new)))
        case Patch(diff, path):
            return Section(kind="edit", path=on_one_line(path), text=visible(diff))
        case NewFile(path, content):
            return Section(kind="file", path=on_one_line(path), text=visible(content))
        case Plan(markdown):
            return Section(kind="plan", text=visible(markdown))


def _diff(old: str, new: str) -> str:
    """The texts may be mere parts of a file, so the diff has no line numbers."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines = list(difflib.unified_diff(before, after, lineterm=""))[3:]
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


def spelled_out(tool_input: Mapping[str, Any]) -> str:
    """Show every field. Only values are indented, so that no value can pass for a name."""
    lines = []
    for name, value in tool_input.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)
        lines.append(titled(on_one_line(name).replace(" ", "⟨U+0020⟩"), visible(text)))
    return "\n".join(lines)


def titled(title: str, text: str) -> str:
    return f"{title}:\n{text}".replace("\n", "\n  ")


def visible(text: str) -> str:
    """Name each character that a reader would not see, or that would reorder what they do see."""

    def name(found: re.Match[str]) -> str:
        char = found[0]
        return char if char.isprintable() and char not in _UNSEEN else f"⟨U+{ord(char):04X}⟩"

    return _UNUSUAL.sub(name, text)


def on_one_line(text: str) -> str:
    return visible(text).replace("\n", "⟨U+000A⟩")
