"""`make catalogue`: bring the Korean catalogue into line with the words in the source."""

import io
import re

import polib
from babel.messages.extract import extract

from relay.protocol.language import KOREAN, LOCALES

PACKAGE, FILE = LOCALES.parent, LOCALES / f"{KOREAN}.po"
_MARKS = {".py": ("python", ["tr", "phrase", "Phrase"]), ".js": ("javascript", ["t"])}


def words_in_source() -> dict[str, list[str]]:
    """Return the files that have each message."""
    found: dict[str, list[str]] = {}
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.glob("features/page/static/**/*.js")]):
        (method, marks), source = _MARKS[path.suffix], path.read_text(encoding="utf-8")
        if "vendor" in path.parts[-2:] or not re.search(rf"\b({'|'.join(marks)})\(", source):
            continue
        file, options = io.BytesIO(source.encode()), {"parse_template_string": True}
        for _, message, *_ in extract(method, file, dict.fromkeys(marks), options=options):
            files = found.setdefault(message, [])
            files += {str(path.relative_to(PACKAGE))} - set(files)
    return found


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
