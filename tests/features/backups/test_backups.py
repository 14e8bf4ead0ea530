"""Backups, restores and the daily copies."""

import asyncio
import gzip
import io
import json
import os
import re
import shlex
import shutil
import tarfile
import tomllib
from contextlib import closing, suppress
from pathlib import Path

import apsw
import pytest

from relay.app import FEATURES
from relay.faces.chat import updates
from relay.faces.web.access import Access
from relay.features.messages.holding import restoration
from relay.runtime import Runtime
from relay.sandbox.machine import eventually
from tests.faults.disks import SmallDisk
from tests.features.agents.standin import wait_for_activity
from tests.features.finance import samples as books
from tests.features.finance.conftest import whooing  # noqa: F401
from tests.features.questions.asking import acquaint, card, tap
from tests.release.conftest import release, released  # noqa: F401
from tests.release.story import VIEWS, Story


def contents(archive):
    with tarfile.open(archive) as opened:
        return {each.name: opened.extractfile(each).read() for each in opened if each.isfile()}


def views(machine):
    return [machine.ok(*view, "--json") for view in VIEWS]


def test_a_new_machine_gets_everything_back_and_an_old_one_keeps_what_it_had(wsl):
    Story(wsl).tell()
    wsl.ok("send", "wsl", "wsl", "알림", "waiting")
    before, token = views(wsl), wsl.ok("web", "--token")
    wsl.ok("backup", "--secrets", "saved")
    assert (wsl.home / "saved").stat().st_mode & 0o777 == 0o600

    wsl.ok("notify", "create", "--title", "later", "--no-push")
    wsl.configure("# later")
    kept = Path(wsl.one("restore", "saved", "--json")["kept"])
    assert views(wsl) == before
    assert (kept / "config/relay.toml").read_text() == "# later"
    assert b"later" in (kept / "state/relay.db").read_bytes()

    shutil.rmtree(wsl.paths.state)
    shutil.rmtree(wsl.paths.config)
    assert wsl.one("restore", "saved", "--json")["kept"] is None
    assert (views(wsl), wsl.ok("web", "--token")) == (before, token)
    wsl.ok("doctor")


def test_secrets_go_in_only_when_asked_and_the_present_ones_outlive_a_restore(wsl, telegram):
    toml = 'secret = "abc" # mine\nhistory_days = 9\n[http]\ntoken = "the-producers-token"\n'
    wsl.configure(toml)
    wsl.set(WHOOING_API_KEY="whooing-key", RELAY_PROXY="http://me:hunter22@127.0.0.1:9")
    (wsl.paths.config / "old.txt").write_text(telegram.bots["wsl"].token, "utf-16")
    orders = wsl.ok("web", "--orders-token")
    assert "old.txt is left out" in wsl.run("backup", "saved").stderr
    everything = b"".join(contents(wsl.home / "saved").values()).replace(b"\0", b"")
    secrets = ['"abc"', "the-producers-token", "whooing-key", "hunter22", orders]
    secrets += [bot.token for bot in telegram.bots.values()]
    secrets.append(Access.of(wsl.rt.settings).page_secret)
    assert [secret for secret in secrets if secret.encode() in everything] == []

    env = wsl.paths.env_file.read_bytes()
    wsl.configure(toml.replace("9", "5"))
    wsl.ok("restore", "saved")
    assert tomllib.loads(wsl.paths.toml.read_text()) == tomllib.loads(toml)
    assert (wsl.paths.env_file.read_bytes(), wsl.ok("web", "--orders-token")) == (env, orders)
    shutil.rmtree(wsl.paths.config)
    assert "http.token is a secret that the backup lacks" in wsl.run("restore", "saved").stderr
    assert wsl.one("status", "--json")["device"] == "wsl"


def repacked(archive, changes):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as opened:
        for name, content in (contents(archive) | changes).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            opened.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def test_a_file_that_is_not_a_sound_backup_changes_nothing(wsl, macbook):
    wsl.ok("notify", "create", "--title", "kept", "--no-push")
    wsl.ok("backup", saved := wsl.home / "saved")
    whole, parts = saved.read_bytes(), contents(saved)
    database, manifest = parts["state/relay.db"], parts["manifest.json"]
    newer = database[:60] + (999).to_bytes(4) + database[64:]
    for content, cause in (
        (b"", "not from `relay backup`"),
        (whole[:-4], "cut short"),
        (whole[:-8] + bytes(8), "damaged"),
        (repacked(saved, {"state/../../escaped": b"x"}), "which no backup does"),
        (
            repacked(
                saved, {"state/relay.db": database[:8192] + b"\xff" * 4096 + database[12288:]}
            ),
            "database is damaged",
        ),
        (
            repacked(saved, {"manifest.json": manifest.replace(b'"format":1', b'"format":2')}),
            "Upgrade relay",
        ),
        (newer, "newer relay"),
    ):
        (wsl.home / "bad").write_bytes(content)
        assert cause in wsl.fails("restore", "bad")
    assert "no file" in wsl.fails("restore", "absent")
    assert "backup of wsl" in macbook.fails("restore", saved)
    assert "kept" in wsl.ok("notify", "recent")
    assert not list(wsl.home.rglob("escaped")) + list(wsl.home.rglob("replaced"))

    (notes := wsl.home / "notes.txt").write_text("mine")
    for target in (notes, wsl.home, "absent/saved", wsl.paths.state / "saved"):
        wsl.fails("backup", target)
    assert notes.read_text() == "mine"


