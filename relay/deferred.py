"""Imports that mypy and a reader can follow, and that cost nothing until they are used.

Without a daemon, every command pays for all that it imports. So a feature's `__init__` and its
`api` import under `if TYPE_CHECKING:`, and each of those lines is run when its name is first
wanted. Python 3.15 has `lazy import` for this.
"""

import ast
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

T = TypeVar("T")


class _Names(dict[str, Any]):
    """The names that a module imports under its top-level `if`."""

    def __init__(self, module: str) -> None:
        tree = ast.parse(Path(str(sys.modules[module].__file__)).read_bytes())
        self._statements = {
            alias.asname or alias.name: f"from {line.module} import {ast.unparse(alias)}"
            for block in tree.body
            if isinstance(block, ast.If)
            for line in block.body
            if isinstance(line, ast.ImportFrom)
            for alias in line.names
        }

    def __missing__(self, name: str) -> Any:
        exec(self._statements[name], {}, self)
        return self[name]

    def find(self, name: str) -> Any:
        if name not in self._statements:
            raise AttributeError(name)
        return self[name]


_names_of = cache(_Names)


def attributes(module: str) -> Callable[[str], Any]:
    """Return the `__getattr__` by which a module offers its deferred imports to others."""
    return _names_of(module).find


def evaluate(expression: Callable[[], T]) -> T:
    """Call a lambda whose names are its module's deferred imports."""
    value: T = FunctionType(expression.__code__, _names_of(expression.__module__))()
    return value
