"""Limits, crashes and hand-overs, across devices. The waits pass on a frozen clock."""

import random
from collections import Counter

import pytest

from relay.errors import RelayError
from relay.features.agents import roster, store
from relay.features.agents.events import (
    Declined,
    Ended,
    Ending,
    Joined,
    Leaving,
    Measured,
    WaitCancelled,
)
from relay.features.agents.turns.endings import RETRY_SECONDS
from relay.features.messages.api import LINE, Manner, go_on, paths_of, stop, take, update_order
from relay.features.messages.operations.control import retry
from relay.features.messages.orders import cancellation, edits, expiry, succession
from relay.features.messages.store import select
from relay.features.setup.devices.renaming import follow_settings
from relay.protocol.times import DAY, HOUR, MINUTE
from relay.telegram import post_queue
from relay.telegram.post import Place, SentPost
from tests.clock import frozen
from tests.features.agents.fleet import Fleet

AGENTS = ("wsl/api", "wsl/twin", "macmini/api", "macbook/spare")
STARTS = 'command = ["claude"]\nautostart = true\n'


@pytest.fixture
def clock():
    with frozen() as clock:
        yield clock


@pytest.fixture
def make(macbook, wsl, macmini, clock):
    def make(api="", mini=""):
        wsl.configure(f'[agents.api]\ndevice = "wsl"\n{api}')
        macmini.configure(f'[agents.api]\ndevice = "macmini"\n{mini}')
        fleet = Fleet(macbook, wsl, macmini, agents=AGENTS)
        return fleet, fleet.devices["macbook"], fleet.programs["wsl/api"]

    return make


def begun(fleet, home, to="wsl/api", text="Fix it"):
    order = home.order(to, text)
    fleet.settle()
    fleet.programs[to].begin()
    fleet.programs[to].report()
    return order


def fail_and_hand_over(fleet, order, *, by):
    """The turn of wsl/api fails, and the owner gives its order to macmini/api."""
    fleet.programs["wsl/api"].end(Ending.FAILED)
    fleet.settle()
    by.as_owner(go_on, id=order, heir="macmini/api")
    for _ in range(2):
        fleet.settle()


def results(device, order):
    return select(device.rt, "WHERE re = ? AND type = '결과'", order)


def test_a_limit_holds_the_queue_and_the_deadlines_and_its_turn_is_adopted(make, clock):
    fleet, home, api = make()
    first, second = begun(fleet, home), home.order("wsl/api", "And then")
    api.end(Ending.LIMITED, 2 * DAY)
    fleet.settle()
    for order in map(home.get, (first, second)):
        assert (order.activity, order.resumes_at) == ("limited", api.waits_with[1])
        assert order.deadline == pytest.approx(order.sent_at + 3 * DAY, abs=MINUTE)
    clock.tick(2 * DAY + MINUTE)
    fleet.settle()
    assert api.prompt is None, "it goes on by itself"
    for _ in range(2):
        api.work()
    fleet.carry()
    assert [home.get(order).status.detail for order in (first, second)] == ["answered"] * 2
    assert len(api.heard) == 2


def test_relay_goes_on_when_the_program_does_not_and_seldom_with_no_known_time(make, clock):
    fleet, home, api = make()
    order = begun(fleet, home)
    for seconds, quiet in ((HOUR, HOUR + MINUTE), (None, 15 * MINUTE)):
        api.end(Ending.LIMITED, seconds)
        api.report()
        clock.tick(quiet)
        api.serve()
        assert api.prompt is None
        clock.tick(6 * MINUTE)
        api.serve()
        assert "Check what is already done" in api.prompt.text
        api.begin()
    api.end()
    api.report()
    fleet.carry()
    assert home.get(order).status.detail == "answered"


def test_another_model_is_tried_at_once(make):
    fleet, home, api = make()
    order = begun(fleet, home)
    api.tell(Measured(model="opus"))
    api.end(Ending.LIMITED, DAY)
    for model, goes_on in (("opus", None), ("sonnet", order)):
        api.tell(Measured(model=model))
        api.serve()
        api.begin()
        assert api.at_work == goes_on


