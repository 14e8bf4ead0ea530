"""What relay says of any program's commands, limits and files, so that all programs read alike."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import PurePath

from relay.features.agents.events import Command, Declined, Ran, Window
from relay.features.agents.model import Agent
from relay.protocol.text import clipped, excerpt
from relay.runtime import Runtime

_LONGEST_OUTPUT = 3000


class Outcome(StrEnum):
    DONE = "done"
    UNKNOWN = "unknown"
    NEEDS_KEYBOARD = "needs_keyboard"
    NO_MODEL = "no_model"
    FAILED = "failed"


def ran(rt: Runtime, command: Command, outcome: Outcome, output: str = "") -> Ran:
    """`output` is in the program's own words. For `model`, it is one name, or else the choices."""
    name, output = command.name, clipped(rt.redact(output).strip(), _LONGEST_OUTPUT)
    match outcome:
        case Outcome.UNKNOWN:
            words = rt.tr("It has no /{name} that relay can run.", name=excerpt(name))
        case Outcome.NEEDS_KEYBOARD:
            words = rt.tr("/{name} works only at its keyboard.", name=name)
        case Outcome.NO_MODEL:
            words = rt.tr("It has no such model. It has these: {models}", models=output)
        case Outcome.FAILED:
            words = rt.tr("/{name} failed: {why}", name=name, why=output)
        case _ if name == "clear":
            words = rt.tr("The conversation is cleared.")
        case _ if name == "compact":
            words = rt.tr("The conversation is compacted.")
        case _ if name == "model":
            words = rt.tr("This conversation uses {model}.", model=output)
        case _:
            words = output or rt.tr("/{name} is done.", name=name)
    return Ran(command.offer, words, failed=outcome is not Outcome.DONE)


def unheard(agent: Agent, turn: str) -> list[Declined]:
    """Decline the additions that a turn has ended without."""
    return [Declined(offer.key) for offer in agent.standing.offers if offer.turn == turn]


def last_reset(windows: Iterable[Window]) -> float | None:
    """A limit lifts when the last of the windows that are used up does."""
    return max((w.resets_at for w in windows if w.percent >= 100 and w.resets_at), default=None)


def within(folder: str, path: str) -> str:
    """Return a path relative to the agent's folder, if it is inside that."""
    given = PurePath(path)
    return str(given.relative_to(folder)) if given.is_relative_to(folder) else path
