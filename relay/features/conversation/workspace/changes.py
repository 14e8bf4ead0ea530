"""A folder's uncommitted changes.

A repository's settings can name programs in many ways, and git adds more with each release. So
the comparison runs in a scratch repository, which borrows the real one's objects, has a copy of
its index, and reads no settings but the few that say how files are stored.
"""

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from relay.errors import RelayError
from relay.features.messages.api import doubt_about_file
from relay.operations.models import Result
from relay.protocol.language import phrase
from relay.protocol.text import composed, excerpt, for_terminal
from relay.runtime import Runtime
from relay.system.git import Git
from relay.system.programs import Finished

_KEPT_SETTINGS = (
    r"^core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)$"
)
# These keep an answer within what a remote call can carry.
_MOST_LISTED, _LARGEST_DIFF = 300, 700_000
_MOST_NEW = 2000
Status = Literal["changed", "new", "deleted"]
_STATUS: dict[bytes, Status] = {b"A": "new", b"D": "deleted"}


class FileChange(Result):
    """A binary or huge file has no counts. The lines of one that `is_withheld` are not shown."""

    path: str
    status: Status
    added: int | None = None
    removed: int | None = None
    is_withheld: bool = False


class Changes(Result):
    """`count` includes the files that are not listed. If it `is_cut`, the diff lacks its end."""

    files: list[FileChange]
    count: int
    added: int
    removed: int
    diff: str
    is_cut: bool


def read(rt: Runtime, folder: Path) -> Changes:
    """Compare what is under a folder with the last commit. All that is returned is masked."""
    real = Git(rt.settings, rt.environ, folder)
    if (top := real.top()) is None:
        raise RelayError(phrase("its folder is no git repository, so there is no diff."))
    with TemporaryDirectory(prefix="relay-diff-") as scratch:
        git = _borrow(real, top, Path(scratch))
        base = real.head() or git.run("hash-object", "-t", "tree", "--stdin").text
        left_out = _add_new_files(git, top, len(base))
        diff = ("diff", "--relative", "--no-renames", "--ignore-submodules=dirty", base)
        listing, patch = git.run(*diff, "--raw", "--numstat", "-z"), git.run(*diff)
    is_withheld = cache(partial(_may_hold_credentials, rt, folder))
    found = list(_listed(listing))
    for file in found[:_MOST_LISTED]:
        file.is_withheld = is_withheld(file.path)
        file.path = excerpt(rt.redact(composed(_text(os.fsencode(file.path)))), 200)
    shown = b"".join(part for path, part in _parts(patch) if not is_withheld(path))
    whole = _masked(rt, _text(shown)).encode()
    return Changes(
        files=found[:_MOST_LISTED],
        count=len(found) + left_out,
        added=sum(file.added or 0 for file in found),
        removed=sum(file.removed or 0 for file in found),
        diff=whole[: whole.rfind(b"\n", 0, _LARGEST_DIFF) + 1].decode(),
        is_cut=patch.truncated or len(whole) > _LARGEST_DIFF or left_out > 0,
    )


def _borrow(real: Git, top: Path, scratch: Path) -> Git:
    def place(name: str) -> Path:
        said = real.run("rev-parse", "--git-path", name).stdout
        return real.folder / os.fsdecode(said.removesuffix(b"\n"))

    kept = _records(real.attempt("config", "-z", "--get-regexp", _KEPT_SETTINGS))
    settings = [os.fsdecode(each).replace("\n", "=", 1) for each in kept]
    settings += ["core.quotePath=false", "core.bigFileThreshold=512k"]
    variables = {"GIT_DIR": str(scratch), "GIT_WORK_TREE": str(top)}
    # The user's own settings go too, since the repository's attributes pick filters from them.
    variables |= {"GIT_CONFIG_NOSYSTEM": "1", "HOME": str(scratch), "XDG_CONFIG_HOME": ""}
    home = real.relay_settings.paths.home
    ignore = Path(real.environ.get("XDG_CONFIG_HOME") or home / ".config") / "git/ignore"
    settings = [f"core.excludesfile={ignore}", *(s.replace("=~/", f"={home}/") for s in settings)]
    git = replace(real, settings=settings, variables=variables)
    hashes = real.run("rev-parse", "--show-object-format").text
    git.run("init", "--quiet", "--template=", f"--object-format={hashes}")
    (scratch / "objects/info/alternates").write_bytes(os.fsencode(place("objects")))
    index = place("index")
    for file in (index, *index.parent.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            shutil.copy2(file, scratch)  # With its time, by which git knows what to read again.
    (scratch / "info").symlink_to(place("info"))
    return git


def _add_new_files(git: Git, top: Path, id_length: int) -> int:
    """Put new files in the scratch index unread, and return how many are left out."""
    found = git.run("ls-files", "-z", "--others", "--exclude-standard", "--full-name")
    paths = [path.rstrip(b"/") for path in _records(found)]
    # One that cannot be read would fail the whole diff. A folder here is another repository.
    files = [path for path in paths if _is_comparable(top / os.fsdecode(path))][:_MOST_NEW]
    entries = b"".join(b"100644 %s\t%s\0" % (b"1" * id_length, path) for path in files)
    git.run("update-index", "-z", "--index-info", stdin=entries)
    return len(paths) - len(files)


def _is_comparable(path: Path) -> bool:
    return path.is_symlink() or (path.is_file() and os.access(path, os.R_OK))


def _records(done: Finished) -> list[bytes]:
    """Split an output of `-z`. A record that was cut has no NUL after it, and is dropped."""
    return done.stdout.split(b"\0")[:-1]


def _listed(listing: Finished) -> Iterator[FileChange]:
    """Read `--raw`, which has two records for a file, and then `--numstat`, which has one."""
    records, statuses = iter(_records(listing)), {}
    if listing.truncated:
        raise RelayError(phrase("so many files have changed that relay cannot list them."))
    for record in records:
        if record.startswith(b":"):
            statuses[next(records)] = _STATUS.get(record[-1:], "changed")
            continue
        *counts, path = record.split(b"\t", 2)
        added, removed = (int(each) if each.isdigit() else None for each in counts)
        yield FileChange.model_construct(
            path=os.fsdecode(path), status=statuses[path], added=added, removed=removed
        )


def _parts(patch: Finished) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path and its part of a patch. Half a line could be half a secret."""
    whole_lines = patch.stdout[: patch.stdout.rfind(b"\n") + 1]
    for part in re.split(rb"(?m)^(?=diff --git )", whole_lines)[1:]:
        both = part[len(b"diff --git ") : part.index(b"\n")]
        name = both[: len(both) // 2]
        name = codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name
        yield os.fsdecode(name).removeprefix("a/"), part


def _may_hold_credentials(rt: Runtime, folder: Path, path: str) -> bool:
    try:
        return doubt_about_file(rt, folder / path, b"") is not None
    except RelayError:
        return True


def _text(data: bytes) -> str:
    return for_terminal(data.decode(errors="replace"))


def _masked(rt: Runtime, diff: str) -> str:
    """A hunk's heading is a line cut short, and a `-` hides the start of a word from the masks."""
    plain = re.sub(r"(?m)^(@@ [^@\n]+ @@).*", r"\1", diff)
    return re.sub(r"(?m)^- ", "-", rt.redact(re.sub(r"(?m)^-", "- ", plain)))
