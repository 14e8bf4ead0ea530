"""What an owner does to a device: upgrade, pause or restore it, and meddle with its database."""

import operator
import signal
import time
from contextlib import ExitStack, contextmanager

from relay.protocol.times import DAY
from tests.faults.mishaps import within

# A hand-over that is under way may finish during a pause. That moves an order and its additions.
_LAST_TAKEN = """
    SELECT ifnull(max(taken_at), 0) FROM messages
    WHERE to_agent = 'api' AND recipient = ? AND detail != 'joined'"""
_OFFERS = "SELECT count(*) FROM agents WHERE json_array_length(record, '$.standing.offers')"
_PAUSED = "SELECT value ->> 'paused' FROM facts WHERE key = 'messages.pause'"
_MESSAGES_FOR = "SELECT count(*) FROM outbox WHERE peer = ? AND kind = 'message'"
_INBOUND = """
    SELECT (SELECT count(*) FROM outbox WHERE peer = ? AND kind NOT IN ('roster', 'trail', 'page'))
         + (SELECT count(*) FROM unposted)
"""
_TYPED = """
    SELECT (SELECT count(*) FROM holds WHERE stage != 'asking')
         + (SELECT count(*) FROM updates WHERE body NOTNULL)
"""
_LEAVING = """
    SELECT count(*) FROM messages
    WHERE open AND state = 'WAITING' AND delivered_at ISNULL
      AND id NOT IN (SELECT message_id FROM holds)"""
_UNREAD = "SELECT count(*) FROM untaken WHERE agent = ''"
_STATE = "SELECT detail FROM messages WHERE id = ?"


def upgrade(world, device, dice):
    """Replace the release, once messages wait for it and in it. Its callers go on until then."""
    peer = dice.choice(world.upgraded)
    with device.disk_lock:
        dice.choice((device.stop, device.kill))()
        for origin, destination in (device, peer), (peer, device):
            world.callers[origin.name].order(dice, destination.name, 20 * DAY)
        with device.paused():
            within(60, device.is_idle)
            is_in_flight = bool(
                device.peek(_MESSAGES_FOR, peer.name) and peer.peek(_MESSAGES_FOR, device.name)
            )
            if is_in_flight:
                device.upgrade()
        world.revive(device)
    if is_in_flight:
        world.spawn(world.agents[device.name].live)
    return is_in_flight


def move_the_database(world, device, dice):
    """The peers go on sending. The daemon must stop, and leave the moved file whole."""
    with _untouched(device) as is_quiet:
        if not is_quiet:
            return False
        away = device.paths.database.rename(device.paths.state / "away.db")
        struck = _gives_up(world, device)
        away.replace(device.paths.database)
    world.revive(device)
    return struck


def replace_the_database(world, device, dice):
    """The copy is whole, so a message is lost only if the daemon goes on with the old file."""
    with _untouched(device) as is_quiet:
        if not is_quiet:
            return False
        copy = device.paths.state / "copy.db"
        device.signal(signal.SIGSTOP)
        time.sleep(0.1)
        device.peek("VACUUM INTO ?", str(copy))
        is_copied = copy.exists() and copy.stat().st_size > 0
        copy.replace(device.paths.database) if is_copied else copy.unlink(missing_ok=True)
        device.signal(signal.SIGCONT)
        struck = is_copied and _gives_up(world, device)
    world.revive(device)
    return struck


def delete_the_wal(world, device, dice):
    with _untouched(device) as is_quiet:
        if not is_quiet:
            return False
        device.paths.database.with_name(f"{device.paths.database.name}-wal").unlink()
        struck = _gives_up(world, device)
    world.revive(device)
    return struck


@contextmanager
def _untouched(device):
    """Keep this device's own commands and the run's looks away from its store."""
    with device.disk_lock, device.paused():
        is_quiet = within(40, device.is_idle) and device.is_running()
        with device.store_lock:
            yield is_quiet


def _gives_up(world, device):
    if not (has_stopped := within(30, lambda: not device.is_running())):
        world.troubles.append(f"{device.name}'s daemon went on without its database")
    device.kill()
    return has_stopped


def pause(world, device, dice):
    """Once a device has heard of the pause, none of its agents may take an order."""

    def taken():
        return [each.peek(_LAST_TAKEN, each.name) for each in world.upgraded]

    with _paused_everywhere(world, device) as has_spread:
        # A turn that began just before the pause may be told of just after it.
        has_spread &= within(15, lambda: all(each.peek(_OFFERS) == 0 for each in world.upgraded))
        before = taken()
        time.sleep(dice.uniform(1, 3))
        after = taken()
    if has_spread and None not in before + after and any(map(operator.lt, before, after)):
        world.troubles.append(f"orders were taken during a pause: {before}, then {after}")
    return has_spread


@contextmanager
def _paused_everywhere(world, device):
    _insist(device, "pause")
    yield within(30, lambda: all(each.peek(_PAUSED) for each in world.upgraded))
    _insist(device, "resume")


def _insist(device, *arguments):
    if not within(60, lambda: device.call(*arguments)[0].returncode == 0):
        raise RuntimeError(f"{arguments} fails on {device.name}")


def restore(world, device, dice):
    """Go back to a backup in which four commands wait, after two of them have been taken.

    Everyone else waits meanwhile, since what arrives after a backup is rightly lost with it. So
    the device is the hub, whose direct lanes are soon empty.
    """
    device, devices = world.devices[world.hub], world.devices.values()
    origin = dice.choice([each for each in world.upgraded if each is not device])
    reader, archive = world.callers[device.name], device.home / "backup.tar.gz"
    archive.unlink(missing_ok=True)

    def is_calm():
        # An order that has yet to leave would wait for the owner after the restore.
        return (
            device.peek(_LEAVING) == 0
            and all(each.is_idle() and each.peek(_INBOUND, device.name) == 0 for each in devices)
            and all(each.peek(_TYPED) == 0 for each in world.upgraded)
        )

    def has_read_all():
        if device.is_idle():  # Two readers at once would share the queue, and see it in no order.
            reader.read(dice)
        return is_calm() and device.peek(_UNREAD) == 0

    with ExitStack() as stack:
        stack.enter_context(device.disk_lock)
        stack.enter_context(_paused_everywhere(world, device))
        is_read = stack.enter_context(world.owner.hushed(taps=False))
        for each in devices:
            stack.enter_context(each.paused())
        if not (is_read and within(60, has_read_all)):
            return False
        given = [world.callers[origin.name].order(dice, device.name, 20 * DAY) for _ in range(4)]
        if any(sent.code for sent in given) or not within(30, is_calm):
            return False
        _insist(device, "backup", archive)
        for _ in range(2):
            reader.read(dice, "--from", origin.name, answer=False)
        if not within(60, lambda: origin.peek(_STATE, given[1].id) == "taken" and is_calm()):
            return False
        device.stop()
        with device.store_lock:
            _insist(device, "restore", archive)
        world.agents[device.name].note_restore()
        world.revive(device)
        return within(90, lambda: device.peek("SELECT count(*) FROM doubted") == 0)


# These run between the faults of the processes' track.
FAULTS = {
    "database moved away": move_the_database,
    "database replaced": replace_the_database,
    "WAL deleted": delete_the_wal,
    "pause": pause,
    "restore": restore,
}
