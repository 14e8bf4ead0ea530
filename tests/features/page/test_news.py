"""What the pages of three devices know and do, with real stores and parcels and a frozen clock."""

import re
import shutil
from importlib.resources import files

import pytest

from relay.errors import RelayError
from relay.features.agents.events import Ending
from relay.features.messages import api as messages
from relay.features.page.news import Teller
from relay.operations.context import Context, Face
from relay.operations.dispatch import call
from relay.operations.registry import find
from relay.protocol.times import DAY
from relay.sync.peers import note_run
from tests.clock import frozen
from tests.features.agents.fleet import Fleet


def page(machine, operation, /, **fields):
    return call(find(machine.rt, operation), Context(machine.rt, face=Face.PAGE), fields)


def needs(machine):
    return {name: part.rows for name, part in page(machine, "page.needs") if part.rows}


def steer(machine, row, action):
    page(machine, "page.steer", id=row.id, attempt=row.attempt, on=row.on, action=action)


@pytest.fixture
def clock():
    with frozen() as clock:
        yield clock


@pytest.fixture
def fleet(macbook, wsl, macmini, clock):
    fleet = Fleet(macbook, wsl, macmini, agents=["wsl/api"])

    def spread():
        for _ in range(2):
            fleet.settle()
            clock.tick(5)
            for device in fleet.awake():
                Teller.of(device.rt).tell_orders()
                Teller.of(device.rt).tell_followers()
            fleet.carry()

    fleet.spread, fleet.api = spread, fleet.programs["wsl/api"]
    return fleet


def failed(fleet, text):
    order = fleet.devices["macbook"].order("wsl/api", text)
    fleet.settle()
    fleet.api.begin()
    fleet.api.report()
    messages.answer_order(fleet.api.rt, fleet.devices["wsl"].get(order), "No disk", failed=True)
    fleet.api.end()
    fleet.spread()
    return order


def test_a_failure_is_dealt_with_once_and_everywhere(fleet, macbook, wsl, macmini):
    everyone = macbook, wsl, macmini
    order = failed(fleet, "Deploy")
    rows = [needs(each)["failed"][0] for each in everyone]
    for machine, row in zip(everyone, rows, strict=True):
        steer(machine, row, "retry")
    with pytest.raises(RelayError, match="no longer applies"):
        steer(macbook, rows[0], "retry")
    for _ in range(2):
        fleet.spread()
        fleet.api.work()
    assert sum("Deploy" in each for each in fleet.api.heard) == 2
    for machine in (macbook, wsl):
        first = page(machine, "page.message", id=order).entries[0]
        assert (first.actions, len(first.dealt_with)) == ([], 16)

    order = failed(fleet, "Roll back")
    page(macmini, "page.dismiss_all")
    fleet.spread()
    assert [needs(each) for each in everyone] == [{}] * 3
    assert macbook.one("status", "--json")["failed_commands"] == []
    assert wsl.one("show", order, "--json")["history"][-1]["event"] == "dismissed"


def test_a_stall_outlasts_its_deadline_and_a_late_request_does_nothing(fleet, macmini, wsl, clock):
    order = fleet.devices["macbook"].order("wsl/api")
    fleet.settle()
    fleet.api.begin()
    fleet.api.end(Ending.INTERRUPTED)
    clock.tick(9 * DAY)
    fleet.spread()
    messages.settle(wsl.rt)
    fleet.spread()
    [row] = needs(macmini)["stuck"]
    assert (row.detail, row.activity, row.on) == ("expired", "stalled", "wsl")

    fleet.devices["wsl"].is_awake = False
    for action in ("stop", "go_on", "retry"):
        steer(macmini, row, action)
    fleet.devices["wsl"].is_awake = True
    fleet.spread()
    assert (wsl.status_of(order), len(fleet.api.heard)) == ("FAILED cancelled", 1)
    assert needs(macmini) == {}


