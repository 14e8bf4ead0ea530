"""These share one server, which takes seconds to start, on a machine with no daemon."""

import json

import pytest
from jsonschema import Draft202012Validator

from relay.faces.mcp.pages import LONGEST, as_text
from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Simulator
from tests.faces.mcp.agents import agent_on, letter
from tests.features.inbox.samples import REVIEW
from tests.machines import QuickMachine


@pytest.fixture(scope="module")
def telegram():
    with Simulator(flood_limits=False) as simulator:
        yield simulator


@pytest.fixture(scope="module")
def wsl(telegram, tmp_path_factory):
    machine = QuickMachine("wsl", tmp_path_factory.mktemp("wsl"), telegram)
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def agent(wsl):
    wsl.configure("broken =")  # The server has to start all the same.
    with agent_on(wsl) as agent:
        yield agent


@pytest.fixture(autouse=True)
def _afresh(agent, wsl):
    wsl.configure("")
    wsl.ok("recv", "--all")


def test_every_tool_has_a_description_and_an_exact_schema(agent):
    tools = {tool.name: tool for tool in agent.portal.call(agent.client.list_tools).tools}
    for tool in tools.values():
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.input_schema["additionalProperties"] is False
        assert len(tool.description) > 30
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading >= {"status", "history", "notification_recent", "topic_list", "topic_get"}
    assert reading >= {"channel_subscriptions_list", "inbox_list", "board_overview", "read_more"}
    assert tools.keys() - reading >= {"send", "receive", "reply", "wait", "notification_create"}
    assert tools.keys() - reading >= {"channel_subscribe", "channel_unsubscribe", "board_sweep"}
    assert tools["send"].input_schema["required"] == ["text", "to", "type"]
    hints = {name: tool.annotations.destructive_hint for name, tool in tools.items()}
    assert [hints[name] for name in ("reply", "status", "stop", "board_sweep")] == [0, 0, 1, 1]
    assert "inbox_new_topic" not in tools
    assert [name for name, tool in tools.items() if "$ref" in json.dumps(tool.input_schema)] == []


def test_an_order_can_be_sent_withdrawn_retried_and_answered(agent):
    order = agent.call("send", **letter("빌드", kind="명령"))["message"]["id"]
    assert "do not send it again" in agent.fails("wait", id=order, wait=0)
    assert agent.call("status")["open_count"] == 1
    assert agent.call("cancel", id=order)["message"]["detail"] == "cancelled"
    agent.call("retry", id=order)
    assert agent.call("receive")["messages"][0]["id"] == order
    agent.call("reply", id=order, text="실패", failed=True)
    assert agent.call("wait", id=order)["result"]["text"] == "실패"
    assert agent.call("show", id=order)["state"] == "FAILED"
    assert agent.call("history", search="빌드")["messages"][0]["id"] == order


def test_the_notification_tools_share_the_log_with_the_command_line(agent, wsl):
    subscription = {"topic": "배포", "channel_key": "web:ops"}
    assert agent.call("channel_subscribe", **subscription)["createdTopic"] is True
    agent.call("notification_create", title="끝남", topic="배포", metadata={"n": [1, None]})
    assert agent.call("notification_recent")["notifications"][0]["metadata"] == {"n": [1, None]}
    assert agent.call("topic_list")["topics"][0]["name"] == "배포"
    assert agent.call("topic_get", name="배포")["count_30d"] == 1
    assert len(agent.call("channel_subscriptions_list")["subscriptions"]) == 1
    assert agent.call("channel_unsubscribe", **subscription)["deleted_orphan_topic"]
    assert "끝남" in wsl.ok("notify", "recent")
    agent.call("mail_ingest", **{"from": "shop@example.com", "uid": 7, "subject": "영수증"})


def test_an_envelope_goes_through_the_inbox_tools(agent):
    assert "improvement_review" in as_text(agent.call("inbox_topics"))
    envelope = {"from": "main", "to": "cody", "topic": "improvement_review"}
    assert "change_type" in agent.fails("inbox_send", **envelope, payload={})
    ours = {
        "agent": "cody",
        "id": agent.call("inbox_send", **envelope, payload=REVIEW)["message_id"],
    }
    assert agent.call("inbox_list", agent="cody")["inboxes"][0]["incoming"] == 1
    assert agent.call("inbox_process", agent="cody", dry_run=True)["ok"]
    assert agent.call("inbox_show", **ours)["envelope"]["payload"] == REVIEW
    assert agent.call("inbox_done", **ours, report="좋음")["folder"] == "processed"
    assert "failed" in agent.fails("inbox_retry", **ours)


def test_an_item_goes_through_the_board_tools(agent):
    run = agent.call("board_run_create", objective="목표")["fields"]["id"]
    item = agent.call("board_post", title="일", ask="하기", run=run)["fields"]["id"]
    assert item in agent.call("board_brief", id=item, by="w1")["text"]
    agent.call("board_claim", id=item, by="w0")
    agent.call("board_release", id=item)
    assert agent.call("board_claim_next", by="w1")["fields"]["id"] == item
    assert "w1" in agent.fails("board_claim", id=item, by="w2")
    agent.call("board_checkpoint", by="w1", text="절반")
    assert agent.call("board_worker", name="w1")["holds"] == [item]
    agent.call("board_note", run=run, by="w1", type="knowledge", text="배운 것")
    agent.call("board_done", id=item, by="w1", outcome="succeeded", report="됨")
    assert agent.call("board_show", id=item)["state"] == "done"
    assert "배운 것" in as_text(agent.call("board_log", run=run))
    assert agent.call("board_refresh")["counts"] == agent.call("board_overview")["counts"]
    assert "배운 것" in as_text(agent.call("board_sweep"))


