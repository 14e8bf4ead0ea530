"""What other features may use of agents."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # What is wrong with the programs, for `relay doctor` and `relay status`.
    from relay.features.agents.diagnosis import check_programs, problems as program_problems

    # Which agents there are, and how they stand.
    from relay.features.agents.model import Phase
    from relay.features.agents.operations import own_roster
    from relay.features.agents.roster import Roster, RosterEntry, rosters

    # Who could take the owner's words.
    from relay.features.agents.hook import hooks_of

    # What an agent has been doing, on whichever device.
    from relay.features.agents.events import Doing, Planned, Stepped, Todo
    from relay.features.agents.store import last_run
    from relay.features.agents.trail import Trail
    from relay.features.agents.trail_news import Sighting, trail_of, watch, watched_turns

    # Starting and quitting one, and where it works.
    from relay.features.agents.operations import (
        AgentOutcome,
        AgentRequest,
        DeviceRequest,
        Projects,
        StartOutcome,
        StartRequest,
        its_device,
        list_projects,
        quit_agent,
        start_agent,
    )
    from relay.features.agents.starting.projects import folder_of

    # An agent's screen in tmux.
    from relay.features.agents.screens import (
        CHANGED as SCREENS_CHANGED,
        Key as ScreenKey,
        ScreenView,
        WaitingScreen,
        press as press_key,
        view as view_screen,
        waiting as waiting_screens,
    )

    # The device on which each agent lives.
    from relay.features.agents.settings import AgentSections
else:
    __getattr__ = deferred.attributes(__name__)
