"""What waits in the chat, what is edited, and what is old."""

from base64 import b64decode
from contextlib import closing

from relay.faces.chat import backlog, listening
from relay.features.messages import store
from relay.features.messages.holding import holds
from relay.features.messages.orders import expiry
from relay.protocol.times import DAY, HOUR
from relay.runtime import Runtime
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import OWNER, Fault, picture
from relay.sync import outbox, peers
from relay.sync.exchange import Exchange
from tests.clock import frozen
from tests.faces.chat.talking import answers_to, ask, chat_health, listen
from tests.features.questions.asking import acquaint, card, ending, tap

HOOK = '[[hooks]]\ncommand = ["sh", "-c", "cat >> ran; echo >> ran"]\ninput = "text"\n'


def ran(machine):
    path = machine.home / "ran"
    return [*filter(None, path.read_text().splitlines())] if path.exists() else []


def has_run_before(machine):
    peers.date_first_run(machine.rt, machine.rt.now() - 2 * DAY)


def waiting(machine):
    """Return the texts that a reader could have, in order."""
    sql = "SELECT text FROM untaken u JOIN messages ON id = message_id ORDER BY u.position"
    return [row["text"] for row in machine.rt.db.all(sql)]


def give(telegram, machine, text, **options):
    """Give an order, and wait until it has been let go."""
    known = len(store.search(machine.rt, store.Search(), 100))
    number = telegram.say(machine.name, text, **options)
    eventually(lambda: len(store.search(machine.rt, store.Search(), 100)) > known)
    eventually(lambda: not holds.oldest_first(machine.rt))
    return number


def edit(telegram, name, number, text):
    """Edit a message, and return the bot's answer to that."""
    earlier = len(answers_to(telegram, name, number))
    telegram.edit(name, number, text)
    return eventually(lambda: answers_to(telegram, name, number)[earlier:])[0].text


def test_nothing_begins_before_every_batch_is_read_even_across_a_crash(wsl, telegram):
    wsl.configure(HOOK)
    has_run_before(wsl)
    texts = ["deploy 1", "deploy prod", "macbook/api: deploy 3", "/send wsl wsl 명령 deploy 4"]
    first, second, remote, sent = (telegram.say("wsl", text) for text in texts)
    telegram.say("wsl", "deploy 5")
    for _ in range(200):
        telegram.say("wsl", "noise", user=OWNER + 1)
    for number in (first, remote, sent):
        telegram.say("wsl", "/cancel", reply_to=number)
    telegram.edit("wsl", second, "deploy staging")

    telegram.round_trip = 0.3
    wsl.launch()
    eventually(lambda: wsl.rt.db.value("SELECT count(*) FROM updates"))
    wsl.kill()
    assert telegram.bots["wsl"].updates.count() > 0
    telegram.round_trip = 0
    listen(wsl)

    eventually(lambda: "deploy 5" in ran(wsl))
    assert ran(wsl) == ["deploy staging", "deploy 5"]
    cancelled = wsl.rows("history", "--json", "--state", "FAILED")
    assert sorted(row["text"] for row in cancelled) == ["deploy 1", "deploy 3", "deploy 4"]
    assert not any(store.get(wsl.rt, row["id"]).departed for row in cancelled)


def test_an_order_that_was_made_before_an_outage_waits_for_what_followed(wsl, telegram):
    wsl.configure(HOOK)
    listen(wsl)
    telegram.fail(Fault.stall(), method="download")
    order = telegram.say("wsl", "deploy 1", file=("plan", b"x"))
    eventually(lambda: telegram.count("download"))
    with telegram.offline():
        eventually(lambda: chat_health(wsl).problem)
        telegram.heal()
        telegram.fail(Fault.bad_gateway(), method="getUpdates")
    eventually(lambda: wsl.rows("history", "--json"))
    assert "rest of the chat" in wsl.ok("show", wsl.one("history", "--json")["id"])
    telegram.say("wsl", "/cancel", reply_to=order)
    telegram.say("wsl", "deploy 2")
    telegram.say("wsl", "/pause")
    resume = telegram.say("wsl", "/resume")
    telegram.say("wsl", "/pause")
    telegram.heal()

    eventually(lambda: waiting(wsl) == ["deploy 2"])
    assert "Not resumed" in eventually(lambda: answers_to(telegram, "wsl", resume))[0].text
    assert ran(wsl) == []
    ask(telegram, "wsl", "/resume")
    assert eventually(lambda: ran(wsl)) == ["deploy 2"]


