"""The chat says nothing false for long, and says it in the owner's words."""

import time
from dataclasses import replace
from functools import partial

from relay.features.conversation.progress import cards
from relay.features.conversation.progress.sight import Sight
from relay.features.messages.api import CARD, LINE, Manner, stall_update
from relay.features.messages.lines import feedback, layout
from relay.features.messages.orders.wording import shown_update
from relay.features.messages.sending import replies
from relay.features.messages.store import add
from relay.features.questions.api import NewFile, ToolUse, summarise
from relay.protocol.language import KOREAN, catalogue, translate
from relay.protocol.states import ANSWERED, State, Status
from relay.sync import peers
from relay.telegram import post_queue
from relay.telegram.post import Place, SentPost
from relay.telegram.post_queue import Priority
from tests.clock import frozen
from tests.features.conversation.test_card import API, BUSY, NOON, SAY


def test_a_false_card_is_corrected_on_a_spent_budget_and_as_urgently_as_an_answer(wsl):
    rt, route = wsl.rt, Place().route(wsl.rt.settings)

    def drawn(order, updates=(), after=5):
        cards.look(rt, [Sight(order, API, updates=updates)], (), replace(SAY, now=rt.now() + after))
        return [queue.priority for queue in post_queue.queues(rt)]

    def posted():
        with rt.db.transaction():
            post_queue.finish(rt, post_queue.entries(rt, post_queue.queues(rt)[0], None))
        post_queue.remember(rt, CARD, [BUSY.id], Place(), SentPost(route.bot.id, route.chat_id, 2))

    post_queue.remember(rt, LINE, [BUSY.id], Place(), SentPost(route.bot.id, route.chat_id, 1))
    assert drawn(replace(BUSY, activity="blocked"), after=NOON) == [Priority.EDIT]
    posted()
    assert drawn(BUSY) == drawn(BUSY, ["a later step"], after=30) == [Priority.ANSWER]
    posted()
    budget = post_queue.budget(rt, route)
    while budget.free_at() <= time.monotonic():
        budget.spend(time.monotonic())
    assert drawn(BUSY, ["another step"], after=30) == []
    ended = replace(BUSY, status=ANSWERED, history=[(NOON + 9, "answered")])
    feedback.react(rt, ended)
    assert drawn(ended) == [Priority.ANSWER, Priority.PUSH]


def test_a_peer_is_not_called_asleep_before_it_could_be_heard(wsl):
    with frozen() as clock:
        peers.note_run(wsl.rt)
        clock.tick(10)
        assert not peers.seems_asleep(wsl.rt, "macbook")
        clock.tick(60)
        assert peers.seems_asleep(wsl.rt, "macbook")


def test_the_result_of_an_item_names_the_agent_and_the_item(wsl):
    given = {"sender": "wsl", "from_agent": "relay-board", "status": Status(State.WAITING, "taken")}
    item = replace(BUSY, id="a" * 16, text="Tidy up\n\nAll of it", manner=Manner.ITEM, **given)
    with wsl.rt.db.transaction():
        add(wsl.rt, item)
    [post] = layout.steps(wsl.rt, replies.answer(wsl.rt, item, "Done."))
    assert post().text.endswith("[결과] api: “Tidy up” Done.")


def test_a_stall_is_shown_in_korean():
    why = "it bypasses permissions, and the owner has refused it"
    shown = shown_update(partial(translate, catalogue(KOREAN)), stall_update(why, "{1}. 끝"))
    assert shown.endswith("{1}. 끝")
    assert not any(char.isascii() and char.isalpha() for char in shown)


def test_a_wait_for_approval_names_a_file_from_the_agents_folder(wsl):
    use = ToolUse("Write", actions=[NewFile("/code/api/a.py", ""), NewFile("/code/api2/b.py", "")])
    assert summarise(wsl.rt, use, "/code/api") == "approval: a.py /code/api2/b.py"