def test_a_row_is_taken_back_after_a_restore_or_a_wipe(fleet, macbook, wsl, macmini, clock):
    backup = "saved"
    wsl.ok("backup", backup)
    for machine in (wsl, macmini):
        fleet.devices[machine.name].order(machine.name)
    fleet.spread()
    assert {row.on for row in needs(macbook)["under_way"]} == {"wsl", "macmini"}
    clock.tick(DAY / 2)
    fleet.devices["wsl"].restore(backup)
    macmini.close()
    shutil.rmtree(macmini.paths.state)
    note_run(macmini.rt)
    fleet.devices["macmini"].boot()
    fleet.spread()
    assert needs(macbook) == {}


def test_an_order_for_a_sleeping_device_is_told_by_its_sender(fleet, macbook, macmini):
    fleet.devices["wsl"].is_awake = False
    order = fleet.devices["macbook"].order("wsl/api")
    fleet.spread()
    [row] = needs(macmini)["under_way"]
    assert (row.on, row.why) == ("macbook", "It is on its way to wsl.")
    steer(macmini, row, "cancel")
    fleet.spread()
    fleet.devices["wsl"].is_awake = True
    fleet.spread()
    assert macbook.status_of(order) == "FAILED cancelled"


def test_only_its_destination_closes_an_order_that_a_reader_took(fleet, macbook, wsl):
    order = fleet.devices["macbook"].order("wsl")
    fleet.carry()
    wsl.ok("recv")
    macbook.ok("stop", order)
    fleet.spread()
    [row] = needs(macbook)["under_way"]
    assert (row.activity, row.actions) == ("stopping", ["close"])
    steer(macbook, row, "close")
    fleet.carry()
    assert macbook.status_of(order) == wsl.status_of(order) == "FAILED cancelled"


def test_a_search_finds_an_id_an_address_and_words_before_a_space(fleet, macbook, macmini):
    order = fleet.devices["macbook"].order("wsl/api", "Fix the cart")
    fleet.devices["macbook"].order("macbook", "Another")
    fleet.spread()
    for words in (order, order[:8].upper(), "wsl/api", "API", "wsl", "the cart "):
        assert [row.id for row in page(macbook, "page.messages", search=words).rows] == [order]
        found = page(macmini, "page.messages", search=words).elsewhere
        assert [row.id for row in found] == [order]
    made = macbook.one("notify", "create", "Built", "--no-push", "--json")["id"]
    for words in (made, "built "):
        [found] = page(macbook, "page.notifications", search=words).notifications
        assert found["id"] == made


@pytest.mark.parametrize("on", [None, "wsl"])
def test_no_caller_but_the_page_steers_or_fetches_a_file(macbook, on):
    asked = {"id": "0" * 16}
    for name, fields in {
        "page.steer": asked | {"attempt": 1, "action": "stop"},
        "page.order": {"to": "wsl", "text": "x"},
        "page.dismiss_all": {},
        "page.file": asked | {"name": "a"},
    }.items():
        with pytest.raises(RelayError, match=r"only the page|cannot run on another device"):
            call(find(macbook.rt, name), Context(macbook.rt), fields, on=on)


def test_a_mute_is_shortened_only_aloud(macbook):
    macbook.ok("notify", "mute", "df", "1d")
    kept = page(macbook, "notify.mute", name="df", seconds=7200, at_least=True)
    assert kept.until.timestamp() > macbook.rt.now() + DAY - 60
    assert "shortens the mute of 'df'" in macbook.run("notify", "mute", "df", "2h").stderr


def test_every_word_of_the_page_can_be_extracted():
    static = files("relay.features.page") / "static"
    scripts = [*static.glob("*.js"), *static.glob("views/*.js")]
    text = "".join(each.read_text() for each in scripts).replace("function t(", "")
    calls = re.findall(r'\bt\(("(?:[^"\\]|\\.)*"[,)])?', text)
    assert len(calls) > 200
    assert all(calls), "t() takes one literal in double quotes"
    assert (
        re.findall(r"(?<!=)>[A-Z][a-z]+[^<>$`]*<|(?:title|label|placeholder)=\"[A-Z]", text) == []
    )
