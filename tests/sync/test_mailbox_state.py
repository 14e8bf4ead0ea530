"""The mailbox's decisions, against a chat that is a few variables and a clock that is a number."""

import itertools
import random

import pytest

from relay.sync.envelopes import Key
from relay.sync.mailbox.state import Mailbox, MailboxRecord, MailboxStage, Step, Version
from relay.sync.news import News, ParcelContent


class Chat:
    def __init__(self):
        self.mailbox, self.now = Mailbox(MailboxRecord(), check_seconds=30), 0.0
        self.documents, self.pin, self.writes = {}, None, []
        self.wanted, self.fast = {"wsl": ParcelContent(News(), "device")}, []
        self._numbers = itertools.count(1)

    def offer(self, *, unhurried=False):
        news, new = self.wanted["wsl"].news, {Key(f"e{next(self._numbers)}", 1)}
        news = News(news.envelopes | new, unhurried=news.unhurried | (new if unhurried else set()))
        self.wanted = {"wsl": ParcelContent(news, "device")}

    def shown(self):
        return self.documents[self.pin][1] if self.pin in self.documents else None

    def run(self, seconds):
        until, mailbox = self.now + seconds, self.mailbox
        while self.now < until:
            match mailbox.next_step(self.wanted, self.fast, self.now, self.now):
                case Step.CHECK:
                    mailbox.checked(self.documents.get(self.pin, [None])[0], self.now)
                case Step.WRITE:
                    self._write()
                case Step.PIN:
                    self.pin = mailbox.record.message_id
                    mailbox.pinned(self.now)
                case Step.RETIRE:
                    self.documents.pop(mailbox.record.to_retire.pop(0), None)
                case wait:
                    self.now = min(until, self.now + wait + 1e-6)

    def _write(self):
        mailbox, number = self.mailbox, next(self._numbers)
        self.writes.append(self.now)
        mailbox.writing(self.now, self.now)
        message_id = number if mailbox.stage is MailboxStage.ABSENT else mailbox.record.message_id
        if message_id not in (number, *self.documents):
            mailbox.not_written(is_bad_request=True)
            return
        self.documents[message_id] = Version(message_id, "", f"v{number}"), self.wanted
        mailbox.wrote(*self.documents[message_id], self.now)


@pytest.fixture
def chat():
    settled = Chat()
    settled.run(100)
    settled.writes.clear()
    return settled


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_owner_does_one_current_mailbox_is_pinned_in_the_end(chat, seed):
    dice = random.Random(seed)
    for _ in range(60):
        match dice.choice(("offer", "offer", "offer", "unpin", "clear", "late edit", "restart")):
            case "offer":
                chat.offer()
            case "unpin":
                chat.pin = None
            case "clear":
                chat.documents.clear()
            case "late edit" if chat.shown():
                chat.documents[chat.pin] = Version(chat.pin, "", "old"), {}
            case "restart":
                chat.run(1)
                chat.mailbox = Mailbox(chat.mailbox.record, 30)
                chat.writes.clear()
        chat.run(dice.choice((0.1, 2, 40)))
    chat.run(2 * 3600)
    assert (chat.shown(), len(chat.documents)) == (chat.wanted, 1)
    assert all(later - sooner >= 1 for sooner, later in itertools.pairwise(chat.writes))


def test_an_idle_mailbox_is_written_four_times_an_hour(chat):
    chat.run(3600)
    assert len(chat.writes) == 4


def test_a_pin_that_is_missed_once_is_not_replaced(chat):
    chat.mailbox.checked(None, chat.now)
    chat.run(100)
    assert (chat.mailbox.stage, chat.writes) == (MailboxStage.PINNED, [])


def test_what_a_fast_lane_delivers_in_time_is_never_written(chat):
    chat.fast, idle = ["wsl"], chat.wanted
    chat.offer()
    chat.run(1)
    chat.wanted = idle
    chat.run(100)
    assert chat.writes == []


def test_unhurried_envelopes_share_a_write_but_hold_back_no_other(chat):
    for _ in range(60):
        chat.offer(unhurried=True)
        chat.run(1)
    assert len(chat.writes) == 4
    chat.offer()
    chat.run(0.01)
    assert chat.shown() == chat.wanted
