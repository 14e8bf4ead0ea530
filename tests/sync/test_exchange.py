"""Two exchanges on real databases, with the test as a lane that delays, repeats and reorders."""

import random

import pytest

from relay.errors import StoreError
from relay.protocol.times import DAY
from relay.sync import outbox, retention
from relay.sync.envelopes import Envelope, Handler
from relay.sync.exchange import Exchange
from relay.sync.sealing import BadParcel


class End:
    def __init__(self, machine, peer):
        self.rt, self.peer, self.machine = machine.rt, peer, machine
        self.boot({"note": Handler(self.store)})

    def boot(self, handlers=None):
        self.handlers = handlers or self.handlers
        self.exchange = Exchange(self.rt, self.handlers)
        self.exchange.reconsider()

    def store(self, rt, envelope):
        rt.db.remember("got", [*self.got, envelope.body["n"]])

    @property
    def got(self):
        return self.rt.db.recall("got", [])

    @property
    def alerts(self):
        logged = self.machine.rows("notify", "recent", "--json")
        return [(each["title"], each["body"]) for each in logged]

    def send(self, number, kind="note", **body):
        outbox.enqueue(self.rt.db, Envelope(self.peer, kind, f"e{number}", body or {"n": number}))

    def parcel(self):
        return self.exchange.pack(self.peer).sealed

    def accept(self, sealed):
        self.exchange.accept(sealed, "direct")


@pytest.fixture
def ends(macbook, wsl):
    pair = End(macbook, "wsl"), End(wsl, "macbook")
    settle(*pair)
    return pair


def settle(a, b, rounds=3):
    for _ in range(rounds):
        b.accept(a.parcel())
        a.accept(b.parcel())


@pytest.mark.parametrize("seed", range(5))
def test_all_arrives_once_and_in_order_whatever_the_lanes_do(ends, seed):
    dice, sent, under_way = random.Random(seed), {end: [] for end in ends}, []
    for number in range(150):
        one, other = dice.sample(ends, 2)
        action = dice.random()
        if action < 0.3:
            one.send(number, n=number, padding="x" * dice.choice([0, 0, 150_000, 300_000]))
            sent[other].append(number)
        elif action < 0.6:
            under_way.append((other, one.parcel()))
        elif action < 0.65:
            one.boot()
        elif under_way:
            end, sealed = dice.choice(under_way[-8:])
            end.accept(sealed)
    settle(*ends, rounds=30)
    for end in ends:
        assert (end.got, outbox.backlog(end.rt.db)) == (sent[end], {})


def test_what_cannot_be_read_is_reported_blocks_nothing_and_is_read_after_an_upgrade(ends):
    new, old = ends
    new.send(1, kind="hologram")
    new.send(2, unexpected=True)
    new.send(3)
    settle(new, old)
    assert old.got == [3]
    assert "wsl could not read an envelope of kind hologram" in [title for title, *_ in new.alerts]

    for _ in range(2):
        old.boot({"hologram": Handler(old.store)})
    assert old.got == [3, 1]


def test_news_replaces_news_and_gets_only_the_room_that_is_left(ends):
    sender, receiver = ends
    for number in range(300):
        body = {"n": number, "padding": "x" * 100_000}
        news = Envelope(sender.peer, "note", f"n{number}", body, news_key=f"key {number % 2}")
        outbox.enqueue(sender.rt.db, news)
    sender.send("result", n="result", padding="x" * 200_000)
    settle(sender, receiver, rounds=1)
    assert receiver.got == ["result"]
    settle(sender, receiver)
    assert receiver.got == ["result", 298, 299]


def test_a_rejection_comes_with_the_acknowledgement_even_behind_a_backlog(ends):
    sender, receiver = ends
    rejected = []
    sender.boot({"note": Handler(sender.store, rejected=lambda _, e: rejected.append(e.id))})
    receiver.send(1, n=1, padding="x" * 300_000)
    sender.send(2, unexpected=True)
    settle(sender, receiver, rounds=1)
    assert rejected == ["e2"]


def test_what_could_not_be_stored_is_not_acknowledged(ends):
    def full(rt, envelope):
        raise StoreError("the disk is full.")

    sender, receiver = ends
    sender.send(1)
    receiver.boot({"note": Handler(full)})
    with pytest.raises(StoreError):
        receiver.accept(sender.parcel())
    sender.accept(receiver.parcel())
    receiver.boot({"note": Handler(receiver.store)})
    settle(sender, receiver)
    assert receiver.got == [1]


def test_an_id_is_remembered_for_as_long_as_it_is_offered_and_no_longer(ends):
    sender, receiver = ends

    def a_year_passes():
        receiver.rt.clock.offset += 365 * DAY
        retention.prune(receiver.rt)

    sender.send(1)
    receiver.accept(sender.parcel())
    a_year_passes()
    settle(sender, receiver)
    assert receiver.got == [1]
    a_year_passes()
    assert receiver.rt.db.all("SELECT * FROM received") == []


def test_a_parcel_reflected_to_its_sender_is_refused(ends):
    ends[0].send(1)
    with pytest.raises(BadParcel):
        ends[0].accept(ends[0].parcel())
    assert ends[0].got == []
