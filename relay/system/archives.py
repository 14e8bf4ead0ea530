"""Looking into a compressed file or an archive, in memory and within a limit."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from io import BufferedIOBase, BytesIO

LARGEST = 20 << 20
_DEEPEST, _MOST_FILES = 4, 20_000

_COMPRESSED: dict[bytes, Callable[[BytesIO], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# 7-Zip, RAR, Zstandard and LZ4, which Python cannot read.
_FOREIGN = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18")


class Opaque(Exception):
    """The rest is too large, damaged, encrypted or in a format that cannot be read."""


def contents(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the data, and then all that is packed in it, with the names that it has there."""
    yield "", data
    found, room = [(data, 0)], LARGEST
    for outer, depth in found:
        for name, inner in _members(outer, room):
            yield name, inner
            found.append((inner, depth + 1))
            # A tar's files are no larger than the tar, which has been counted.
            room -= 0 if _is_tar(outer) and depth else len(inner)
            if room < 0 or depth >= _DEEPEST or len(found) > _MOST_FILES:
                raise Opaque


def _is_tar(data: bytes) -> bool:
    return data.startswith(b"ustar", 257)


def _members(data: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    if data.startswith(_FOREIGN):
        raise Opaque
    try:
        if data.startswith(b"PK\3\4"):
            with zipfile.ZipFile(BytesIO(data)) as zipped:
                for entry in zipped.infolist():
                    # With any other method, zipfile unpacks without a limit.
                    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise Opaque
                    yield entry.filename, zipped.open(entry).read(room + 1)
        elif _is_tar(data):
            with tarfile.open(fileobj=BytesIO(data), mode="r:") as tar:
                for member in tar:
                    if member.isfile() and (file := tar.extractfile(member)):
                        if member.issparse():
                            raise Opaque
                        yield member.name, file.read()
        for start, opened in _COMPRESSED.items():
            if data.startswith(start):
                yield "", opened(BytesIO(data)).read(room + 1)
    except Exception as error:  # Each library has several kinds of its own for bad input.
        raise Opaque from error
