import apsw
import pytest

from relay.features.notifications import store
from relay.features.notifications.model import LARGEST_BODY
from relay.features.notifications.publication import raise_alert
from relay.features.notifications.store import last_position
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import GROUP, OWNER
from tests.clock import frozen

PRIVATE = "telegram:private"


def notify(machine, *arguments, **options):
    return machine.one("notify", *arguments, "--json", **options)


def create(machine, *arguments, title="t", **options):
    return notify(machine, "create", "--title", title, *arguments, **options)


def subscribe(machine, topic, *channels):
    for channel in channels:
        notify(machine, "subscribe", topic, "--channel", channel)


def recent(machine, *arguments):
    return [row["id"] for row in machine.rows("notify", "recent", "--json", *arguments)]


def test_a_topic_reaches_its_subscribers_and_the_owner_each_once(macbook, telegram):
    thread = f"telegram:{GROUP}:7"
    subscribe(macbook, "ops", "web:desk", PRIVATE, f"telegram:{OWNER}", thread)
    made = create(macbook, "--topic", "ops")
    assert sorted(made["pushed"]) == [thread, PRIVATE, "web:desk"]
    assert telegram.lines("macbook") == ["[NOTIFICATION] t · ops"]
    assert [message.thread for message in telegram.messages("macbook", GROUP)] == [7]
    assert recent(macbook, "--channel", "web:desk") == [made["id"]]
    assert create(macbook)["pushed"] == [PRIVATE]


def test_a_forum_s_first_topic_is_general_and_a_short_id_gets_a_hint(macbook, telegram):
    assert create(macbook, "--push-channel", f"telegram:{GROUP}:1")["pushed"]
    assert [message.thread for message in telegram.messages("macbook", GROUP)] == [None]
    assert "-1001009876543" in create(macbook, "--push-channel", "telegram:-1009876543")["warning"]


def test_a_body_comes_from_a_file_and_is_shown_whole(macbook):
    body = "보고\n" + "x" * 3000
    (macbook.home / "report").write_bytes(body.replace("\n", "\r\n").encode("utf-16"))
    made = notify(macbook, "create", "제목", "--file", "report", "--metadata", '{"a": 1}')
    assert notify(macbook, "show", made["id"])["body"] == body
    assert macbook.ok("notify", "show", made["id"]).endswith(f'{body}\n\n{{"a": 1}}')
    assert "no notification has that id" in macbook.fails("notify", "show", "0")
    assert "No such file" in macbook.fails("notify", "create", "t", "--file", "absent")
    assert "give one title" in macbook.fails("notify", "create", "a", "--title", "b", code=2)


def test_trim_cuts_and_mends_what_would_be_refused(macbook):
    words, data = ("notify", "create", "가" * 200, "--body", "-"), b"25\xb0C" + b"x" * (3 << 20)
    macbook.fails(*words, stdin=data)
    assert "fit: title, body." in macbook.run(*words, "--trim", stdin=data).stderr
    logged = notify(macbook, "recent")
    assert (len(logged["title"]), len(logged["body"])) == (120, LARGEST_BODY)
    assert logged["body"].startswith("25?Cx")
    assert macbook.run("notify", "create", "fits", "--trim").stderr == ""


def test_push_channels_replace_all_routing_and_unusable_ones_are_skipped(macbook, telegram):
    subscribe(macbook, "ops", "web:desk")
    macbook.set(TELEGRAM_BOT_TOKEN_WSL="")
    skipped = ("fax:1", "telegram:abc", "device:toaster", "device:wsl")
    options = [word for key in ("web:tv", *skipped) for word in ("--push-channel", key)]
    made = create(macbook, "--topic", "ops", *options)
    assert (made["pushed"], made["failed"], made["queued"]) == (["web:tv"], [], [])
    assert all(key in made["warning"] for key in skipped)
    assert create(macbook, "--no-push")["pushed"] == []
    assert telegram.lines("macbook") == recent(macbook, "--channel", "web:desk") == []


def test_a_producer_never_creates_a_topic(macbook):
    subscribe(macbook, "credit-card", "web:desk")
    made = create(macbook, "--topic", "Credit Card")
    assert made["pushed"] == [PRIVATE]
    assert "Did you mean 'credit-card'?" in made["warning"]
    assert notify(macbook, "recent")["topic"] == "Credit Card"
    assert notify(macbook, "topics")["name"] == "credit-card"


def test_a_push_has_a_prefix_a_mark_and_800_characters(macbook, telegram):
    body = "🚀" * 800 + "more"
    create(macbook, "--body", "-", "--source", "cron:a", "--severity", "critical", stdin=body)
    assert telegram.lines("macbook") == [f"[CRON] 🚨 t\n\n{'🚀' * 800}…"]
    stored = notify(macbook, "recent")
    assert (stored["title"], stored["body"]) == ("t", body)