def test_a_passing_error_gets_a_few_tries_and_a_cancelled_wait_none(make, clock):
    fleet, home, api = make()
    order = begun(fleet, home)
    for pause in RETRY_SECONDS:
        api.end(Ending.UNAVAILABLE)
        api.serve()
        assert api.prompt is None
        clock.tick(pause + 1)
        api.serve()
        api.begin()
        assert api.at_work == order
    api.end(Ending.UNAVAILABLE)
    fleet.settle()
    assert home.get(order).activity == "stalled"

    home.as_owner(go_on, id=order)
    fleet.settle()
    api.begin()
    api.end(Ending.LIMITED, HOUR)
    api.tell(WaitCancelled())
    api.report()
    clock.tick(2 * HOUR)
    fleet.settle()
    assert (home.get(order).activity, api.prompt) == ("stalled", None)


def test_autostart_goes_on_once_after_a_crash_and_never_after_a_quit_or_an_hour(make, clock):
    fleet, home, api = make(STARTS)
    for how, pause, restarts in (
        (Leaving.VANISHED, 0, True),
        (Leaving.QUIT, 0, False),
        (Leaving.CLOSED, 0, False),
        (Leaving.VANISHED, HOUR + 1, False),
    ):
        api.start()
        order = begun(fleet, home)
        clock.tick(pause)
        api.leave(how)
        fleet.settle()
        assert api.is_running == restarts
        if restarts:
            api.begin()
            assert api.at_work == order
            api.leave()
            fleet.settle()
        assert (home.get(order).activity, api.is_running) == ("stalled", False)


def test_a_follow_up_does_not_complete_a_stalled_order(make):
    fleet, home, api = make()
    order = begun(fleet, home)
    api.end(Ending.INTERRUPTED)
    question = home.order("wsl/api", "What happened?", re=order, manner=Manner.JOINS)
    for _ in range(2):
        fleet.settle()
        api.work()
    assert (home.get(question).status.detail, home.get(order).activity) == ("answered", "stalled")


def test_an_addition_shares_the_result_or_else_is_the_next_order(make, clock):
    fleet, home, api = make()
    early = begun(fleet, home, text="Warm up")
    order, old = (home.order("wsl/api", text, manner=None) for text in ("Fix it", "Later"))
    api.end()
    fleet.settle()
    api.begin()
    both = [home.order("wsl/api", text, manner=Manner.JOINS) for text in ("No coupons", "Be quick")]
    fleet.settle()
    api.step()
    late = home.order("wsl/api", "Too late", manner=Manner.JOINS)
    fleet.settle()
    assert [(home.get(each).status.detail, home.get(each).re) for each in both] == [
        ("joined", order)
    ] * 2
    api.end()
    for _ in range(2):
        api.work()
    fleet.carry()
    assert [len(results(home, each)) for each in (early, order, *both, old, late)] == [
        *(1, 1, 0, 0, 1, 1)
    ]
    assert [text.split("\n")[1] for text in api.heard] == [
        *("Warm up", "Fix it", "No coupons", "Be quick", "Later", "Too late")
    ]


def test_a_hand_over_needs_no_sender_and_tells_the_heir_what_was_done(make, wsl):
    fleet, home, api = make()
    mini = fleet.programs["macmini/api"]
    order = begun(fleet, home)
    home.order("wsl/api", "No coupons", manner=Manner.JOINS)
    fleet.settle()
    api.step("make build")
    api.end(Ending.LIMITED, HOUR)
    fleet.settle()

    assert "Did you mean api?" in wsl.fails("retry", order, "--with", "macmini/apj")
    mini.device.is_awake = False
    wsl.ok("retry", order, "--with", "macmini/api")
    fleet.settle()
    assert "macmini does not answer" in home.get(order).trouble
    assert (home.get(order).activity, api.waits_with[0]) == ("limited", order)

    mini.device.is_awake, home.is_awake = True, False
    wsl.ok("retry", order, "--with", "macmini/api")
    fleet.settle()
    mini.work()
    assert api.waits_with is None
    assert "Your user later added:\nNo coupons" in mini.heard[0]
    assert "no orders:\n> The last steps of 1, in " in mini.heard[0]
    assert "wsl:\n> run make build" in mini.heard[0]
    home.is_awake = True
    fleet.carry()
    assert [result.origin for result in results(home, order)] == ["macmini/api"]
    for device in fleet.devices.values():
        shown = device.machine.one("show", order, "--json")
        assert shown["detail"] == "answered"
        assert [run["address"] for run in shown["runs"]] == ["wsl/api", "macmini/api"]
        assert "run make build" in shown["runs"][0]["brief"]
    with pytest.raises(RelayError, match="no open"):
        home.as_owner(go_on, id=order, heir="wsl/twin")


