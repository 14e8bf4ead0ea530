from relay.features.page import overview
from relay.sandbox.machine import eventually
from tests.faces.web.serving import TOKEN, ask


def cards(machine):
    return {card["title"]: card for card in ask(machine, "/page/overview").json["parts"]}


def serve(machine):
    machine.set(RELAY_HTTP__TOKEN=TOKEN)
    machine.start()
    eventually(lambda: machine.run("web", "--no-open").returncode == 0)


def test_a_part_that_fails_says_why_and_the_others_stand(server, macbook):
    (macbook.paths.state / "memorybox/.relay/lock").mkdir(parents=True)
    shown = cards(macbook)
    assert "memorybox" in shown.pop("Board")["problem"]
    assert [card["problem"] for card in shown.values()] == [""] * 4


def test_what_needs_a_person_comes_first(macbook):
    macbook.configure('[[jobs]]\nname = "broken"\ncron = "0 0 1 1 *"\ncommand = ["false"]')
    macbook.fails("jobs", "run", "broken")
    macbook.ok("board", "post", "--title", "sound", stdin="Do it.")
    (macbook.paths.state / "memorybox/open/torn.md").write_text("no front matter")
    shown = {card.title: card.rows for card in overview.Overview(macbook.rt).cards()}
    assert [(row.label, row.tone) for row in shown["Jobs"]] == [("broken", "bad"), ("gc", "idle")]
    assert [row.label for row in shown["Board"]] == ["open/torn.md", "sound"]


def test_a_board_at_home_is_asked_once_and_never_waited_for(macbook, macmini):
    macmini.ok("board", "post", "--title", "far away", stdin="Do it.")
    macbook.configure('[board]\nhome = "macmini"')
    serve(macbook)
    assert cards(macbook)["Board"]["pending"]

    macmini.start()
    [row] = eventually(lambda: cards(macbook)["Board"]["rows"])
    assert row["label"] == "far away"
    assert cards(macbook)["Devices"]["rows"][2]["tone"] == "good"
    assert macmini.rt.db.value("SELECT count(*) FROM calls") == 1