@pytest.mark.parametrize(
    ("utc", "severity", "silent"),
    [
        ("14:00", "alert", True),
        ("21:59", "info", True),
        ("22:00", "info", False),
        ("15:00", "critical", False),
    ],
)
def test_only_critical_sounds_in_quiet_hours(macbook, telegram, utc, severity, silent):
    macbook.configure('quiet_hours = "23:00-7"')
    with frozen(f"2026-03-01 {utc}", tick=True):
        create(macbook, "--severity", severity)
    assert telegram.messages("macbook")[0].silent is silent


def test_bad_input_is_named_and_nothing_is_logged(macbook):
    assert "title" in macbook.fails("notify", "create", "--title", "")
    assert "metadata" in macbook.fails("notify", "create", "--title", "t", "--metadata", "{a}")
    body = ("notify", "create", "--title", "t", "--body", "-")
    assert "iconv" in macbook.fails(*body, stdin="완료".encode("cp949"))
    assert "256 KiB" in macbook.fails(*body, stdin="가" * 90_000)
    assert recent(macbook) == []
    macbook.configure('quiet_hours = "late"')
    assert "23:00-07:00" in macbook.fails("notify", "recent")


@pytest.mark.parametrize("sql", ["DELETE FROM notifications", "UPDATE notifications SET body = ''"])
def test_the_log_cannot_be_changed(macbook, sql):
    create(macbook)
    with pytest.raises(apsw.ConstraintError):
        macbook.rt.db.execute(sql)


def test_an_alert_takes_any_text_hides_secrets_and_is_raised_once(macbook, telegram):
    token = telegram.bots["wsl"].token
    for _ in range(2):
        raise_alert(macbook.rt, "a\nb" * 99, f"{token}\udc80" + "가" * 10**5, source="x", once="k")
    alert = notify(macbook, "recent")
    assert (alert["severity"], len(alert["title"])) == ("alert", 120)
    [line] = telegram.lines("macbook")
    assert line.startswith("[NOTIFICATION] ⚠️ a b")
    assert token not in line + alert["body"]


def test_an_alert_is_logged_with_no_device_set(macbook):
    macbook.set(RELAY_DEVICE="")
    raise_alert(macbook.rt, "drift", source="relay")
    assert notify(macbook, "recent")["title"] == "drift"


def test_a_device_channel_logs_there_with_no_second_push(macbook, wsl, telegram):
    subscribe(macbook, "ops", "device:wsl", "device:WSL")
    subscribe(wsl, "ops", "device:macbook")
    made = create(macbook, "--topic", "ops", "--metadata", '{"n": 1}')
    assert made["pushed"] == [PRIVATE, "device:wsl"]
    macbook.start()
    wsl.start()
    eventually(lambda: recent(wsl))
    assert notify(wsl, "recent") == notify(macbook, "recent")
    assert (len(telegram.lines("macbook")), telegram.lines("wsl")) == (1, [])


def test_a_sleeping_home_gets_the_notification_later_and_fans_it_out(macbook, macmini, telegram):
    subscribe(macmini, "ops", "web:desk", f"telegram:{GROUP}", "device:macbook")
    macbook.configure('[notify]\nhome = "macmini"')
    made = create(macbook, "--topic", "ops")
    assert made["pushed"] == [PRIVATE]
    assert made["warning"].startswith("It goes to macmini once the daemon runs")
    assert telegram.lines("macbook") == ["[NOTIFICATION] t · ops"]

    macbook.start()
    macmini.start()
    assert eventually(lambda: telegram.lines("macmini", GROUP)) == ["[NOTIFICATION] t · ops"]
    assert recent(macbook, "--channel", "web:desk") == [made["id"]]
    assert notify(macbook, "mail", stdin="From: a@x\nSubject: ops\n\n")["matched"] == ["ops"]
    assert telegram.lines("macmini") == []


def test_the_home_keeps_the_topics_and_passes_a_notification_on_once(
    macbook, wsl, macmini, telegram
):
    machines = (macbook, wsl, macmini)
    for machine in machines:
        machine.configure('[notify]\nhome = "macmini"')
        machine.start()
    subscribe(macbook, "ops", "device:wsl")
    assert notify(macmini, "topics")["name"] == "ops"
    assert store.topics(macbook.rt.db) == []

    body = "가" * (LARGEST_BODY // 3)
    made = create(macbook, "--topic", "ops", "--body", "-", stdin=body)
    assert "warning" not in made
    eventually(lambda: last_position(wsl.rt.db))
    for machine in machines:
        [kept] = store.newest(machine.rt.db, store.Filter(), 10)
        assert (kept.id, kept.device, kept.body) == (made["id"], "macbook", body)
    assert [len(telegram.lines(machine.name)) for machine in machines] == [1, 0, 0]