@pytest.mark.parametrize(("heir", "queue_goes_to"), [("wsl/twin",) * 2, ("macmini/api", "wsl/api")])
def test_a_fallback_takes_a_long_limit_and_its_queue_only_in_one_folder(make, heir, queue_goes_to):
    fleet, home, api = make(f'fallback = ["macbook/spare", "{heir}"]', 'fallback = ["wsl/api"]')
    fleet.programs["macbook/spare"].leave(Leaving.QUIT)
    brief = begun(fleet, home)
    api.end(Ending.LIMITED, 9 * MINUTE)
    fleet.settle()
    assert str(home.get(brief).target) == "wsl/api"
    home.as_owner(go_on, id=brief)
    behind = home.order("wsl/api", "And then")
    fleet.settle()
    api.begin()
    api.end(Ending.LIMITED, HOUR)
    for _ in range(2):
        fleet.settle()
    assert [str(home.get(each).target) for each in (brief, behind)] == [heir, queue_goes_to]

    fleet.programs[heir].begin()
    fleet.programs[heir].end(Ending.LIMITED, HOUR)
    fleet.settle()
    assert (str(home.get(brief).target), home.get(brief).activity) == (heir, "limited")


@pytest.mark.parametrize(
    ("heir", "is_taken"),
    [("macmini/api", False), ("macmini/api", True), ("wsl/twin", False), ("macbook/spare", False)],
)
def test_an_edit_and_a_cancel_that_cross_a_hand_over_get_their_answers(make, heir, is_taken):
    fleet, home, api = make()
    edited, cancelled = home.order("wsl/api", "Old"), home.order("wsl/api", "Never mind")
    fleet.carry()
    for number, order in enumerate((edited, cancelled)):
        post_queue.remember(home.rt, LINE, [order], Place(), SentPost(1, 1, number))
        succession.hand_over(api.rt, order, heir, "asked")
    assert edits.edit(home.rt, edited, "New") is None
    cancellation.cancel(home.rt, cancelled)
    there = fleet.programs[heir].device
    if is_taken:
        home.is_awake = False
        fleet.carry()
        for order in (edited, cancelled):
            take(there.rt, order)
        home.is_awake = True
    fleet.carry(4)
    notes = home.rt.db.all("SELECT subject, content FROM posts WHERE kind = 'note'")
    told = {row["subject"]: post_queue.post_in(row["content"]).text for row in notes}
    assert len(notes) == 1 + is_taken
    assert ("too late" if is_taken else "The edit counts") in told[edited]
    assert ("too late" in told.get(cancelled, "")) == is_taken
    for device in (home, there):
        assert device.get(edited).text == ("Old" if is_taken else "New")
        assert device.get(cancelled).status.detail == ("taken" if is_taken else "cancelled")


def test_words_about_later_work_do_not_follow_an_older_orders_hand_over(make, clock):
    fleet, home, api = make()
    older = begun(fleet, home)
    api.end(Ending.FAILED)
    clock.tick(MINUTE)
    begun(fleet, home, text="Something else")
    api.end(Ending.LIMITED, HOUR)
    words = home.order("wsl/api", "No coupons", manner=Manner.JOINS)
    fleet.settle()
    home.as_owner(go_on, id=older, heir="macmini/api")
    for _ in range(2):
        fleet.settle()
    assert str(home.get(older).target) == "macmini/api"
    assert home.get(words).status.detail == "delivered"


@pytest.mark.parametrize("sender", ["macbook", "macmini"])
def test_an_order_that_expires_on_its_way_to_an_heir_ends_and_says_who_began_it(
    make, clock, sender
):
    fleet, _, api = make()
    home, wsl = fleet.devices[sender], fleet.devices["wsl"]
    order = begun(fleet, home)
    api.end(Ending.FAILED)
    fleet.settle()
    wsl.as_owner(go_on, id=order, heir="macmini/api")
    for _ in range(5):
        wsl.tick()
        api.serve()
    assert str(wsl.get(order).target) == "macmini/api"
    clock.tick(2 * DAY)
    for device in (wsl, home):
        expiry.settle(device.rt)
        fleet.carry()
    assert not home.get(order).is_unfinished
    assert "wsl/api had it before" in home.rt.db.value("SELECT group_concat(content) FROM posts")


