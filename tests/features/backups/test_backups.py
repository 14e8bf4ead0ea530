"""Backups, restores and the daily copies."""

import io
import re
import shlex
import shutil
import tarfile
import tomllib
from pathlib import Path

from relay.faces.web.access import Access
from relay.sandbox.machine import eventually
from tests.features.agents.standin import wait_for_activity
from tests.features.finance import samples as books
from tests.features.finance.conftest import whooing  # noqa: F401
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


def test_a_restore_hands_out_only_the_commands_that_their_sender_still_waits_for(macbook, wsl):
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
    prompt = api.offer()
    wsl.ok("backup", "saved")
    api.remember(prompt)  # Its prompt hook is lost.
    api.hook("SessionEnd")
    wait_for_activity(macbook, order, "stalled")
    wsl.stop()
    api.kill()
    api.transcript.unlink()

    wsl.ok("restore", "saved")
    wsl.start()
    again = join()
    eventually(lambda: "came back with a backup" not in wsl.ok("show", order))
    macbook.ok("send", "macbook", "wsl/api", "명령", "the next")
    assert "the next" in again.offer()
