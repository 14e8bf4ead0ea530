"""`make catalogue`: bring the Korean catalogue into line with the words in the source."""

import ast
import json
import re
from collections.abc import Iterator

import polib

from relay.protocol.language import KOREAN, LOCALES

PACKAGE, FILE = LOCALES.parent, LOCALES / f"{KOREAN}.po"


def words_in_source() -> dict[str, list[str]]:
    """Return the files that have each message.

    Babel's extractors will not do: they miss calls inside f-strings and nested template literals.
    """
    found: dict[str, list[str]] = {}
    for pattern, read in (("**/*.py", _in_python), ("features/page/static/**/*.js", _in_script)):
        for path in sorted(each for each in PACKAGE.glob(pattern) if each.parent.name != "vendor"):
            for message in dict.fromkeys(read(path.read_text(encoding="utf-8"))):
                found.setdefault(message, []).append(str(path.relative_to(PACKAGE)))
    return found


def _in_python(source: str) -> Iterator[str]:
    if not re.search(r"\b(tr|[pP]hrase)\(", source):
        return
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        match call:
            case ast.Call(
                ast.Name("tr" | "phrase" | "Phrase") | ast.Attribute(attr="tr"),
                [ast.Constant(str(message)), *_],
            ):
                yield message


def _in_script(source: str) -> Iterator[str]:
    return map(json.loads, re.findall(r'\bt\(\s*("(?:[^"\\]|\\.)*")', source))


def update() -> None:
    """Add the new messages, and drop those that are gone."""
    catalogue = polib.pofile(str(FILE), wrapwidth=0)
    known = {each.msgid: each for each in catalogue if not each.obsolete}
    catalogue.clear()
    for message, files in words_in_source().items():
        entry = known.get(message, polib.POEntry(msgid=message))
        entry.occurrences = [(each, "") for each in files]
        catalogue.append(entry)
    catalogue.save()
    for entry in catalogue.untranslated_entries():
        print(f"To translate: {entry.msgid!r}")


if __name__ == "__main__":
    update()