@pytest.mark.parametrize("sender", ["macbook", "wsl", "macmini"])
@pytest.mark.parametrize("is_handed_over", [True, False])
def test_the_owner_retries_an_expired_order_under_its_id(make, clock, sender, is_handed_over):
    fleet, _, api = make()
    home, worker = fleet.devices[sender], fleet.programs["macmini/api"]
    if is_handed_over:
        order = begun(fleet, home)
        api.end(Ending.FAILED)
        fleet.settle()
        home.as_owner(go_on, id=order, heir="macmini/api")
    else:
        order = home.order("macmini/api")
    worker.is_running = False  # It asks for no prompt.
    for _ in range(2):
        fleet.settle()
    clock.tick(2 * DAY)
    for device in fleet.devices.values():
        expiry.settle(device.rt)
    assert home.get(order).status.detail == "expired"

    home.as_owner(retry, id=order)
    worker.is_running = True
    fleet.settle()
    worker.work()
    fleet.carry()
    assert ("had this order before you" in worker.heard[-1]) == is_handed_over
    assert [each.text for each in results(home, order)] == ["Done."]
    held = (device.get(order) for device in fleet.devices.values())
    assert {each.status.detail for each in held if each} == {"answered"}


def test_an_update_reaches_the_sender_after_the_news_of_a_hand_over(make):
    fleet, home, _ = make()
    order, wsl = begun(fleet, home), fleet.devices["wsl"]
    home.is_awake = False
    update_order(wsl.rt, wsl.get(order), "Half way")
    fail_and_hand_over(fleet, order, by=wsl)
    home.read(fleet.devices["macmini"])
    assert str(home.get(order).target) == "macmini/api"
    home.read(wsl)
    assert [each.text for each in select(home.rt, "WHERE re = ?", order)] == ["Half way"]


@pytest.mark.parametrize("begins", [True, False])
def test_a_deadline_waits_for_the_program_to_say_what_came_of_an_offer(make, clock, begins):
    fleet, home, api = make()
    order, wsl = home.order("wsl/api"), fleet.devices["wsl"]
    fleet.settle()
    clock.tick(2 * DAY)
    expiry.settle(wsl.rt)
    if begins:
        api.work()
    else:
        api.tell(Declined(api.prompt.offer))
        api.report()
    expiry.settle(wsl.rt)
    fleet.carry()
    expiry.settle(home.rt)
    for device in (home, wsl):
        assert device.get(order).status.detail == ("answered" if begins else "expired")
        assert not device.get(order).is_unfinished


def test_a_fallback_must_be_another_agent_of_a_known_device(wsl):
    for heir, error in (
        ("wls/api", "Did you mean wsl?"),
        ("🪟/api", "names the agent itself"),
        ("macmini", "an agent's address"),
    ):
        wsl.configure(f'[agents.api]\ndevice = "wsl"\nfallback = ["{heir}"]')
        assert "agents.api.fallback" in (said := wsl.fails("agents"))
        assert error in said


def test_only_the_sender_among_agents_may_hand_over(make, wsl):
    fleet, home, api = make()
    order = begun(fleet, home)
    api.leave()
    done = wsl.run("retry", order, "--with", "wsl/twin", variables={"RELAY_AGENT": "twin"})
    assert "acts only as itself" in done.stderr


def test_a_restored_device_asks_the_others_before_an_order_goes_on(make, wsl):
    fleet, home, api = make(STARTS)
    mini, order = fleet.programs["macmini/api"], begun(fleet, home)
    wsl.ok("backup", "saved")
    fail_and_hand_over(fleet, order, by=home)
    mini.begin()
    api.leave()
    api.device.restore("saved")
    for mini.device.is_awake, home.is_awake in ((False, True), (True, False), (True, True)):
        api.device.try_as_owner(go_on, id=order)
        for _ in range(2):
            fleet.settle()
        assert (api.is_running, mini.at_work) == (False, order)
    assert str(api.device.get(order).target) == "macmini/api"
    assert not store.live_runs(api.rt)


