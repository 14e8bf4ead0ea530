"""What an owner does to a device: pausing it, restoring it, and meddling with its database."""

import signal
import time
from contextlib import ExitStack, contextmanager

from relay.protocol.times import DAY
from tests.faults.mishaps import within

_TAKEN = "SELECT count(*) FROM messages WHERE to_agent = 'api' AND recipient = ? AND taken_at"
_OFFERS = "SELECT count(*) FROM agents WHERE record ->> '$.standing.offer' IS NOT NULL"
_PAUSED = "SELECT value ->> 'paused' FROM facts WHERE key = 'messages.pause'"
_INBOUND = """
    SELECT (SELECT count(*) FROM outbox WHERE peer = ? AND kind NOT IN ('roster', 'trail'))
         + (SELECT count(*) FROM unposted)
"""
_LEAVING = "SELECT count(*) FROM messages WHERE state = 'WAITING' AND delivered_at IS NULL"
_WAITING_FROM = "SELECT count(*) FROM untaken WHERE via = ?"
_STATE = "SELECT detail FROM messages WHERE id = ?"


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
        is_quiet = within(15, device.is_idle) and device.is_running()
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
        return [each.peek(_TAKEN, each.name) for each in world.upgraded]

    with _paused_everywhere(world, device) as has_spread:
        # A turn that began just before the pause may be told of just after it.
        has_spread &= within(15, lambda: all(each.peek(_OFFERS) == 0 for each in world.upgraded))
        before = taken()
        time.sleep(dice.uniform(1, 3))
        after = taken()
    if has_spread and None not in before + after and before != after:
        world.troubles.append(f"orders were taken during a pause: {before}, then {after}")
    return has_spread


@contextmanager
def _paused_everywhere(world, device):
    _insist(device, "pause")
    yield within(15, lambda: all(each.peek(_PAUSED) for each in world.upgraded))
    _insist(device, "resume")


def _insist(device, *arguments):
    if not within(60, lambda: device.call(*arguments)[0].returncode == 0):
        raise RuntimeError(f"{arguments} fails on {device.name}")


def restore(world, device, dice):
    """Go back to a backup in which four commands wait, after two of them have been taken.

    The other callers wait meanwhile, since what arrives after a backup is rightly lost with it.
    """
    devices, reader = world.devices.values(), world.callers[device.name]
    origin = dice.choice([each for each in world.upgraded if each is not device])
    archive = device.home / "backup.tar.gz"
    archive.unlink(missing_ok=True)

    def is_calm():
        # An order that has yet to leave would wait for the owner after the restore.
        return device.peek(_LEAVING) == 0 and all(
            each.is_idle() and each.peek(_INBOUND, device.name) == 0 for each in devices
        )

    with ExitStack() as stack:
        stack.enter_context(device.disk_lock)
        stack.enter_context(_paused_everywhere(world, device))
        for each in devices:
            stack.enter_context(each.paused())
        if not within(30, is_calm):
            return False
        reader.read(dice)
        given = [world.callers[origin.name].order(dice, device.name, 20 * DAY) for _ in range(4)]
        if any(sent.code for sent in given) or not within(30, is_calm):
            return False
        # The release cannot be asked which of its orders are open, so they would wait for an hour.
        if any(device.peek(_WAITING_FROM, each.name) != 0 for each in devices if each.is_released):
            return False
        _insist(device, "backup", archive)
        for _ in range(2):
            reader.read(dice, "--from", origin.name, answer=False)
        if not within(60, lambda: origin.peek(_STATE, given[1].id) == "taken" and is_calm()):
            return False
        device.stop()
        with device.store_lock:
            _insist(device, "restore", archive)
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
