"""Letters: the JSON files that agents exchange.

Users know a letter as an envelope, and its contract as its topic.
"""

import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from relay.errors import RelayError
from relay.protocol.encoding import decode_saved
from relay.protocol.lazy import LazyModel
from relay.protocol.text import composed, excerpt

LARGEST = 1 << 20
DEEPEST = 32
KEYS = ("message_id", "from", "to", "topic", "schema_version", "payload")

M = TypeVar("M", bound=BaseModel)


class Invalid(RelayError):
    """A letter breaks a rule, so a retry would not help."""


class Unparsable(Invalid):
    """The bytes are not JSON, as is also true of a file that is half written."""


class Payload(LazyModel):
    """The rules of a built-in contract's payload, or of a part of it. No value is converted."""

    model_config = ConfigDict(strict=True)


@dataclass(frozen=True)
class Letter:
    """A well-formed letter. `document` is all of it, with any keys that relay does not know."""

    id: str
    sender: str
    to: str
    topic: str
    version: int
    payload: dict[str, Any]
    document: dict[str, Any]

    @classmethod
    def of(cls, document: Any) -> "Letter":
        """Check the shape of a parsed letter, or raise Invalid."""
        if not isinstance(document, dict):
            raise Invalid(f"it must be a JSON object with the keys {', '.join(KEYS)}.")
        if missing := [key for key in KEYS if key not in document]:
            raise Invalid(f"the envelope lacks {', '.join(missing)}. Add what is missing.")
        for key in KEYS[:4]:
            text = document[key]
            if not (isinstance(text, str) and 0 < len(text.strip()) <= 200 and text.isprintable()):
                raise Invalid(f"{key} must be one line of text, of 1 to 200 characters.")
        version = whole(document["schema_version"])
        if type(version) is not int:
            raise Invalid("schema_version must be a whole number, without quotes.")
        if not isinstance(document["payload"], dict):
            raise Invalid("payload must be a JSON object.")
        sender, to, topic = (composed(document[key]) for key in KEYS[1:4])
        payload = document["payload"]
        return cls(document["message_id"], sender, to, topic, version, payload, document)

    @property
    def created(self) -> float | None:
        """`created_at` as a timestamp, if it can be read as one. With no offset it is UTC."""
        try:
            when = datetime.fromisoformat(self.document["created_at"])
            return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
        except (KeyError, TypeError, ValueError):
            return None

    def encode(self) -> bytes:
        """Return the file's bytes: indented for people, unless only the tight form fits."""
        data = f"{json.dumps(self.document, ensure_ascii=False, indent=2)}\n".encode()
        if len(data) > LARGEST:
            data = json.dumps(self.document, ensure_ascii=False, separators=(",", ":")).encode()
        return data


def whole(value: object) -> object:
    """Turn 2.0 into 2, since some programs write every number with a point."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def plain_name(name: str, what: str = "an agent") -> str:
    """Check that an agent's or a contract's name is fit to name a folder or a file."""
    name = composed(name)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise RelayError(
            f"{excerpt(name)!r} cannot be the name of {what}. "
            "Use up to 60 letters, digits, dots, dashes and underscores."
        )
    return name


def same_agent(one: str, other: str) -> bool:
    """Letter case does not count, since a Mac keeps `Finance` and `finance` in one folder."""
    return composed(one).lower() == composed(other).lower()


def parse_json(data: bytes, what: str = "it") -> Any:
    """Parse JSON in any encoding that editors save, within a letter's limits."""
    if len(data) > LARGEST:
        raise Invalid(f"{what} is over 1 MiB. Put the bulk in a file, and send its path.")
    try:
        text = decode_saved(data, what)
    except RelayError as error:
        raise Unparsable(str(error)) from None
    too_deep = Invalid(f"{what} is nested over {DEEPEST} levels deep. Flatten it.")
    try:
        value = json.loads(
            text, object_pairs_hook=_object, parse_constant=_finite, parse_float=_finite
        )
        json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        cause = f"{error.msg.removesuffix(' at')} at {where}" if text.strip() else "it is empty"
        raise Unparsable(f"{what} is not JSON: {cause}. {_advice(text)}") from None
    except RecursionError:
        raise too_deep from None
    except UnicodeEncodeError:
        raise Invalid(f"{what} has half of a \\u surrogate pair. Write the character.") from None
    except ValueError:
        raise Invalid(f"{what} has a number that is NaN or far too large. Correct it.") from None
    if _depth(value) > DEEPEST:
        raise too_deep
    return value


def read_payload(model: type[M], payload: dict[str, Any]) -> M:
    """Validate a payload, or raise Invalid with its first few faults."""
    try:
        return model.model_validate(payload)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:5]:
            where = excerpt(".".join(map(str, ("payload", *fault["loc"]))), 100)
            cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
            cause = re.sub(r"a valid dictionary.*", "an object", cause)
            faults.append(f"{where}: {'missing' if fault['type'] == 'missing' else cause}")
        raise Invalid("; ".join(faults) + ".") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise Invalid(f"the key {excerpt(key)!r} has two different values. Keep one.")
    return found


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [sub for item in level for sub in (item.values() if type(item) is dict else item)]
    return depth


def _advice(text: str) -> str:
    if text.lstrip().startswith("```"):
        return "Remove the ``` lines around it."
    if re.search("[{,]\\s{0,200}[“”‘’']", text):
        return "JSON needs straight double quotes."
    if re.search(r",\s*[}\]]", text):
        return "JSON allows no comma before a closing bracket."
    if re.search(r"(?m)^[ \t]*(//|/\*|#)", text):
        return "JSON allows no comments."
    return "Correct the file."
