from tests.clock import frozen


def notify(machine, *arguments):
    return machine.rows("notify", *arguments, "--json")


def test_a_topic_lives_from_its_first_subscriber_to_its_last(macbook):
    for channel, text, created in (("web:a", "first", True), ("web:b", "second", False)):
        done = notify(macbook, "subscribe", "시세", "--channel", channel, "--description", text)
        assert done == [{"ok": True, "createdTopic": created}]
    notify(macbook, "subscribe", "시세", "--channel", "web:b")
    assert notify(macbook, "topics") == [
        {"name": "시세", "description": "first", "subscriber_count": 2}
    ]
    notify(macbook, "create", "--title", "t", "--topic", "시세")
    for channel, deleted in (("web:a", False), ("web:b", True)):
        done = notify(macbook, "unsubscribe", "시세", "--channel", channel)
        assert done == [{"ok": True, "deleted_orphan_topic": deleted}]
    assert notify(macbook, "topics") == []
    assert len(notify(macbook, "recent", "--topic", "시세")) == 1
    assert (
        "was not subscribed"
        in notify(macbook, "unsubscribe", "x", "--channel", "web:a")[0]["warning"]
    )


def test_a_near_duplicate_is_made_with_a_warning(macbook):
    notify(macbook, "subscribe", "credit-card", "--channel", "web:a")
    [done] = notify(macbook, "subscribe", "Credit_Card", "--channel", "web:a")
    assert done["createdTopic"]
    assert "'credit-card'" in done["warning"]
    assert "warning" not in notify(macbook, "subscribe", "credit-cards", "--channel", "web:a")[0]


def test_a_channel_is_required_and_an_unusable_one_is_pointed_out(macbook):
    assert "--channel" in macbook.fails("notify", "subscribe", "t", code=2)
    assert "web:NAME" in macbook.fails("notify", "subscribe", "t", "--channel", "desk")
    [done] = notify(macbook, "subscribe", "t", "--channel", "device:wls")
    assert "Did you mean wsl?" in done["warning"]
    assert notify(macbook, "unsubscribe", "t", "--channel", "device:wls")[0]["deleted_orphan_topic"]


def test_lists_are_filtered(macbook):
    notify(macbook, "subscribe", "CCXT", "--channel", "web:a", "--description", "100% Prices")
    notify(macbook, "subscribe", "ops", "--channel", "web:a")
    notify(macbook, "subscribe", "ops", "--channel", "device:wsl")
    for text in ("cx", "PRICE", "%"):
        assert [row["name"] for row in notify(macbook, "topics", "--filter", text)] == ["CCXT"]
    assert len(notify(macbook, "subscriptions", "--topic", "ops")) == 2
    assert notify(macbook, "subscriptions", "--channel", "device:WSL")[0]["topic"] == "ops"
    assert "device:wsl" in macbook.ok("notify", "subscriptions")


def test_a_topic_counts_its_last_thirty_days(macbook):
    notify(macbook, "subscribe", "ops", "--channel", "web:a", "--description", "d")
    with frozen("2026-01-01") as clock:
        for days in (2, 29):
            notify(macbook, "create", "--title", "t", "--topic", "ops", "--no-push")
            clock.tick(days * 86400)
        assert notify(macbook, "topic", "ops") == [
            {"name": "ops", "description": "d", "subscribers": ["web:a"], "count_30d": 1}
        ]
    assert "Did you mean ops?" in macbook.fails("notify", "topic", "OPS")
