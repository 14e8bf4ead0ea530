"""What differs between the agent programs. To add one, write its `Adapter` and list it here."""

from relay.features.agents.adapters.base import Adapter
from relay.features.agents.adapters.claude import Claude
from relay.features.agents.adapters.codex import Codex

ADAPTERS: dict[str, Adapter] = {adapter.engine: adapter for adapter in (Claude(), Codex())}
