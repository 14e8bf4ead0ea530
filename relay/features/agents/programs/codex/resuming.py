"""Codex gives a resumed conversation the permissions that it last had, even those of `--yolo`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from relay.features.agents.model import Seat

# From the tightest to the loosest.
_SANDBOXES = ("read-only", "workspace-write", "danger-full-access")
_LAST_SANDBOX = re.compile(rb'"sandbox_policy":\{"type":"([\w-]+)"')
_SETS_SANDBOX = re.compile(r"-s|--sandbox|--yolo|--dangerously-bypass|--full-auto|.*sandbox_mode")
_SETS_APPROVAL = re.compile(r"-a|--ask-for-approval|.*approval_policy")


def restraints(own: Mapping[str, Any], seat: Seat, command: Sequence[str]) -> list[str]:
    """Return options that bring a looser conversation back to the user's `own` settings.

    `--config` will not do: with it Codex leaves its server, which still holds the conversation.
    """
    usual, approval = own.get("sandbox_mode", "workspace-write"), own.get("approval_policy")
    if any(map(_SETS_SANDBOX.match, command)) or usual not in _SANDBOXES:
        return []
    if _last_sandbox(seat) in _SANDBOXES[: _SANDBOXES.index(usual) + 1]:
        return []
    if any(map(_SETS_APPROVAL.match, command)):
        return [f"--sandbox={usual}"]
    asking = approval if isinstance(approval, str) else "on-request"
    return [f"--sandbox={usual}", f"--ask-for-approval={asking}"]


def _last_sandbox(seat: Seat) -> str | None:
    last = None
    with suppress(OSError), open(seat.contact["transcript"], "rb") as transcript:
        for line in transcript:
            last = _LAST_SANDBOX.search(line) or last
    return last[1].decode() if last else None
