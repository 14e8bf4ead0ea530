"""What differs between programs. To add one that joins by name, list its `Program` here."""

from relay.features.agents.programs.base import Program
from relay.features.agents.programs.claude.adapter import Claude
from relay.features.agents.programs.codex.adapter import Codex

PROGRAMS: dict[str, Program] = {program.engine: program for program in (Claude(), Codex())}
