"""Agents: joining, being woken by their messages, and the user's hooks for other programs."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.agents import (
        operations,
        restoration,
        roster,
        settings,
        tasks,
        trail_news,
    )
    from relay.features.agents.joining import identity, names
    from relay.features.agents.programs.acp import host

FEATURE = Feature(
    __name__,
    settings=lambda: settings.AgentSections,
    commands={"Agents": ("commands:agents", "commands:agent", "commands:hook")},
    operations=lambda: [operations],
    envelopes=lambda: {**roster.HANDLERS, **trail_news.HANDLERS},
    caller=lambda: identity.caller,
    presence=lambda: identity.presence,
    tasks=lambda: tasks.TASKS,
    prune=lambda: [names.prune, host.prune],
    after_restore=lambda: restoration.stall_runs,
    page_tables=["agents", "rosters", "runs", "sightings"],
)
