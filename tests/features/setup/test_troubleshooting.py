"""The troubleshooting page is headed by messages that relay really gives."""

import ast
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[3]


@cache
def messages():
    """Every string in the source, with a `…` wherever a value is put in."""
    found = []
    for path in (ROOT / "relay").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "…" for p in node.values)
                found.append("".join(parts))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.append(node.value)
    return found


def test_each_heading_is_a_message_in_the_source():
    page = (ROOT / "docs/troubleshooting.md").read_text("utf-8")
    headings = re.findall(r"(?m)^### (.+)$", page)
    assert headings
    assert [h for h in headings if not any(h in message for message in messages())] == []
