"""The files that an agent may attach."""

import gzip
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from relay.errors import RelayError
from relay.features.messages.sending.disclosure import doubt
from relay.store import copies
from tests.faces.mcp.agents import agent_on, letter
from tests.features.questions.asking import card

AS_AGENT = {"RELAY_AGENT": "api"}


def attach(machine, path, **options):
    return machine.run("send", "wsl", "macbook", "알림", "here", "--file", path, **options)


def test_nothing_of_relays_own_goes_under_any_name(wsl, telegram):
    home, state = wsl.home, wsl.paths.state
    wsl.ok("backup", "saved.tar.gz")
    (home / "saved.tar.gz").rename(home / "photo.jpg")
    (old := state / "replaced/2026/state/orders-token").parent.mkdir(parents=True)
    old.write_text("a former token")
    (home / "link").symlink_to(old)
    (home / "folder").symlink_to(state / "replaced")
    (home / "notes.txt").write_text(f"curl -H 'X: {wsl.ok('web', '--token')}'")
    copies.keep(wsl.paths.database, "data.bin").rename(home / "data.bin")
    shutil.copy(wsl.paths.env_file, home / "copy")
    names = ("photo.jpg", "link", "folder/2026/state/orders-token", "notes.txt", "data.bin", "copy")
    for path in (*names, old, wsl.paths.env_file, wsl.paths.database):
        done = attach(wsl, path, variables=AS_AGENT)
        assert (done.returncode, "relay's" in done.stderr) == (1, True), path
    assert telegram.count() == 0
    assert attach(wsl, "photo.jpg").returncode == 0  # The owner, at a terminal.


def test_a_file_is_doubted_for_its_name_its_folder_or_its_content(wsl):
    def is_doubted(name, data=b"words"):
        return doubt(wsl.rt, wsl.home / name, data) is not None

    (wsl.home / "harmless").symlink_to(wsl.home / ".aws/config")
    (wsl.home / "run.sh").write_bytes(script := b"GH=ghp_" + b"a1B2" * 9)
    with tarfile.open(packed := wsl.home / "all.tgz", "w:gz") as archive:
        archive.add(wsl.home / "run.sh")
    assert all(map(is_doubted, (".env", "a/.ENV.local", ".ssh/work", "tls.key", "harmless")))
    assert is_doubted("run.sh", script)
    assert is_doubted("all.tgz", packed.read_bytes())
    assert not any(map(is_doubted, ("report.md", ".env.example", ".ssh/id_rsa.pub", "env.py")))
    assert not is_doubted(wsl.paths.files / "0123456789abcdef/received.txt")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_packing_a_file_hides_nothing(wsl, kind):
    def packed(name, data):
        shutil.rmtree(folder := wsl.home / "project", ignore_errors=True)
        folder.mkdir()
        (folder / name).write_bytes(data)
        with open(shutil.make_archive(wsl.home / "all", kind, folder), "rb") as file:
            return file.read()

    def reason(data):
        return doubt(wsl.rt, wsl.home / "all", data)

    assert reason(packed("notes.md", b"words")) is None
    assert "usually holds" in reason(packed(".env", b"A=1"))
    assert "seems to be" in reason(packed("inner", packed("run.sh", b"GH=ghp_" + b"a1B2" * 9)))
    assert "cannot look" in reason(packed("a.7z", b"7z\xbc\xaf"))
    assert "cannot look" in reason(packed("cut.gz", gzip.compress(b"words")[:-9]))
    with pytest.raises(RelayError, match="own secrets"):
        reason(packed("copy", wsl.paths.env_file.read_bytes()))


def test_what_unpacks_past_the_limit_is_doubted(wsl):
    assert "cannot look" in doubt(wsl.rt, wsl.home / "a.gz", gzip.compress(bytes(21 << 20), 1))


def test_a_likely_credential_goes_only_with_the_owners_yes_to_those_bytes(wsl, telegram):
    def uploaded():
        return [each.data for each in telegram.documents("macbook") if each.name == "env"]

    wsl.start()
    (file := wsl.home / "work/.env").parent.mkdir(exist_ok=True)
    file.write_text("A=1")
    with agent_on(wsl) as agent:
        fields = letter("x", files=[".env"]) | {"to": "macbook"}
        sending = agent.begin("send", **fields)
        telegram.tap("wsl", card(telegram, "wsl", "send ~/work/.env to macbook"), "No")
        assert sending.result(60).is_error
        assert "They answered “No”" in agent.fails("send", **fields)
    assert (uploaded(), wsl.rows("history", "--json")) == ([], [])

    file.write_text("A=2")
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(attach, wsl, file, variables=AS_AGENT)
        post = card(telegram, "wsl", "wsl/api asks")
        file.write_text("A=3")
        telegram.tap("wsl", post, "Yes")
        assert sending.result().returncode == 0
    assert uploaded() == [b"A=2"]