def test_a_restore_hands_out_only_the_orders_that_their_sender_still_waits_for(macbook, wsl):
    macbook.start()
    wsl.start()
    texts = ("answered", "taken", "untouched")
    answered, taken, untouched = (macbook.ok("send", "macbook", "wsl", "명령", t) for t in texts)
    eventually(lambda: macbook.status_of(untouched) == "WAITING delivered")
    wsl.ok("backup", "saved")
    assert "relay service stop" in wsl.fails("restore", "saved")
    assert [wsl.take()["id"], wsl.take()["id"]] == [answered, taken]
    wsl.ok("reply", answered, "done")
    macbook.ok("wait", answered, "--wait", 60)
    macbook.stop()
    wsl.stop()

    shutil.rmtree(wsl.paths.state)
    wsl.ok("restore", "saved")
    wsl.start()
    eventually(lambda: "until macbook says" in wsl.ok("status"))
    assert wsl.rows("recv", "--json") == []
    assert "came back with a backup" in wsl.ok("show", untouched)
    macbook.start()
    assert wsl.take()["id"] == untouched
    assert wsl.rows("recv", "--json") == []
    assert [each["id"] for each in wsl.rows("history", "--open", "--json")] == [untouched, taken]
    assert wsl.status_of(taken) == "WAITING taken"


def test_a_balance_that_was_booked_after_the_backup_is_not_booked_again(macmini, whooing):  # noqa: F811
    books.drop(macmini, "july")
    macmini.ok("backup", "saved")
    assert books.statuses(macmini) == ["journaled", "journaled"]
    entries = len(whooing.entries)
    macmini.ok("restore", "saved")
    assert books.statuses(macmini) == ["aligned", "aligned"]
    assert len(whooing.entries) == entries


def test_a_damaged_database_names_the_newest_daily_copy_which_restores(wsl):
    wsl.ok("notify", "create", "--title", "기록", "--no-push")
    (folder := wsl.paths.state / "copies").mkdir()
    for day in range(1, 5):
        (folder / f"relay-2020-01-0{day}.db").touch()
    wsl.ok("jobs", "run", "gc")
    *older, newest = sorted(folder.iterdir())
    assert [path.name for path in older] == ["relay-2020-01-03.db", "relay-2020-01-04.db"]
    assert newest.stat().st_mode & 0o777 == 0o600

    wsl.ok("board", "post", "--title", "still here", stdin="x")
    wsl.paths.database.write_bytes(b"rubbish" * 1000)
    advised = re.search("`relay (restore .*?)`", wsl.fails("notify", "recent"))[1]
    assert shlex.split(advised) == ["restore", str(newest)]
    wsl.ok(*shlex.split(advised))
    assert "기록" in wsl.ok("notify", "recent")
    assert "still here" in wsl.ok("board")


def test_a_restore_does_not_wake_an_agent_for_an_order_that_it_may_have_begun(macbook, wsl, join):
    macbook.start()
    wsl.start()
    api, order = join(), macbook.ok("send", "macbook", "wsl/api", "명령", "only once")
    api.offer()
    wsl.ok("backup", "saved")
    api.kill()  # It may have begun, and had no time to say so.
    wait_for_activity(macbook, order, "stalled")
    wsl.stop()

    wsl.ok("restore", "saved")
    wsl.start()
    again = join()
    eventually(lambda: "came back with a backup" not in wsl.ok("show", order))
    macbook.ok("send", "macbook", "wsl/api", "명령", "the next")
    assert "the next" in again.offer()


def held(machine):
    """Return each question's id, by the text of the order that it is about."""
    return {row["detail"]: row["id"] for row in machine.rows("questions", "--json")}