def test_the_files_of_an_order_and_of_its_additions_reach_the_heir(make, wsl):
    fleet, _, api = make()
    here, twin = fleet.devices["wsl"], fleet.programs["wsl/twin"]
    order = here.order("wsl/api", files=[("shot.png", b"first")])
    fleet.settle()
    api.begin()
    here.order("wsl/api", "See this", manner=Manner.JOINS, files=[("shot.png", b"second")])
    fleet.settle()
    api.step()
    api.end(Ending.FAILED)
    fleet.settle()
    twin.leave(Leaving.QUIT)
    wsl.configure('[agents.twin]\ndevice = "wsl"\ncommand = ["true"]')
    here.rt.refresh_settings()
    here.as_owner(go_on, id=order, heir="wsl/twin")
    for _ in range(2):
        fleet.settle()
    twin.begin()
    assert twin.at_work == order, here.get(order).history
    twin.end(Ending.FAILED)
    fleet.settle()
    here.as_owner(go_on, id=order, heir="macmini/api")
    fleet.settle()
    moved = here.get(order)
    assert [path.read_bytes() for path in paths_of(here.rt, moved)] == [b"first", b"second"]
    assert (moved.recipient, moved.additions) == ("macmini", ["See this\nfile: shot-2.png"])


def test_a_follow_up_that_is_handed_over_carries_what_it_replies_to(make):
    fleet, home, api = make()
    first, mini = begun(fleet, home), fleet.programs["macmini/api"]
    api.end()
    follow_up = home.order("wsl/api", "Yes, do", re=first, replied="Shall I drop the table?")
    fleet.settle()
    api.begin()
    api.end(Ending.FAILED)
    fleet.settle()
    home.as_owner(go_on, id=follow_up, heir="macmini/api")
    for _ in range(2):
        fleet.settle()
    assert "> Shall I drop the table?" in mini.prompt.text


def test_a_conversation_that_is_emptied_in_place_counts_as_gone(make):
    fleet, home, api = make()
    order = begun(fleet, home)
    api.step("make build")
    api.end(Ending.FAILED)
    api.tell(Joined(copy="the past"))
    home.order("wsl/api", "Why?", re=order, replied="It has stalled.")
    fleet.settle()
    api.work()
    home.as_owner(go_on, id=order)
    fleet.settle()
    assert "> It has stalled." in api.heard[-1]
    assert "> run make build" in api.prompt.text


@pytest.mark.parametrize("is_under_way", [False, True])
def test_an_order_stays_if_its_heirs_device_is_removed(make, wsl, is_under_way):
    fleet, home, api = make()
    order = begun(fleet, home)
    api.end(Ending.FAILED)
    fleet.settle()
    wsl.ok("retry", order, "--with", "macmini/api")
    for _ in range(3 * is_under_way):
        api.device.tick()
    wsl.ok("device", "remove", "macmini")
    api.rt.refresh_settings()
    for act in (api.device.tick, api.serve, api.report):
        act()
    stored = api.device.get(order)
    assert (str(stored.target), stored.activity, stored.next_worker) == ("wsl/api", "stalled", None)
    assert "was removed" in (stored.activity_note if is_under_way else stored.trouble)


def test_a_renamed_device_tells_of_its_agents_and_hears_of_what_it_handed_over(make, telegram):
    fleet, home, api = make()
    order, mini = begun(fleet, home), fleet.programs["macmini/api"]
    fail_and_hand_over(fleet, order, by=home)
    for device in fleet.devices.values():
        device.machine.set(TELEGRAM_BOT_TOKEN_DESK=telegram.bots["wsl"].token)
        device.machine.configure('[devices.desk]\nemoji = "🪟"\naliases = ["wsl"]')
        device.rt.refresh_settings()
        follow_settings(device.rt)
    roster.tell_peers(api.rt)
    mini.work()
    sql = "SELECT 1 FROM outbox WHERE peer = ? AND body LIKE ?"
    assert api.rt.db.value(sql, ("macbook", '%"twin"%'))
    assert mini.rt.db.value(sql, ("desk", '%"answered"%'))


def test_the_cause_of_a_stall_is_masked_before_it_is_cut(make):
    fleet, home, api = make()
    order, token = begun(fleet, home), "ghp_" + "a1B2" * 9
    api.tell(Ended(api.turn, Ending.FAILED, f"{'x' * 355} {token}"))
    api.report()
    assert token[:20] not in api.device.get(order).activity_note


