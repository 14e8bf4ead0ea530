"""A mail as relay takes it, and what a classifier says about one."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from relay.protocol.lazy import LazyModel
from relay.protocol.text import is_blank

PREVIEW_CHARACTERS = 1500
_HEADER_CHARACTERS = 1000
# Encoding a header makes it several times as long.
LONGEST_WRITTEN = 8000


def _mend(longest: int, value: object) -> object:
    """Cut rather than refuse, and forgive the half emoji that a producer's own cut can leave."""
    if isinstance(value, str):
        return value[:longest].encode(errors="replace").decode()
    return value


Header = Annotated[str, BeforeValidator(partial(_mend, _HEADER_CHARACTERS))]
Preview = Annotated[str, BeforeValidator(partial(_mend, PREVIEW_CHARACTERS))]


class Mail(LazyModel):
    """The parts of a mail that a mailbox watcher passes on."""

    model_config = ConfigDict(populate_by_name=True)

    sender: Header = Field(
        alias="from", json_schema_extra={"minLength": 1}, description="The From header."
    )
    uid: Header | Annotated[int, Field(strict=True)] = Field(
        json_schema_extra={"minLength": 1}, description="Its IMAP uid."
    )
    subject: Header | None = None
    preview: Preview | None = Field(None, description="Its text. 1,500 characters are used.")
    message_id: Header | None = None
    date: Header | None = None

    @field_validator("sender", "subject", mode="before")
    @classmethod
    def _decoded(cls, value: object) -> object:
        """A mailbox watcher may pass a header on as it was written."""
        from relay.features.notifications.mail.charsets import decode_words

        return decode_words(value[:LONGEST_WRITTEN]) if isinstance(value, str) else value

    @field_validator("sender", "uid", mode="before")
    @classmethod
    def _required_text(cls, value: object, info: ValidationInfo) -> str:
        numbered = info.field_name == "uid" and type(value) is int
        if not (numbered or isinstance(value, str)):
            raise ValueError("it must be text")
        if is_blank(str(value)[:_HEADER_CHARACTERS]):
            raise ValueError("it is empty")
        return str(value)


@dataclass(frozen=True)
class Classification:
    """The topics that a mail belongs to, and why."""

    matched: list[str]
    reasoning: str
