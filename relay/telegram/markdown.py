"""Markdown as plain text and Telegram's entities, which no text can break as it can markup."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from relay.protocol.emphasis import bold_before_particles
from relay.protocol.text import split, units
from relay.telegram.post import Entity, Post

# The rules left out would drop characters of paths, patterns and logs that were never Markdown.
_PARSER = MarkdownIt("js-default").disable(["escape", "entity", "reference", "table", "lheading"])
_PARSER.use(bold_before_particles)
_STYLES = {"strong": "bold", "heading": "bold", "em": "italic", "s": "strikethrough"}


def render(markdown: str, prefix: str, room: int) -> list[Post]:
    """Return posts that each hold `prefix` and at most `room` units of the text."""
    page, root = _Page(), SyntaxTreeNode(_PARSER.parse(markdown))
    page.blocks(root, "", "\n\n")
    if not page.text.strip():
        page = _Page(markdown)
    posts, start, shift = [], 0, units(prefix)
    for part in split(page.text, room):
        end, entities = start + units(part), []
        for entity in page.entities:
            first, last = (
                max(entity["offset"], start),
                min(entity["offset"] + entity["length"], end),
            )
            if first < last:
                entities.append(entity | {"offset": first - start + shift, "length": last - first})
        posts.append(Post(prefix + part, sorted(entities, key=lambda each: each["offset"])))
        start = end
    return posts


@dataclass
class _Page:
    text: str = ""
    entities: list[Entity] = field(default_factory=list)

    @contextmanager
    def marked(self, kind: str, **details: str) -> Iterator[None]:
        start = units(self.text)
        yield
        length = units(self.text) - start
        self.entities.append({"type": kind, "offset": start, "length": length, **details})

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
        elif url.startswith(("https://", "http://")) and node.children:
            with self.marked("text_link", url=url):
                self.inline(node, indent)
        else:  # A path, as agents link to files.
            self.inline(node, indent)
            self.text += f" ({_PARSER.normalizeLinkText(url)})"