@pytest.mark.parametrize(
    ("tool", "arguments", "words"),
    [
        ("sned", {}, "Did you mean send?"),
        ("send", {"to": "wsl"}, "field required"),
        ("send", letter("x", silnet=True), "Did you mean silent?"),
        ("send", letter("x", on="macbook"), "no argument 'on'"),
        ("send", letter(5), "text: input should be a valid string"),
        ("send", letter(" "), "empty"),
        ("send", letter("x" * (2 << 20)), "over 1 MiB"),
        ("send", letter("x", to="wls"), "Did you mean wsl?"),
        ("send", letter("x", kind="order"), "not a message type"),
        ("send", letter("x", files="a.txt"), "files: input should be a valid array"),
        ("send", letter("x", files=["a\0b"]), "not a path"),
        ("send", letter("x", files=["missing"]), "cannot read"),
        ("receive", {"limit": True}, "limit: input should be a valid integer"),
        ("receive", {"wait": -1}, "wait: input should be greater"),
        ("reply", {"id": "nope", "text": "x"}, "no message here"),
        ("status", {"on": 3}, "name of a device"),
        ("notification_create", {"title": "x", "severity": "loud"}, "'info', 'alert'"),
        ("board_post", {"title": "x", "ask": "x", "dir": "../elsewhere"}, "outside the working"),
        ("read_more", {"handle": "nope"}, "no result is kept"),
    ],
)
def test_a_malformed_call_is_explained_and_changes_nothing(
    agent, telegram, wsl, tool, arguments, words
):
    def everything():
        version = wsl.rt.db.value("PRAGMA data_version")
        return version, telegram.count(), {*wsl.home.rglob("*.md")}

    wsl.ok("send", "--again", "wsl", "wsl", "알림", "must stay untaken")
    before = everything()
    assert words in agent.fails(tool, **arguments)
    assert everything() == before


def test_files_come_only_from_the_working_folder_or_an_allowed_one(agent, telegram, wsl):
    work, outside = wsl.home / "work", wsl.home / "work-private" / "key.txt"
    outside.parent.mkdir()
    for path in (outside, work / "보고서.txt"):
        path.write_text("내용")
    (work / "link").symlink_to(outside)
    uploads = telegram.count("sendDocument")
    for path in (str(outside), "../work-private/key.txt", "link", "~/work-private/key.txt"):
        assert "mcp.allow_folders" in agent.fails("send", **letter("x", files=[path]))

    wsl.configure('[mcp]\nallow_folders = ["~"]\n')
    for path in (wsl.paths.env_file, wsl.paths.database):
        assert "relay's state" in agent.fails("send", **letter("x", files=[str(path)]))
    assert telegram.count("sendDocument") == uploads
    agent.call("send", **letter("x", files=["보고서.txt", "link"]))
    assert [each.name for each in telegram.documents("wsl")[-2:]] == ["보고서.txt", "key.txt"]


def test_a_long_result_is_cut_to_fit_and_can_be_read_whole(agent, wsl):
    texts = [f"{number}{'가' * 30_000}" + '"\\\n' * 9_000 + "끝" for number in range(3)]
    ids = [wsl.ok("send", "wsl", "wsl", "알림", text) for text in texts]
    first = agent.call("receive", limit=3)
    assert len(as_text(first)) <= LONGEST
    assert [each["id"] for each in first["messages"]] == ids
    whole, offset = "", 0
    while offset is not None:
        page = agent.call("read_more", handle=first["more"]["handle"], offset=offset)
        assert len(as_text(page)) <= LONGEST
        whole, offset = whole + page["text"], page["next_offset"]
    assert [each["text"] for each in json.loads(whole)["messages"]] == texts


def test_a_wait_blocks_no_other_call_and_takes_nothing_once_cancelled(agent, wsl):
    def readers():
        return list(wsl.paths.locks.glob("read*"))

    waiting = agent.begin("receive", wait=600)
    eventually(readers)
    assert agent.call("status")["untaken"] == 0
    waiting.cancel()
    eventually(lambda: not readers())
    message = wsl.ok("send", "wsl", "wsl", "알림", "after the cancel")
    assert agent.call("receive")["messages"][0]["id"] == message


def test_bad_settings_and_warnings_reach_the_agent_without_a_token(agent, telegram, wsl):
    sent = agent.call("send", **letter("no daemon", to="macbook"))
    assert "no daemon is running" in sent["warnings"][0]
    telegram.bots["macmini"].revoked = True
    error = agent.fails("send", **letter("x", to="macmini"))
    assert "TELEGRAM_BOT_TOKEN_MACMINI" in error
    assert telegram.bots["macmini"].token not in error
    wsl.configure("lisen = true")
    assert "Did you mean listen?" in agent.fails("status")


def test_a_link_in_a_named_board_leads_to_nothing_outside(agent, wsl):
    run = agent.call("board_run_create", objective="목표", dir="linked")["fields"]["id"]
    assert agent.call("board_log", run=run, dir="linked")["lines"]
    log, outside = wsl.home / f"work/linked/runs/{run}/log.md", wsl.home / "diary.txt"
    outside.write_text("mine\n")
    log.unlink()
    log.symlink_to(outside)
    assert "symbolic link" in agent.fails("board_log", run=run, dir="linked")
    note = {"run": run, "by": "w", "type": "decision", "text": "x"}
    assert "symbolic link" in agent.fails("board_note", **note, dir="linked")
    assert outside.read_text() == "mine\n"
