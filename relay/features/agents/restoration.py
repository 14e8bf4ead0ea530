"""What a restored backup says of agents is out of date, and must wake none of them."""

from relay.features.agents import roster, store
from relay.features.agents.runs import Cue
from relay.features.messages.api import close_request, to_be_continued
from relay.protocol.language import phrase
from relay.runtime import Runtime

_RESTORED = phrase("relay was restored from a backup made while it had this")


def stall_runs(rt: Runtime) -> None:
    """An agent that was reminded of an order which it has since finished might do it again."""
    with rt.db.transaction():
        roster.tell_afresh(rt)
        for order in to_be_continued(rt):
            close_request(rt, order)
        for agent in store.attended(rt):
            for run in store.live_runs(rt, agent.name):
                if run.heir:  # The order may have been sent on since.
                    run.heir = None
                    run.move(Cue.KEPT, _RESTORED, rt.now())
                run.move(Cue.CUT, _RESTORED, rt.now())
                run.was_restored = True
                store.save_run(rt, run)
