"""`relay ask` on a device that listens to its own bot."""

import os
import signal
from contextlib import ExitStack, closing

import pytest

from relay.features.questions import operations
from relay.features.questions.asker import MOST_OPEN
from relay.operations.context import Context
from relay.operations.dispatch import dispatch
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from tests.crashing import Fuse
from tests.features.questions.asking import card, ending, open_ids, tap
from tests.features.setup.checking import Terminal


def test_each_answer_reaches_its_own_question_and_the_first_wins(wsl, telegram, ask):
    wsl.start()
    deploy = ask(wsl, "--yes-no", "Deploy?")
    database = ask(wsl, "--choice", "postgres", "--choice", "아주 긴 이름" * 9, "Which one?")
    branch = ask(wsl, "Name the branch")
    first, second = card(telegram, "wsl", "Deploy?"), card(telegram, "wsl", "Which one?")
    third = eventually(lambda: telegram.find("wsl", "Name the branch"))
    telegram.say("wsl", "/pending")
    assert "Deploy?" in eventually(lambda: telegram.find("wsl", "Open questions")).text
    wsl.kill()
    telegram.tap("wsl", second, "아주 긴 이름" * 9)
    wsl.start()
    assert database.result() == (0, "아주 긴 이름" * 9)
    telegram.say("wsl", "fix/한글", reply_to=third.id)
    assert branch.result() == (0, "fix/한글")
    assert deploy.is_waiting
    assert tap(telegram, "wsl", first, "No") == "Answered: No"
    assert "too late" in tap(telegram, "wsl", first, "Yes")
    assert deploy.result() == (3, "No")
    ending(telegram, "wsl", first, "Answered: No")
    assert wsl.ok("recv") == ""


@pytest.mark.parametrize(
    ("words", "result"), [("네.", (0, "Yes")), ("yes, later", (3, "yes, later"))]
)
def test_a_reply_is_a_yes_only_in_one_word(wsl, telegram, ask, words, result):
    wsl.start()
    asker = ask(wsl, "--yes-no", "Deploy?")
    post = card(telegram, "wsl", "Deploy?")
    telegram.say("wsl", "Yes", reply_to=post.id, forwarded=True)
    telegram.say("wsl", "Yes", reply_to=post.id, user=42)
    telegram.say("wsl", "/pending")  # Or the words would be taken for a comment on the forward.
    eventually(lambda: telegram.find("wsl", "Open questions"))
    telegram.say("wsl", words, reply_to=post.id)
    assert asker.result() == result


def test_a_question_that_expires_or_loses_its_asker_closes(wsl, telegram, ask):
    wsl.start()
    hasty = ask(wsl, "--yes-no", "--wait", "10m", "Hasty?")
    killed, interrupted = ask(wsl, "--yes-no", "Killed?"), ask(wsl, "--yes-no", "Interrupted?")
    posts = [card(telegram, "wsl", text) for text in ("Killed?", "Interrupted?")]
    killed.process.kill()
    os.kill(interrupted.process.pid, signal.SIGINT)
    for post in posts:
        ending(telegram, "wsl", post, "its asker has left")
    card(telegram, "wsl", "Hasty?")
    telegram.clock_offset = 1200
    telegram.say("wsl", "/help")  # The daemon learns the time from Telegram's answers.
    assert hasty.result()[0] == 124
    expired = eventually(lambda: telegram.find("wsl", "Expired"))
    assert "too late" in tap(telegram, "wsl", posts[0], "Yes")
    telegram.say("wsl", "yes", reply_to=expired.id)
    eventually(lambda: telegram.find("wsl", "too late"))
    assert (open_ids(wsl), wsl.ok("recv")) == ([], "")


def test_a_tap_is_confirmed_only_once_it_is_committed(wsl, telegram, ask):
    fuse = Fuse(wsl)
    wsl.start()
    del wsl.env["TEST_FUSE"]  # Only the daemon is to die.
    for steps in (1, 2, 3, 4):
        asker = ask(wsl, "--yes-no", f"Step {steps}?")
        post = card(telegram, "wsl", f"Step {steps}?")
        fuse.light(steps)
        no = telegram.tap("wsl", post, "No")
        telegram.tap("wsl", post, "Yes")
        wsl.daemon.wait()
        assert not (no.answered and open_ids(wsl))
        wsl.kill()
        fuse = Fuse(wsl)
        wsl.start()
        del wsl.env["TEST_FUSE"]
        assert asker.result() == (3, "No")


