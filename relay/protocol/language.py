"""relay's own words in the chat and on the page, which follow the owner's language.

The source has them in English, and `locales/LANGUAGE.po` has their translations.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from relay.errors import Phrase

ENGLISH, KOREAN = "en", "ko"
LOCALES = Path(__file__).parents[1] / "locales"


def phrase(english: str, /, **values: object) -> str:
    """Mark words that are English everywhere, except where `rt.tr` shows them.

    Only those without values can still be translated once they have been stored or sent.
    """
    return Phrase(english, **values)


def nearest(tag: str) -> str:
    """Return relay's language for an IETF tag, such as `ko-KR`."""
    return KOREAN if tag.lower().partition("-")[0] == KOREAN else ENGLISH


@cache
def catalogue(language: str) -> Mapping[str, str]:
    if language == ENGLISH:
        return {}
    import polib

    entries = polib.pofile(str(LOCALES / f"{language}.po"), encoding="utf-8")
    return {each.msgid: each.msgstr for each in entries.translated_entries()}


def translate(translations: Mapping[str, str], english: str, /, **values: object) -> str:
    """Values that are phrases are translated too. All others are put in as they are."""
    if isinstance(english, Phrase):
        values = {**english.values, **values}
        english = english.template
    template = translations.get(english, english)
    shown = {
        name: translate(translations, value) if isinstance(value, Phrase) else value
        for name, value in values.items()
    }
    return template.format(**shown) if shown else template
