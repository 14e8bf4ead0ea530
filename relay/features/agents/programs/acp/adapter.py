"""A program that speaks the protocol. relay starts it, so there is nothing to install.

Every command loads this module, so the others are imported when they are needed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from relay.features.agents.model import Agent, Seat
from relay.features.agents.programs.acp.known import KNOWN, Traits
from relay.features.agents.programs.base import Program
from relay.features.agents.starting.hosts import Host
from relay.runtime import Runtime
from relay.system.programs import HOLDER_VARIABLE


@dataclass
class Acp(Program):
    engine: str
    needs_installation = False

    def __post_init__(self) -> None:
        traits = KNOWN.get(self.engine, Traits())
        self.title, self.usual_arguments = traits.title or self.engine, traits.arguments

    def is_named_in(self, seat: Seat, variables: Mapping[str, str]) -> bool:
        return Path(variables.get(HOLDER_VARIABLE, "")).name == seat.contact["journal"]

    def host(self, rt: Runtime, name: str) -> Host:
        from relay.features.agents.programs.acp.host import HeldProgram

        return HeldProgram(rt, name, self.engine)

    async def listen(self, rt: Runtime) -> None:
        from relay.features.agents.programs.acp import link

        await link.greet_all(rt)

    async def attend(self, rt: Runtime, agent: Agent) -> None:
        from relay.features.agents.programs.acp import link

        await link.attend(rt, agent)

    def catch_up(self, rt: Runtime, agent: Agent) -> None:
        from relay.features.agents.programs.acp import recorder

        recorder.catch_up(rt, agent)

    def follow(self, rt: Runtime, name: str) -> Iterator[str] | None:
        from relay.features.agents.programs.acp import journal, transcript

        return next((transcript.follow(rt, each) for each in journal.folders(rt, name)), None)
