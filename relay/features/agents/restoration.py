"""What a restored backup says of agents is out of date, and must wake none of them."""

from relay.features.agents import store
from relay.features.agents.runs import Cue
from relay.runtime import Runtime


def stall_runs(rt: Runtime) -> None:
    """An agent that was reminded of an order which it has since finished might do it again."""
    with rt.db.transaction():
        for agent in store.attended(rt):
            for run in store.live_runs(rt, agent.name):
                run.move(
                    Cue.CUT, "relay was restored from a backup made while it had this", rt.now()
                )
                store.save_run(rt, run)