def test_orders_that_no_peer_can_settle_wait_for_the_owner_and_the_pause_stays(
    macbook, wsl, telegram
):
    wsl.start()
    eventually(lambda: telegram.documents("wsl"))
    telegram.say("wsl", "typed")
    eventually(lambda: wsl.rows("recv", "--peek", "--json"))
    wsl.stop()
    _, cancelled = (wsl.ok("send", "wsl", "wsl", "명령", text) for text in ("local", "cancelled"))
    (wsl.home / "a.txt").write_text("attached")
    withdrawn = wsl.ok("send", "wsl", "macbook", "명령", "withdrawn")
    again = wsl.ok("send", "--file", "a.txt", "wsl", "macbook", "명령", "wanted after all")
    leaving = wsl.ok("send", "wsl", "macbook", "명령", "still leaving")
    resume = {"message_id": 900, "date": 1, "chat": {"id": 1}, "text": "/resume"}
    updates.store(wsl.rt, telegram.bots["wsl"].id, "bot", [{"message": resume}])
    wsl.ok("backup", "saved")
    for order in (cancelled, withdrawn, again):
        wsl.ok("cancel", order)
    assert len(wsl.rows("recv", "--all", "--json")) == 2
    wsl.ok("pause")

    wsl.ok("restore", "saved")
    assert wsl.one("status", "--json")["paused"]
    assert wsl.rows("recv", "--all", "--json") == []
    assert "waits for the owner" in wsl.ok("show", withdrawn)
    acquaint(wsl, macbook)
    assert macbook.take()["id"] == leaving
    doubted = {"typed", "local", "cancelled", "withdrawn", "wanted after all"}
    eventually(lambda: held(wsl).keys() == doubted)
    assert "has been cancelled since" in card(telegram, "wsl", "withdrawn").text
    eventually(lambda: "/resume" in wsl.ok("notify", "recent", "--json"))
    eventually(lambda: macbook.one("status", "--json")["paused"])
    wsl.ok("resume")
    tap(telegram, "wsl", card(telegram, "wsl", "typed"), "Drop")
    wsl.ok("cancel", withdrawn)
    for text in ("local", "wanted after all"):
        tap(telegram, "wsl", card(telegram, "wsl", text), "Run")
    assert wsl.take()["text"] == "local"
    arrived = macbook.take()
    assert (arrived["id"], Path(arrived["files"][0]).read_text()) == (again, "attached")
    assert wsl.status_of(withdrawn) == "FAILED cancelled"
    assert wsl.rows("recv", "--all", "--json") + macbook.rows("recv", "--all", "--json") == []


def test_what_only_one_side_knows_is_not_lost_by_a_restore(macbook, wsl):
    acquaint(wsl, macbook)
    done, other = (macbook.ok("send", "macbook", "wsl", "명령", text) for text in ("done", "other"))
    eventually(lambda: macbook.status_of(other) == "WAITING delivered")
    wsl.ok("backup", "saved")
    macbook.ok("pause")
    eventually(lambda: wsl.one("status", "--json")["paused"])
    wsl.stop()
    assert wsl.take()["id"] == done
    wsl.rt.db.remember("messages.pause", None)  # Now only macbook knows of the pause.
    assert not wsl.one("status", "--json")["paused"]

    wsl.ok("restore", "saved")
    wsl.start()
    assert wsl.take()["id"] == other
    assert wsl.one("status", "--json")["paused"]
    assert eventually(lambda: held(wsl)).keys() == {"done"}

    wsl.stop()
    wsl.ok("restore", "saved")
    wsl.rt.close()
    silent = Runtime(FEATURES, wsl.env)
    asyncio.run(restoration.consult_senders(silent, patience=0.1))
    silent.close()
    assert "macbook does not answer" in wsl.ok("show", other)


def test_a_restore_can_be_undone_with_what_was_only_in_the_wal(wsl):
    wsl.ok("backup", "saved")
    wsl.start()
    wsl.ok("notify", "create", "--title", "newest", "--no-push")
    wsl.ok("board", "post", "--title", "on the board", stdin="x")
    wsl.kill()
    kept = Path(wsl.one("restore", "saved", "--json")["kept"])
    assert (kept / "state/relay.db-wal").stat().st_size
    for source in (kept / "state/relay.db", kept):
        wsl.ok("restore", "saved")
        wsl.ok("restore", source)
        assert "newest" in wsl.ok("notify", "recent")
    assert "on the board" in wsl.ok("board")