class Storm:
    """Anything may happen next, on any device that is awake."""

    def __init__(self, fleet, clock, seed):
        self.fleet, self.clock, self.dice = fleet, clock, random.Random(seed)
        self.homes, self.stopped, self.backups, self.restored = {}, set(), {}, set()
        self.blows = 0

    def has_seen_a_hand_over(self):
        orders = (home.get(order) for order, home in self.homes.items())
        return any(order and order.earlier_runs for order in orders)

    def blow(self):
        self.blows += 1
        fleet, dice = self.fleet, self.dice
        device = dice.choice(fleet.awake())
        program = dice.choice([*device.programs.values()])
        known = [o for o in self.homes if (found := device.get(o)) and found.is_unfinished]
        order = dice.choice(known) if known else "0"
        match dice.choices([*WEIGHTS], [*WEIGHTS.values()])[0]:
            case "order":
                self.homes[device.order(dice.choice(AGENTS))] = device
            case "publish":
                device.publish()
            case "read":
                for other in dice.sample([*fleet.devices.values()], 2):
                    device.read(other)
            case "tick":
                device.tick()
            case "go on":
                device.try_as_owner(go_on, id=order)
            case "hand over":
                device.try_as_owner(go_on, id=order, heir=dice.choice(AGENTS))
            case "stop":
                device.try_as_owner(stop, id=order)
                self.stopped.add(order)
            case "wait":
                self.clock.tick(dice.choice([MINUTE, 20 * MINUTE]))
            case "sleep":
                for each in fleet.devices.values():
                    each.is_awake = each is device or dice.random() < 0.7
            case "back up":
                self.backups[device] = f"backup-{len(self.homes)}-{dice.random()}"
                device.machine.ok("backup", self.backups[device])
            case "restore" if device in self.backups:
                self.restored |= {*self.homes}
                device.restore(self.backups.pop(device))
            case "kill" if program.is_running:
                program.leave()
            case "go" if program.is_running:
                for act in (program.reset, program.serve, program.begin):
                    act()
            case "end":
                program.end(dice.choice([*Ending, Ending.LIMITED]), dice.choice([MINUTE, HOUR]))

    def check(self):
        at_work = Counter(each.at_work for each in self.fleet.programs.values() if each.at_work)
        assert max(at_work.values(), default=0) <= 1
        for order in at_work.keys() - self.restored:
            assert self.homes[order].get(order).status.detail not in ("cancelled", "answered")
        live = Counter(
            run.order
            for device in self.fleet.devices.values()
            for run in store.live_runs(device.rt)
            if run.order not in self.restored
        )
        assert max(live.values(), default=0) <= 1

    def calm(self):
        """The owner taps Go on until all is done."""
        fleet = self.fleet
        for device in fleet.devices.values():
            device.is_awake = True
        for _ in range(30):
            self.clock.tick(10 * MINUTE)
            fleet.settle()
            for program in fleet.programs.values():
                program.start()
                program.work()
                self.check()
            sound = {o: home for o, home in self.homes.items() if o not in self.restored}
            if not any(home.get(order).is_unfinished for order, home in sound.items()):
                return
            for order, home in self.homes.items():
                home.try_as_owner(go_on, id=order)
        raise AssertionError("some orders never ended")


WEIGHTS = {"go": 14, "publish": 10, "read": 10, "tick": 10, "end": 7, "hand over": 5, "go on": 3}
WEIGHTS |= {"order": 1.5, "wait": 1.5, "sleep": 1, "kill": 1, "stop": 0.4}
WEIGHTS |= {"back up": 0.2, "restore": 0.3}


@pytest.mark.parametrize("seed", range(3))
def test_whatever_happens_one_agent_works_on_an_order_and_its_sender_gets_one_result(
    make, clock, seed
):
    fleet, _, _ = make(f'{STARTS}fallback = ["macmini/api"]', f'{STARTS}fallback = ["wsl/api"]')
    storm = Storm(fleet, clock, seed)
    while storm.blows < 500 or not storm.has_seen_a_hand_over():
        storm.blow()
        storm.check()
    storm.calm()
    fleet.carry()
    for order, home in storm.homes.items():
        assert len(results(home, order)) <= 1
        if order not in storm.restored:
            assert fleet.finished[order] <= 1
            assert len(results(home, order)) == 1 or order in storm.stopped
