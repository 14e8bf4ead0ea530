"""What the mailbox lane spares Telegram: a large parcel again, and versions with no news."""

import random
import shutil
from contextlib import ExitStack, closing

import pytest

from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault, Simulator
from relay.sync import peers
from tests.machines import QuickMachine
from tests.sync.test_mailbox import published

LARGE = random.Random(1).randbytes(100_000).hex()


def pinned_bytes(telegram):
    return len(telegram.pinned("macbook").data)


@pytest.fixture
def anchored(macbook, wsl, telegram):
    """wsl is away, and macbook's mailbox only names the version that holds a large text for it."""
    for machine in (macbook, wsl):
        machine.set(RELAY_LISTEN="false")
        machine.start()
    eventually(lambda: peers.has_been_seen(macbook.rt.db, "wsl"))
    wsl.stop()
    # Any later word from wsl would look as if it were back, and could not fetch the anchor.
    eventually(lambda: peers.load(macbook.rt.db, "wsl").presence.stopped)
    macbook.ok("send", "macbook", "wsl", "알림", "-", stdin=LARGE)
    eventually(lambda: pinned_bytes(telegram) > 100_000)
    macbook.ok("send", "macbook", "wsl", "알림", "그 뒤")
    published(macbook, telegram)
    assert pinned_bytes(telegram) < 2000


def test_a_sleeping_sender_delivers_through_its_anchor(anchored, macbook, wsl):
    macbook.kill()
    wsl.start()
    assert [wsl.take()["text"] for _ in range(2)] == [LARGE, "그 뒤"]


def test_a_wiped_sender_gets_its_envelopes_back_from_the_anchor(anchored, macbook, wsl, telegram):
    macbook.kill()
    shutil.rmtree(macbook.paths.state)
    macbook.start()
    eventually(lambda: pinned_bytes(telegram) > 100_000)
    wsl.start()
    assert [wsl.take()["text"] for _ in range(2)] == [LARGE, "그 뒤"]


def test_a_peer_that_is_back_and_fetches_nothing_gets_the_whole_again(anchored, wsl, telegram):
    telegram.fail(Fault.bad_gateway(), "download", bot="macbook")
    wsl.start()
    eventually(lambda: pinned_bytes(telegram) > 100_000)
    telegram.heal()
    assert wsl.take()["text"] == LARGE


def test_among_many_devices_only_the_addressee_fetches_a_new_version(tmp_path):
    with ExitStack() as stack:
        names = ("macbook", "wsl", "macmini", "pi")
        telegram = stack.enter_context(Simulator(names, flood_limits=False))
        macbook, _, macmini = machines = [
            stack.enter_context(closing(QuickMachine(name, tmp_path / name, telegram)))
            for name in names[:3]
        ]
        for machine in machines:
            machine.configure('[devices.pi]\nemoji = "🥧"\n')
            machine.set(RELAY_LISTEN="false")
            machine.start()

        def sequence_seen():
            return peers.load(macmini.rt.db, "macbook").presence.sequence

        macbook.ok("send", "--confirm", 60, "macbook", "macmini", "알림", "첫 인사")
        greeted = sequence_seen()
        # The next version drops that envelope, which is the last news for macmini.
        macbook.ok("send", "--confirm", 60, "macbook", "wsl", "알림", "첫 인사")
        eventually(lambda: sequence_seen() > greeted)
        before = sequence_seen()
        for text in ("하나", "둘"):
            macbook.ok("send", "--confirm", 60, "macbook", "wsl", "알림", text)
        assert sequence_seen() == before
        macbook.ok("send", "--confirm", 60, "macbook", "macmini", "알림", "너에게")
