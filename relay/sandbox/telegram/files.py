"""Uploaded files, each known to one bot."""

import secrets
from dataclasses import dataclass, field, replace

from relay.sandbox.telegram.refusals import bad_request, too_large

MAX_UPLOAD = 50_000_000
MAX_DOWNLOAD = 20 * 2**20
SMALL = "-small"

# Telegram keeps every version of an edited document. A long run has room for the latest only.
REPLACED_FILES_KEPT = 512
REPLACED_BYTES_KEPT = 64 * 2**20


@dataclass(frozen=True, slots=True)
class Upload:
    """A file in a request."""

    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class Document:
    """A stored file. `file_id` works for one bot; `unique_id` names the upload for all.

    `kind` is the message's field that shows it: "document", "photo" or "voice".
    """

    name: str
    data: bytes = field(repr=False)
    file_id: str
    unique_id: str
    kind: str = "document"

    @classmethod
    def from_upload(cls, upload: Upload, kind: str = "document") -> "Document":
        """Give an upload its ids, unless it is empty or too large."""
        if not upload.data:
            raise bad_request("file must be non-empty")
        if len(upload.data) > MAX_UPLOAD:
            raise too_large()
        unique_id = f"AgAD{secrets.token_urlsafe(9)}"
        return cls(upload.name, upload.data, _new_file_id(), unique_id, kind)

    @property
    def thumbnail(self) -> "Document":
        """A photo's smallest size, which a client that takes the wrong size will download."""
        return Document(self.name, b"thumbnail", self.file_id + SMALL, self.unique_id + SMALL)

    def for_another_bot(self) -> "Document":
        """The same upload under a new `file_id`."""
        return replace(self, file_id=_new_file_id())


class Files:
    """The documents that one bot can send again or download."""

    def __init__(self) -> None:
        self._documents: dict[str, Document] = {}
        self._uses: dict[str, int] = {}
        self._replaced_sizes: dict[str, int] = {}

    def get(self, file_id: str) -> Document | None:
        """The document, if the id is this bot's."""
        if photo := file_id.endswith(SMALL) and self._documents.get(file_id.removesuffix(SMALL)):
            return photo.thumbnail
        return self._documents.get(file_id)

    def keep(self, document: Document) -> None:
        """Note that one more message shows the document."""
        self._documents[document.file_id] = document
        self._uses[document.file_id] = self._uses.get(document.file_id, 0) + 1
        self._replaced_sizes.pop(document.file_id, None)

    def release(self, document: Document) -> None:
        """Note that an edit replaced the document, and forget the oldest replaced ones."""
        self._uses[document.file_id] -= 1
        if self._uses[document.file_id]:
            return
        sizes = self._replaced_sizes
        sizes[document.file_id] = len(document.data)
        while len(sizes) > REPLACED_FILES_KEPT or sum(sizes.values()) > REPLACED_BYTES_KEPT:
            oldest = next(iter(sizes))
            del sizes[oldest], self._documents[oldest], self._uses[oldest]


def _new_file_id() -> str:
    return f"BQAC{secrets.token_urlsafe(51)}"
