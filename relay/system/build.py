"""This copy of relay: how to start it, and which commit it was installed from."""

import json
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]


def own_command(environ: Mapping[str, str]) -> list[str]:
    """Return the words that start this copy of relay."""
    script = Path(sysconfig.get_path("scripts"), "relay")
    if not script.exists():
        return [sys.executable, "-m", "relay"]
    # A link on PATH outlives an upgrade, and the folder that it points into may not.
    linked = shutil.which("relay", path=environ.get("PATH", ""))
    return [os.path.abspath(linked) if linked and script.samefile(linked) else str(script)]


@cache
def commit() -> str | None:
    """Return the commit that this process runs, which is what was installed when it first asked."""
    return installed()


def installed() -> str | None:
    """Return the short hash of the checkout, or of the git URL that was installed."""
    found = ""
    with suppress(OSError, ValueError, KeyError):
        for record in _ROOT.glob("relay_telegram-*.dist-info/direct_url.json"):
            found = json.loads(record.read_bytes())["vcs_info"]["commit_id"]
        found = found or _checked_out(_ROOT / ".git")
    return found[:10] if re.fullmatch("[0-9a-f]{40,64}", found) else None


def _checked_out(git: Path) -> str:
    head = (git / "HEAD").read_text().strip().removeprefix("ref: ")
    if not head.startswith("refs/"):
        return head
    if (git / head).exists():
        return (git / head).read_text().strip()
    packed = (git / "packed-refs").read_text().splitlines()
    return next((line.split()[0] for line in packed if line.endswith(f" {head}")), "")
