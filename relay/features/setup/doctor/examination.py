"""Every check that sends nothing, ordered so that a fault is reported once, at its cause."""

from collections.abc import Iterator
from functools import partial

from relay.errors import RelayError
from relay.features.agents.api import check_programs
from relay.features.setup.doctor import bots, machine, phone
from relay.features.setup.doctor.mailboxes import check_mailbox
from relay.runtime import Runtime
from relay.settings.model import Settings
from relay.settings.routing import token_variable, usable_bots
from relay.system import runner
from relay.system.findings import Finding, fail, ok, skip
from relay.system.health import Health, ask_health


def examine(rt: Runtime) -> Iterator[Finding]:
    health, settings = ask_health(rt.paths.state), None
    try:
        settings = rt.settings
        yield ok(
            "settings", f"this is {settings.require_device()} (from {settings.origin('device')})"
        )
    except RelayError as error:
        yield fail("settings", error)
    yield (state := machine.check_state(rt))
    yield machine.check_modes(rt.paths, settings)
    yield machine.check_socket(rt.paths)
    if settings is None or (state.status == "fail" and not rt.paths.database.exists()):
        yield skip("Telegram", "nothing was asked, because of the failure above")
    elif settings.here is None and not any(map(settings.variable, _token_variables(settings))):
        yield skip("Telegram", "no token is set yet, and `relay init` asks for them")
    else:
        yield from _ask_telegram(rt, health)
    yield from check_programs(rt)
    yield from machine.check_service(rt, health)
    if health is not None:
        yield from machine.check_parts(health)


def _ask_telegram(rt: Runtime, health: Health | None) -> Iterator[Finding]:
    here = rt.settings.here
    names = [each.name for each in rt.settings.table if each.name in (here, *rt.settings.peers)]
    pool = runner.TASKS.pool
    tokens = dict(zip(names, pool.map(partial(bots.check_token, rt), names), strict=True))
    asked = usable_bots(rt.settings)
    working = [name for name in asked if tokens[name].status == "ok"]
    # When every token fails in the same way, the network is at fault: say that once.
    if len(asked) > 1 and not working and len({tokens[name].text for name in asked}) == 1:
        yield fail("Telegram", tokens[next(iter(asked))].text)
        tokens = {name: check for name, check in tokens.items() if name not in asked}
    yield from tokens.values()
    yield from bots.check_sharing(rt)
    yield from pool.map(partial(bots.check_chat, rt), working)
    if working:
        yield bots.check_clock(rt)
    if here is not None and here in working:
        yield bots.check_listening(rt, here, health)
        yield from phone.check_chat_bot(rt)
        for checks in pool.map(partial(check_mailbox, rt), working):
            yield from checks


def _token_variables(settings: Settings) -> list[str]:
    return [token_variable(device.name) for device in settings.table]
