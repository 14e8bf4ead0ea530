"""The faults. Each does its harm, undoes it, and returns whether it was seen to strike."""

import json
import math
import signal
import time
from contextlib import contextmanager, suppress
from http.client import HTTPException
from urllib.request import ProxyHandler, build_opener

from relay.protocol.times import DAY, HOUR, MINUTE
from relay.sandbox.machine import eventually
from tests.cable import Cable
from tests.faults import clocks

_POSTING = "SELECT 1 FROM unposted JOIN messages ON id = message_id WHERE text LIKE ?"


def within(seconds, condition):
    with suppress(TimeoutError):
        return bool(eventually(condition, seconds))
    return False


def kill(world, device, dice):
    device.kill()
    return _stay_down(world, device, dice)


def kill_at_a_commit(world, device, dice):
    """Die just before or just after one of the next few commits."""
    with device.disk_lock:
        device.fuse.light(dice.randint(1, 12))
        struck = within(20, lambda: not device.is_running())
        device.kill()
        (device.home / "fuse").unlink(missing_ok=True)
    return _stay_down(world, device, dice) and struck


def kill_during_a_send(world, device, dice):
    callers, own = world.callers[device.name], world.dice(dice.random())
    tag = callers.new_tag()
    call = world.spawn(lambda: callers.send(own, "command", queued=False, launcher=True, tag=tag))
    give_up = time.monotonic() + 15
    while call.is_alive() and time.monotonic() < give_up and not device.peek(_POSTING, f"{tag} %"):
        time.sleep(0.005)
    time.sleep(own.uniform(0, 0.03))
    device.kill()
    return _stay_down(world, device, dice) and _ended_uncertain(world, call, tag)


def _ended_uncertain(world, call, tag):
    call.join()
    return any(s.tag == tag and "relay stopped while" in s.error for s in world.ledger.sent)


def _stay_down(world, device, dice):
    time.sleep(dice.choice((0, 0, 0.5, 2)))
    world.revive(device)
    return True


def freeze(world, device, dice):
    """Callers go on meanwhile, and may find the store locked or the socket silent."""
    device.signal(signal.SIGSTOP)
    time.sleep(dice.choice((0.5, 2, 7)))
    device.signal(signal.SIGCONT)
    return device.is_running()


def sleep_for_days(world, device, dice):
    with world.owner.hushed() as is_read, device.paused():
        if not is_read:
            return False
        device.signal(signal.SIGSTOP)
        for _ in range(dice.randint(2, 3)):
            time.sleep(1)
            world.skip(DAY)
        time.sleep(1)
        device.signal(signal.SIGCONT)
    return device.is_running()


def set_the_clock(world, device, dice):
    """Callers wait until the daemon has heard from Telegram: before that, nobody can know."""
    skews = [skew for skew in (-6 * HOUR, 0, 6 * HOUR) if skew != clocks.skew_of(device.name)]
    skew = dice.choice(skews)
    with device.paused("callers"):
        if not within(20, device.is_idle):
            return False
        clocks.set_skew(device.name, skew)
        eventually(device.knows_the_time)
    return True


def fill_the_disk(world, device, dice):
    seconds = dice.uniform(1, 4)
    with device.disk_lock:
        device.full_until = math.inf
        with world.disks[device.name].full():
            time.sleep(seconds)
            struck = within(3, lambda: _complains(device, "free space"))
        device.full_until = time.monotonic()
    return struck


def clear_the_chat(world, device, dice):
    had_mailbox = world.telegram.pinned(device.name) is not None
    world.telegram.clear_chat(device.name)
    return had_mailbox


def poll_as_a_rival(world, device, dice):
    with world.owner.hushed() as is_read:
        return is_read and _take_updates(world, device, dice)


def _take_updates(world, device, dice):
    """Take and confirm the bot's updates, as Claude Code's plugin would."""
    telegram, began, offset = world.telegram, time.monotonic(), 0
    url = f"{telegram.url}/bot{telegram.bots[device.name].token}/getUpdates?timeout=1&rival=1"
    until, opener = began + dice.uniform(2, 4), build_opener(ProxyHandler({}))
    while time.monotonic() < until:
        with suppress(OSError, HTTPException), opener.open(f"{url}&offset={offset}") as reply:
            for update in json.load(reply)["result"]:
                offset = update["update_id"] + 1
        time.sleep(0.05)
    polls = [call for call in telegram.calls("getUpdates", device.name) if call.at > began]
    world.skip(31 * MINUTE)  # A daemon yields for half an hour.
    return any(call.status == 409 and "rival" not in call.params for call in polls)


def switch_pushes_off(world, device, dice):
    def is_refused():
        calls = [call for call in world.telegram.calls("sendMessage") if call.at > began]
        return any(c.status == 400 and str(c.params["chat_id"]).startswith("@") for c in calls)

    bot, began = world.telegram.bots[device.name], time.monotonic()
    bot.bot_to_bot = False
    time.sleep(dice.uniform(2, 6))
    struck = within(4, is_refused)
    bot.bot_to_bot = True
    world.skip(61 * MINUTE)  # A daemon tries again after an hour.
    return struck


def cut_the_direct_lane(world, device, dice):
    with _broken(world, dice, Cable.cut) as far_end:
        return bool(far_end) and within(5, lambda: _complains(far_end, "does not answer"))


def freeze_the_direct_lane(world, device, dice):
    """No error shows, so it strikes when another lane takes over."""

    def has_given_way():
        hub = world.devices[world.hub]
        return {far_end.lane_from(hub.name), hub.lane_from(far_end.name)} & {"mailbox", "push"}

    with _broken(world, dice, Cable.freeze) as far_end:
        return bool(far_end) and within(8, has_given_way)


@contextmanager
def _broken(world, dice, harm):
    """Break a cable, and yield the device at its far end if the lane was in use both ways."""
    name, seconds = dice.choice(sorted(world.cables)), dice.uniform(1, 6)
    device, hub = world.devices[name], world.devices[world.hub]
    in_use = within(5, lambda: device.lane_from(hub.name) == hub.lane_from(name) == "direct")
    harm(world.cables[name])
    yield device if in_use else None
    time.sleep(seconds)
    world.cables[name].mend()


def storm(world, device, dice):
    before = world.telegram.strikes().total()
    with world.telegram.storm():
        time.sleep(dice.uniform(2, 4))
    return world.telegram.strikes().total() > before


def go_offline(world, device, dice):
    with world.telegram.offline():
        time.sleep(dice.uniform(1, 3))
        return any(_complains(each, "cannot reach") for each in world.devices.values())


def stall_a_download(world, device, dice):
    return within(10, world.telegram.stall("download", device.name))


def _complains(device, words):
    health = device.health()
    return bool(health) and any(words in (part.problem or "") for part in health.parts.values())