def test_an_order_that_was_let_go_before_a_restart_waits_for_what_followed(wsl, telegram):
    listen(wsl)
    first, second = give(telegram, wsl, "deploy 1"), give(telegram, wsl, "deploy prod")
    wsl.stop()
    wsl.configure(HOOK)
    telegram.say("wsl", "/cancel", reply_to=first)
    telegram.edit("wsl", second, "deploy staging")
    listen(wsl)
    assert eventually(lambda: ran(wsl)) == ["deploy staging"]


def test_out_of_telegrams_reach_the_wait_ends_and_a_sleep_renews_it(wsl):
    rt = Runtime(wsl.rt.features, wsl.env, in_daemon=True)

    def seconds_held(clock):
        for seconds in range(60):
            if not backlog.holds_back(rt, "key"):
                return seconds
            clock.tick(1)
        return None

    with closing(rt), frozen("2026-07-01") as clock:
        assert (seconds_held(clock), seconds_held(clock)) == (20, 0)
        clock.tick(HOUR)
        assert seconds_held(clock) == 20
        clock.tick(HOUR)
        listening.note_drained(rt, "", drained=True)
        assert seconds_held(clock) == 0


def test_an_edit_counts_until_the_order_is_taken(wsl, telegram):
    listen(wsl)
    first = give(telegram, wsl, "drop prod")
    with telegram.together():
        second = telegram.say("wsl", "look", photo=picture(9, 9), album="a")
        telegram.say("wsl", photo=picture(8, 8), album="a")
    eventually(lambda: len(waiting(wsl)) == 2)
    assert edit(telegram, "wsl", first, "drop staging") == "The edit counts."
    assert edit(telegram, "wsl", second, "look closely") == "The edit counts."
    assert waiting(wsl) == ["drop staging", "look closely"]

    assert wsl.take()["text"] == "drop staging"
    assert "too late" in edit(telegram, "wsl", first, "drop nothing")
    assert "too late" in edit(telegram, "wsl", first, "wsl/api: drop nothing")
    telegram.edit("wsl", first, "wsl/api: drop nothing")  # As a reaction may be reported.

    telegram.edit("wsl", second, "wsl/api: look again")
    eventually(lambda: waiting(wsl) == ["look again"])
    moved = wsl.one("recv", "--json", "--as", "api")
    assert len(moved["files"]) == 2
    assert "Asked wsl/api to stop" in ask(telegram, "wsl", "/stop", reply_to=second)
    assert len(answers_to(telegram, "wsl", first)) == 4  # The first says that nobody reads.

    assert "ERROR" in ask(telegram, "wsl", "/to wls build")
    telegram.edit("wsl", telegram.messages("wsl")[-2].id, "/to wsl build")
    eventually(lambda: waiting(wsl) == ["build"])


