"""Reading the words after `/send`. Nothing here has an effect."""

import re
from typing import Any

from relay.errors import UsageError
from relay.protocol.language import phrase
from relay.protocol.times import parse_duration

_FLAGS = ("silent", "queue", "again", "failed")
_VALUED = ("deadline", "re", "key")
_TERMINAL_ONLY = ("file", "wait", "confirm", "json")

_WORD = re.compile(r"\s*(\S+)\s?")
# Phones turn `--` into one long dash.
_DASHES = "(?:--|[—–])"
_OPTION = re.compile(f"{_DASHES}({'|'.join(_FLAGS + _VALUED + _TERMINAL_ONLY)})(?:=(.*))?")


def parse_send(rest: str) -> dict[str, Any]:
    """Turn the words after `/send` into the fields of a send. The text is left as it is."""
    fields: dict[str, Any] = {}
    names: list[str] = []
    literal = False
    while word := _WORD.match(rest):
        after = rest[word.end() :]
        if not literal and re.fullmatch(_DASHES, word[1]):
            literal = True
        elif not literal and (option := _OPTION.fullmatch(word[1])):
            fields[option[1]], after = _read_option(option[1], option[2], after)
        elif len(names) < 3:
            names.append(word[1])
        else:
            break
        rest = after
    if len(names) < 3 or not rest.strip():
        raise UsageError(phrase("something is missing. Write it as: /send FROM TO TYPE text"))
    if not literal and (stray := next(filter(_OPTION.fullmatch, rest.split()), None)):
        raise UsageError(
            phrase(
                "{word} could be an option or part of the text, so nothing was sent. Put "
                "options before the text, and -- before a text that contains one.",
                word=stray[:40],
            )
        )
    return fields | dict(zip(("from", "to", "type"), names, strict=True)) | {"text": rest}


def _read_option(name: str, value: str | None, rest: str) -> tuple[object, str]:
    if name in _TERMINAL_ONLY:
        raise UsageError(phrase("--{name} works only in a terminal. Leave it out.", name=name))
    if name in _FLAGS:
        if value is not None:
            raise UsageError(phrase("--{name} takes no value.", name=name))
        return True, rest
    if value is None:
        if (word := _WORD.match(rest)) is None:
            raise UsageError(phrase("--{name} needs a value.", name=name))
        value, rest = word[1], rest[word.end() :]
    return parse_duration(value) if name == "deadline" else value, rest
