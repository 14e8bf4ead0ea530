"""What differs between programs. To add one that joins by name, list its `Program` here."""

from relay.features.agents.model import Seat
from relay.features.agents.programs.acp import PROTOCOL
from relay.features.agents.programs.acp.adapter import Acp
from relay.features.agents.programs.acp.known import KNOWN
from relay.features.agents.programs.base import Program
from relay.features.agents.programs.claude.adapter import Claude
from relay.features.agents.programs.codex.adapter import Codex

# Those that join by themselves, once `relay agent install` has set them up.
INSTALLABLE: dict[str, Program] = {program.engine: program for program in (Claude(), Codex())}
# Those that relay can start by their name alone.
PROGRAMS = INSTALLABLE | {engine: Acp(engine) for engine in KNOWN}
# One of each kind.
ADAPTERS = (*INSTALLABLE.values(), Acp(PROTOCOL))


def program_for(engine: str, protocol: str | None) -> Program | None:
    """Return the adapter for a command, which speaks a protocol only if its entry says so."""
    return Acp(engine) if protocol else INSTALLABLE.get(engine)


def program_of(seat: Seat) -> Program:
    return program_for(seat.engine, seat.protocol) or PROGRAMS[seat.engine]
