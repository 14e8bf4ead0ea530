"""How a feature says what it adds to relay, without anything being imported before it is needed.

A part of relay that features can add to names a `Slot`. A feature fills a slot with a reference
to something in its own folder, such as `tasks="tasks:TASKS"`. The slot's owner then gathers what
all features have put there.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Slot(Generic[T]):
    """`name` is the keyword by which a feature fills it, with references to a `T`."""

    name: str


class Feature:
    """`commands` holds references to click commands, by their section of `relay --help`."""

    def __init__(
        self,
        package: str,
        commands: Mapping[str, Sequence[str]] | None = None,
        **slots: str | Sequence[str],
    ) -> None:
        self.package, self.commands = package, commands or {}
        self.slots = {
            name: [given] if isinstance(given, str) else given for name, given in slots.items()
        }

    def load(self, reference: str) -> Any:
        """Return what `module:NAME`, or a bare `module`, stands for in this feature's folder."""
        path, _, name = reference.partition(":")
        module = import_module(f"{self.package}.{path}")
        return getattr(module, name) if name else module

    def gather(self, slot: Slot[T]) -> list[T]:
        return [self.load(reference) for reference in self.slots.get(slot.name, ())]