def test_only_this_devices_backup_is_replaced_and_never_by_one_with_less(wsl, macbook, released):  # noqa: F811
    (wsl.home / "mine.gz").write_bytes(gzip.compress(b"mine"))
    with tarfile.open(wsl.home / "photos.tar.gz", "w:gz") as photos:
        photos.add(wsl.home / "mine.gz", "manifest.json")
    macbook.ok("backup", wsl.home / "macbooks")
    for maker, name in ((wsl, "new"), (released, "old")):
        maker.ok("backup", "--secrets", wsl.home / f"{name}-secrets")
        maker.ok("backup", wsl.home / name)
        wsl.ok("backup", name)
    for name in ("mine.gz", "photos.tar.gz", "macbooks", "new-secrets", "old-secrets"):
        before = (wsl.home / name).read_bytes()
        assert "is not replaced" in wsl.fails("backup", name)
        assert (wsl.home / name).read_bytes() == before
    wsl.ok("backup", "--secrets", "old-secrets")


def test_no_token_is_saved_wherever_it_was_stored(released, wsl):  # noqa: F811
    tokens = [released.ok("web", flag) for flag in ("--token", "--orders-token")]
    tokens += [(released.paths.state / "page-token").read_text(), "claude-codes-own-token"]
    text = " ".join(tokens[:3])
    (released.home / "a.txt").write_text(text)
    released.ok("send", "--file", "a.txt", "wsl", "wsl", "명령", f"use {text} for it")
    released.ok("notify", "create", "--title", "t", "--body", text, "--no-push")
    released.configure(f"# {text}")
    record = json.dumps({"seat": {"contact": {"CLAUDE_CODE_MESSAGING_TOKEN": tokens[3]}}})
    with closing(apsw.Connection(str(released.paths.database))) as db:
        db.execute("INSERT INTO agents VALUES ('api', 0, 0, 0, ?)", (record,))
    wsl.env |= released.env
    wsl.ok("backup", "saved")
    parts = contents(wsl.home / "saved")
    assert [token for token in tokens if token.encode() in b"".join(parts.values())] == []
    assert b"use <secret> <secret> <secret> for it" in parts["state/relay.db"]
    assert tokens[0] in released.ok("history", "--json")


def test_an_upgrade_keeps_a_copy_that_the_release_restores(released, wsl):  # noqa: F811
    released.ok("notify", "create", "--title", "from before", "--no-push")
    wsl.env |= released.env
    (obstacle := released.paths.state / "copies").touch()
    assert "cannot be copied first" in wsl.fails("notify", "recent")
    assert "from before" in released.ok("notify", "recent")
    obstacle.unlink()

    said = wsl.shell("notify", "recent").stderr
    assert "newer relay" in released.run("notify", "recent").stderr
    released.ok(*shlex.split(re.search("`relay (restore .*?)`", said)[1]))
    assert "from before" in released.ok("notify", "recent")


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="needs /proc")
def test_a_killed_backup_leaves_nothing_behind(wsl):
    wsl.ok("backup", "first")
    # Links take no room, and keep the backup at work for far longer than the kill takes.
    (large := wsl.paths.state / "large").mkdir()
    (large / "0").write_bytes(os.urandom(4 << 20))
    for number in range(1, 250):
        (large / str(number)).hardlink_to(large / "0")
    (folder := wsl.home / "backups").mkdir()
    before = set(wsl.paths.state.rglob("*"))
    process = wsl.fork("backup", folder / "saved")
    eventually(lambda: _writes(process, folder))
    process.kill()
    assert process.wait() < 0
    assert list(folder.iterdir()) == []
    assert {path for path in wsl.paths.state.rglob("*") if "relay.db-" not in path.name} <= before

    shutil.rmtree(large)
    (folder / ".relay-backup-killed-while-it-was-copied").touch()
    wsl.ok("backup", folder / "saved")
    assert list(folder.iterdir()) == [folder / "saved"]


def _writes(process, folder):
    links = Path(f"/proc/{process.pid}/fd").iterdir()
    with suppress(FileNotFoundError):  # A descriptor was closed meanwhile.
        return any(str(folder) in os.path.realpath(link) for link in links)


def test_a_full_disk_is_backed_up_to_another(wsl):
    if not (disk := SmallDisk(wsl)).mount():
        pytest.skip("needs leave to mount a tmpfs")
    try:
        wsl.ok("notify", "create", "--title", "kept", "--no-push")
        with disk.full():
            wsl.ok("backup", "saved")
    finally:
        disk.close()
    wsl.ok("restore", "saved")
    assert "kept" in wsl.ok("notify", "recent")


def test_the_daily_copy_is_made_though_an_earlier_step_crashes(wsl):
    (leftover := wsl.paths.state / ".restore-killed").mkdir(parents=True)
    os.utime(leftover, (0, 0))
    wsl.rt.db.execute("DROP TABLE calls")
    assert "no such table" in wsl.fails("jobs", "run", "gc")
    assert len(list((wsl.paths.state / "copies").iterdir())) == 1
    assert not leftover.exists()