def test_an_edit_follows_the_order_to_another_device(macbook, wsl, telegram):
    telegram.bots["macbook"].bot_to_bot = telegram.bots["wsl"].bot_to_bot = True
    wsl.configure(HOOK)
    acquaint(macbook, wsl)
    eventually(lambda: peers.load(macbook.rt.db, "wsl").presence.listens)

    def has_pushed(text):
        sealed = telegram.messages("wsl", telegram.bots["macbook"].id)[-1:]
        parcels = [Exchange(wsl.rt, {}).open(b64decode(m.text[len("relay:") :])) for m in sealed]
        return text in str(parcels)

    # wsl is away, and then finds the order in one push and its edit in a later one.
    wsl.kill()
    telegram.fail(Fault.bad_gateway(), method="getChat")
    order = telegram.say("macbook", "/to wsl drop prod")
    eventually(lambda: has_pushed("drop prod"))
    telegram.edit("macbook", order, "/to wsl drop staging")
    eventually(lambda: has_pushed("drop staging"))
    wsl.start()
    assert eventually(lambda: answers_to(telegram, "macbook", order))[0].text == "The edit counts."
    assert eventually(lambda: ran(wsl)) == ["drop staging"]
    telegram.heal()

    # macbook has not heard that the next one was taken, so only wsl can tell.
    order = give(telegram, macbook, "wsl/api: restart prod")
    eventually(lambda: "restart prod" in waiting(wsl))
    wsl.stop()
    taken = wsl.one("recv", "--json", "--as", "api")
    telegram.edit("macbook", order, "wsl/api: restart staging")
    eventually(lambda: store.get(macbook.rt, taken["id"]).text == "restart staging")
    wsl.start()
    assert eventually(lambda: telegram.find("macbook", "too late")).reply_to == order
    assert store.get(macbook.rt, taken["id"]).text == "restart prod"


def test_an_old_order_asks_first_and_keeps_its_date(wsl, telegram):
    telegram.say("wsl", "before the first start", age=60)
    listen(wsl)
    question = card(telegram, "wsl", "before the first start")
    assert "before relay first ran" in question.text
    tap(telegram, "wsl", question, "Drop")

    has_run_before(wsl)
    old = telegram.say("wsl", "restart prod", age=23 * HOUR)
    telegram.say("wsl", "/to macbook restart there", age=2 * HOUR)
    telegram.say("wsl", "[wsl->macbook] [명령] restart that", age=2 * HOUR)
    telegram.say("wsl", "still fresh", age=HOUR - 100)
    texts = ("restart prod", "restart there", "restart that")
    first, remote, _ = (card(telegram, "wsl", text) for text in texts)
    assert "23h ago" in first.text
    assert (waiting(wsl), outbox.backlog(wsl.rt.db).get("macbook")) == (["still fresh"], None)

    telegram.edit("wsl", old, "restart staging")
    ending(telegram, "wsl", first, "Moved")
    assert "too late" in tap(telegram, "wsl", first, "Run")
    tap(telegram, "wsl", card(telegram, "wsl", "restart staging"), "Run")
    tap(telegram, "wsl", remote, "Run")
    eventually(lambda: waiting(wsl) == ["still fresh", "restart staging"])
    eventually(lambda: outbox.backlog(wsl.rt.db).get("macbook") == 1)
    (order,) = store.search(wsl.rt, store.Search(text="restart staging"), 2)
    assert order.created_at == telegram.message("wsl", old).date


def test_marks_and_rich_text_reach_the_reader_and_an_expiry_reaches_the_chat(wsl, telegram):
    def span(kind, offset, length):
        return {"type": kind, "offset": offset, "length": length}

    listen(wsl)
    spans = [span("code", 0, 7), span("italic", 13, 4)]
    first = telegram.say("wsl", "wsl/api: fix init.py", entities=spans)
    assert wsl.one("recv", "--json", "--as", "api", "--wait", 60)["text"] == "fix __init__.py"

    with telegram.together():
        number = telegram.say("wsl", blocks=[{"type": "paragraph", "text": "sum this up"}])
        telegram.say("wsl", blocks=[{"type": "paragraph", "text": "news"}], forwarded=True)
    eventually(lambda: waiting(wsl) == ["sum this up"])
    assert store.search(wsl.rt, store.Search(), 1)[0].quoted == "news"

    expiry.expire_overdue(wsl.rt, wsl.rt.now() + 2 * DAY)
    eventually(lambda: sum("expired" in line for line in telegram.lines("wsl")) == 2)
    told = {post.reply_to for post in telegram.messages("wsl") if "expired" in post.words}
    assert told == {first, number}
