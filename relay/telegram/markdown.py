"""Markdown as plain text and Telegram's entities, which no text can break as it can markup."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from relay.protocol.emphasis import bold_before_particles
from relay.protocol.text import split, units
from relay.telegram.post import MOST_ENTITIES, Entity, Post, written_out

# The rules left out would drop characters of paths, patterns and logs that were never Markdown.
_PARSER = MarkdownIt("js-default").disable(["escape", "entity", "reference", "lheading"])
_PARSER.use(bold_before_particles)
_STYLES = {"strong": "bold", "heading": "bold", "em": "italic", "s": "strikethrough"}
# Telegram refuses a link whose host has no dot, such as localhost.
_LINKABLE = re.compile(r"https?://[\w-]{1,63}(\.[\w-]{1,63}){1,9}(:\d{1,5})?([/?#].{0,500})?")
_LONGEST_LABEL = 60


def render(markdown: str, prefix: str, room: int) -> Iterator[Post]:
    """Yield posts that each hold `prefix` and at most `room` units of the text."""
    page = _Page(re.split(r"\r\n?|\n", markdown))
    page.blocks(SyntaxTreeNode(_PARSER.parse(markdown)), "", "\n\n")
    text, marks = (page.text, page.marks) if page.text.strip() else (markdown, [])
    marks.sort(key=lambda mark: mark.start)
    start = 0
    while start < len(text):
        marks = [mark for mark in marks if mark.end > max(start, mark.start)]
        window = text[start : start + room + 1]
        part = next(split(window, _room_for_text(window, start, marks, room)))
        entities = []
        for mark in marks[:MOST_ENTITIES]:
            first, last = max(0, mark.start - start), mark.end - start
            if length := units(part[first:last]):
                offset = units(prefix + part[:first])
                entities.append(mark.entity | {"offset": offset, "length": length})
        yield Post(prefix + part, entities)
        start += len(part)


class _Mark(NamedTuple):
    start: int
    end: int
    entity: Entity


def _room_for_text(window: str, start: int, marks: Sequence[_Mark], room: int) -> int:
    """End a post before its entities are too many, and leave room for `Post.plain`'s addresses."""
    for count, mark in enumerate(marks, 1):
        if (offset := units(window[: max(0, mark.start - start)])) >= room:
            break
        url = mark.entity.get("url")
        room -= units(written_out(url)) if url else 0
        if offset and (count > MOST_ENTITIES or (url and offset + mark.end - mark.start > room)):
            return offset
    return max(room, 2)


@dataclass
class _Page:
    source: list[str]
    text: str = ""
    marks: list[_Mark] = field(default_factory=list)

    @contextmanager
    def marked(self, kind: str, **details: str) -> Iterator[None]:
        start = len(self.text)
        yield
        self.marks.append(_Mark(start, len(self.text), {"type": kind, **details}))

    def blocks(self, parent: SyntaxTreeNode, indent: str, gap: str) -> None:
        for number, node in enumerate(parent.children):
            self.text += gap + indent if number else ""
            self.write(node, indent)

    def write(self, node: SyntaxTreeNode, indent: str) -> None:
        match node.type:
            case "text":
                self.text += node.content
            case "softbreak" | "hardbreak":
                self.text += "\n" + indent
            case "hr":
                self.text += node.markup
            case "code_inline":
                with self.marked("code"):
                    self.text += node.content
            case "fence" | "code_block":
                named = node.info.split()
                with self.marked("pre", **({"language": named[0]} if named else {})):
                    # Telegram would make one space of a tab.
                    self.text += node.content.rstrip("\n").expandtabs(4)
            case "bullet_list" | "ordered_list":
                self.blocks(node, indent, "\n")
            case "list_item":
                self.text += f"{node.info}. " if node.info else "• "
                self.blocks(node, indent + "   ", "\n")
            case "blockquote" if node.parent and node.parent.is_root:  # They cannot be nested.
                with self.marked("blockquote"):
                    self.blocks(node, indent, "\n")
            case "blockquote":
                self.text += "> "
                self.blocks(node, indent, "\n")
            case "table":
                self.table(node, indent)
            case "link" | "image":
                self.link(node, indent)
            case "strong" | "em" if self.is_literal(node):
                self.text += node.markup
                self.inline(node, indent)
                self.text += node.markup
            case kind if kind in _STYLES:
                with self.marked(_STYLES[kind]):
                    self.inline(node, indent)
            case _:
                self.inline(node, indent)

    def is_literal(self, node: SyntaxTreeNode) -> bool:
        """Whether marks of stress are likelier to be text: __init__.py, 2*3*4, *.py or a/**/b."""
        inside = "".join(each.content for each in node.walk() if each.token)
        return "_" in node.markup or bool(
            re.fullmatch("[0-9A-Za-z/]", self.text[-1:]) or inside.startswith((".", "/"))
        )

    def inline(self, parent: SyntaxTreeNode, indent: str) -> None:
        for node in parent.children:
            self.write(node, indent)

    def link(self, node: SyntaxTreeNode, indent: str) -> None:
        url = str(node.attrs.get("href", node.attrs.get("src")))
        if node.markup == "autolink":
            self.inline(node, indent)
        elif _LINKABLE.fullmatch(url) and any(each.content for each in node.walk() if each.token):
            with self.marked("text_link", url=url):
                self.inline(node, indent)
        else:
            self.inline(node, indent)
            self.text += written_out(url if "://" in url else _PARSER.normalizeLinkText(url))

    def table(self, node: SyntaxTreeNode, indent: str) -> None:
        """Write each row as an item with a line for each cell. Columns do not fit a phone."""
        head, *rows = [row for section in node.children for row in section.children]
        labels = [cell.children[0] for cell in head.children]
        # Long headings are written once, as a row of their own.
        if not rows or any(len(label.content) > _LONGEST_LABEL for label in labels):
            rows, labels = [head, *rows], []
        for number, row in enumerate(rows):
            self.text += f"\n{indent}• " if number else "• "
            line = self.source[row.map[0] if row.map else 0].lstrip("> \t").strip()
            # The parser drops the cells that have no heading, as when a command has a pipe.
            if len(re.findall(r"(?<!\\)\|", line.strip("|"))) >= len(head.children):
                self.text += line
                continue
            cells = [cell.children[0] for cell in row.children]
            filled = [(label, cell) for label, cell in zip_longest(labels, cells) if cell.content]
            for place, (label, cell) in enumerate(filled):
                self.text += f"\n{indent}   " if place else ""
                if label and label.content:
                    self.inline(label, indent)
                    self.text += ": "
                self.inline(cell, indent)