def test_with_no_daemon_it_has_no_buttons_and_a_terminal_answers(wsl, telegram, ask):
    asker = ask(wsl, "--yes-no", "Deploy?")
    post = eventually(lambda: telegram.find("wsl", "Deploy?"))
    [question] = open_ids(wsl)
    assert not post.buttons
    assert "answer on its page, or at wsl" in post.text
    assert "Deploy?\n    Yes | No" in wsl.ok("questions")
    assert "no terminal" in wsl.fails("answer", question, "Yes")
    for variable in ("RELAY_AGENT", "RELAY_MESSAGE_ID"):
        wsl.env[variable] = "0123456789abcdef"
        inside = Terminal(wsl, "answer", question, "Yes")
        assert (inside.finish(), "an agent or a hook" in inside.screen) == (1, True)
        del wsl.env[variable]
    assert "works only with" in wsl.fails("--on", "macbook", "answer", question, "Yes", code=2)
    assert Terminal(wsl, "answer", question[:8], "yes").finish() == 0
    assert asker.result() == (0, "Yes")
    assert "no buttons" in asker.printed
    ending(telegram, "wsl", post, "Answered: Yes")


def test_buttons_come_once_relay_listens(wsl, telegram, ask):
    asker = ask(wsl, "--yes-no", "Deploy?")
    plain = eventually(lambda: telegram.find("wsl", "Deploy?"))
    wsl.start()
    post = card(telegram, "wsl", "Deploy?")
    ending(telegram, "wsl", plain, "Moved")
    telegram.tap("wsl", post, "Yes")
    assert asker.result() == (0, "Yes")


def test_an_asker_hears_that_telegram_refused_its_question(wsl, telegram, ask):
    telegram.bots["wsl"].blocked = True
    wsl.start()
    asker = ask(wsl, "Anyone?")
    eventually(lambda: "could not be posted" in asker.printed)
    assert "unblock" in asker.printed
    assert asker.is_waiting


def test_a_card_whose_posting_was_repeated_works_in_both_copies(wsl, telegram, ask):
    wsl.start()
    telegram.fail(Fault.lost_answer(), "sendMessage", times=1)
    asker = ask(wsl, "--yes-no", "Twice?")
    telegram.tap("wsl", card(telegram, "wsl", "Twice?"), "Yes")
    assert asker.result() == (0, "Yes")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" "], "text: it is empty"),
        (["--yes-no", "--choice", "a", "Go?"], "no other choices"),
        (["--choice", "a", "--choice", "A", "Go?"], "read the same"),
        (["--choice", "a\nb", "Go?"], "one line"),
        (["--choice", "x" * 201, "Go?"], "200"),
        ([f"--choice={n}" for n in range(21)] + ["Go?"], "20"),
        (["x" * 200_001], "200000"),
        (["--wait", "0", "Go?"], "wait"),
        (["\udcff"], "UTF-8"),
    ],
)
def test_a_bad_question_is_refused_at_once(wsl, telegram, arguments, words):
    assert words in wsl.fails("ask", *arguments)
    assert not telegram.count()


def test_a_storm_of_questions_is_bounded_and_starves_nothing(macbook, wsl, telegram):
    telegram.flood_limits = True
    macbook.start()
    wsl.start()
    with ExitStack() as waiting:
        for number in range(MOST_OPEN):
            steps = dispatch(
                operations.ask, Context(wsl.rt), {"text": f"{number}?", "yes_no": True}
            )
            next(waiting.enter_context(closing(steps)))
        assert "already waiting" in wsl.fails("ask", "One more?")
        card(telegram, "wsl", "5?")
        macbook.ok("send", "macbook", "wsl", "알림", "to the busy chat")
        wsl.ok("send", "wsl", "macbook", "알림", "by its mailbox")
        assert (wsl.take()["text"], macbook.take()["text"]) == (
            "to the busy chat",
            "by its mailbox",
        )
        assert not telegram.find("wsl", f"{MOST_OPEN - 1}?"), "the storm was over too soon"


def test_a_question_that_closed_unposted_keeps_no_open_one_waiting(wsl, telegram, ask):
    def queued():
        return wsl.rt.db.value("SELECT count(*) FROM posts WHERE kind = 'question'")

    wsl.start()
    eventually(lambda: "listening" in wsl.ok("status"))
    telegram.fail(Fault.flood(1), "sendMessage")
    leaver = ask(wsl, "--yes-no", "Too late?")
    eventually(queued)
    leaver.process.kill()
    eventually(lambda: not open_ids(wsl))
    ask(wsl, "--yes-no", "In time?")
    eventually(lambda: queued() == 2)
    telegram.heal()
    post = card(telegram, "wsl", "In time?")
    assert not any(
        "Too late?" in m.text for m in telegram.messages("wsl") if m.text and m.id < post.id
    )
