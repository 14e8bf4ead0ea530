"""The installed size, beside the release's. Needs uv."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.harness import compared, table
from tests.release.released import RELEASE, TOP


@contextmanager
def installations() -> Iterator[list[Path]]:
    """Give a fresh environment of this version and one of the release, each with its own pins."""
    with tempfile.TemporaryDirectory() as scratch:
        (old := Path(scratch, "source")).mkdir()
        archive = subprocess.check_output(["git", "-C", TOP, "archive", RELEASE])
        subprocess.run(["tar", "-xf", "-", "-C", old], input=archive, check=True)
        made = {TOP: Path(scratch, "now"), old: Path(scratch, "release")}
        for source, venv in made.items():
            subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, venv], check=True)
            options = ("--quiet", "--compile-bytecode", "--reinstall-package", "relay-telegram")
            pins = ("--python", venv, "--constraint", source / "constraints.txt")
            subprocess.run(["uv", "pip", "install", *options, *pins, source], check=True)
        yield list(made.values())


def mebibytes_in(folder: Path) -> float:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def main() -> None:
    with installations() as venvs:
        row = compared("On disk, with bytecode", *map(mebibytes_in, venvs))
        packages = next(venvs[0].glob("lib/*/site-packages")).iterdir()
        largest = sorted(((mebibytes_in(each), each.name) for each in packages), reverse=True)[:12]
    table(("Installed", "Now", "The release", "Ratio"), [row])
    print(f"\nThe largest, in MiB: {', '.join(f'{name} {size:.0f}' for size, name in largest)}")
