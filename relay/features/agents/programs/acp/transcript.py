"""A conversation in lines for a person, as it goes on."""

import time
from collections.abc import Iterator
from pathlib import Path

from relay.features.agents.events import Ended, Ending, Left, Planned, Spoke, Stepped
from relay.features.agents.programs.acp import conversation, holder, journal
from relay.features.agents.programs.acp.conversation import Asking, News, Reported
from relay.features.agents.programs.acp.dialect import Frame
from relay.features.agents.programs.acp.state import State
from relay.features.questions.api import summarise
from relay.runtime import Runtime

_LOOK_SECONDS = 0.2
_MARKS = {"open": " ", "doing": ">", "done": "x"}


def follow(rt: Runtime, folder: Path) -> Iterator[str]:
    """Yield what the journal still holds, and then what comes, until the program ends."""
    reader = journal.Journal(folder)
    while True:
        is_alive, lines = journal.live_holder(folder), reader.lines()
        for tick, kind, text in lines:
            if kind == holder.SENT:
                yield from _prompt_in(text.partition(b"\t")[2])
            for news in conversation.read(reader.state, tick, kind, text):
                yield from _shown(rt, reader.state, news)
        if not (lines or is_alive):
            return
        time.sleep(0 if lines else _LOOK_SECONDS)


def _prompt_in(message: bytes) -> list[str]:
    match message and Frame.parse(message).params:
        case {"prompt": [{"text": str(text)}]}:
            return ["", *(f"│ {line}" for line in text.splitlines()), ""]
    return []


def _shown(rt: Runtime, state: State, news: News) -> list[str]:
    match news:
        case Spoke(words):
            return [words, ""]
        case Stepped(doing, what):
            return [f"● {doing} {what}"]
        case Planned(todos):
            return [f"  [{_MARKS[each.state]}] {each.text}" for each in todos]
        case Asking(_, subject):
            return [f"? It waits for {summarise(rt, subject)}"]
        case Ended(_, Ending.FINISHED):
            return ["— finished"]
        case Ended(_, ending, words):
            return [f"— {ending.name.lower()} {words}".rstrip()]
        case Reported(memo, outcome):
            return [f"— /{memo.command}: {outcome}"]
        case Left():
            return [state.with_noise(f"— {state.engine} has ended ({state.ended}).")]
    return []
