from relay.sandbox.machine import eventually
from relay.sandbox.telegram import Fault
from relay.sync.peers import has_been_seen
from tests.faces.chat.talking import ask, listen, posted


def test_a_reply_to_a_line_cancels_that_order_on_both_devices(telegram, macbook, wsl):
    listen(macbook, wsl)
    order = macbook.ok("send", "macbook", "wsl", "명령", "탭\t있는 줄 ")
    other = macbook.ok("send", "--confirm", 60, "macbook", "wsl", "명령", "탭 있는 줄 그리고 더")
    line = next(each for each in telegram.messages("wsl") if each.text)
    assert "Cancelled" in ask(telegram, "wsl", "/cancel", reply_to=line.id)
    eventually(lambda: macbook.status_of(order) == "FAILED cancelled")
    assert wsl.take()["id"] == other

    assert "Asked macbook to retry" in ask(telegram, "wsl", "/retry", reply_to=line.id)
    assert wsl.take()["id"] == order


def test_a_reply_to_the_notice_of_a_failure_retries_it(telegram, wsl):
    listen(wsl)
    quoted = wsl.ok("send", "wsl", "wsl", "명령", "another")
    order = wsl.ok("send", "--deadline", 1, "wsl", "wsl", "명령", f"after {quoted}")
    notice = posted(telegram, "wsl", "expired without a result")
    assert "Sent again" in ask(telegram, "wsl", "/retry", reply_to=notice.id)
    assert wsl.one("show", order, "--json")["attempt"] == 2


def test_a_line_whose_order_never_arrived_is_retried_by_its_sender(telegram, macbook, wsl):
    listen(macbook, wsl)
    eventually(lambda: has_been_seen(wsl.rt.db, "macbook"))
    telegram.fail(Fault.lost_answer(), "sendMessage", bot="wsl", times=1)
    assert "uncertain" in macbook.fails("send", "macbook", "wsl", "명령", "불확실")
    line = posted(telegram, "wsl", "불확실")
    assert "knows no 명령" in ask(telegram, "wsl", "/cancel", reply_to=line.id)
    assert "Asked macbook to retry" in ask(telegram, "wsl", "/retry", reply_to=line.id)
    assert wsl.take()["text"] == "불확실"


def test_the_same_words_are_told_apart_by_their_time_or_else_by_the_owner(telegram, wsl):
    def send():
        order = wsl.ok("send", "--again", "wsl", "wsl", "명령", "같은 말")
        return order, posted(telegram, "wsl", "같은 말").id

    early, early_line = send()
    telegram.clock_offset = 600
    late, late_line = send()
    twin = wsl.ok("send", "--again", "wsl", "wsl", "명령", "같은 말")
    wsl.rt.db.execute(
        "UPDATE messages SET (created_at, sent_at) ="
        " (SELECT created_at, sent_at FROM messages WHERE id = ?) WHERE id = ?",
        (late, twin),
    )
    wsl.rt.db.execute("DELETE FROM posted")  # As if another device had posted the lines.
    listen(wsl)
    question = ask(telegram, "wsl", "/cancel", reply_to=late_line)
    assert {word for word in question.split() if "/" in word} == {
        f"/cancel_{late}",
        f"/cancel_{twin}",
    }
    assert early in ask(telegram, "wsl", "/cancel", reply_to=early_line)
    ask(telegram, "wsl", f"/cancel_{twin}")
    assert [each["id"] for each in wsl.rows("recv", "--all", "--json")] == [late]


def test_any_part_of_a_long_line_and_the_owners_own_words_name_their_order(telegram, wsl):
    listen(wsl)
    long = wsl.ok("send", "wsl", "wsl", "명령", "가" * 5000 + "끝")
    assert long in ask(telegram, "wsl", "/cancel", reply_to=posted(telegram, "wsl", "끝").id)
    own = telegram.say("wsl", "아니다")
    assert "Cancelled: 아니다" in ask(telegram, "wsl", "/cancel", reply_to=own)
    assert wsl.ok("recv") == ""


def test_lines_that_were_joined_make_the_owner_choose(telegram, wsl):
    ids = [wsl.ok("send", "--queue", "wsl", "wsl", "명령", f"일 {n}") for n in range(32)]
    listen(wsl)
    joined = posted(telegram, "wsl", "일 31")
    question = ask(telegram, "wsl", "/cancel", reply_to=joined.id)
    assert f"/cancel_{ids[-1]}" in question
    assert "22 more" in question


def test_what_cannot_be_amended_is_explained(telegram, wsl):
    listen(wsl)
    order = wsl.ok("send", "wsl", "wsl", "명령", "하는 중")
    wsl.ok("send", "wsl", "wsl", "알림", "그냥 알림")
    wsl.take()
    assert "has taken it" in ask(telegram, "wsl", f"/cancel {order[:6]}")
    assert "only a message that failed" in ask(telegram, "wsl", f"/retry {order}")
    assert "/retry ID" in ask(telegram, "wsl", "/retry")
    notice = posted(telegram, "wsl", "그냥 알림")
    assert "is a 알림" in ask(telegram, "wsl", "/cancel", reply_to=notice.id)
    assert wsl.status_of(order) == "WAITING taken"
