"""`/diff` and `/get`: what they show, and all that they must neither show nor run."""

import base64
import os
import subprocess

import pytest

from relay.errors import RelayError
from relay.features.conversation.workspace import operations
from relay.operations.context import Context
from relay.operations.dispatch import call
from relay.sandbox.machine import eventually
from tests.faces.chat.talking import answers_to, ask, listen
from tests.features.agents.repository import git, repository
from tests.features.agents.standin import roster

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def api(wsl):
    wsl.configure('projects = ["~/code"]\n')
    return repository(wsl.home / "code/api", {"app.py": "one\ntwo\n", "old.txt": "old\n"})


def diff(wsl, name="api"):
    return call(operations.diff, Context(wsl.rt), {"address": name})


def get(wsl, path, **more):
    found = call(operations.file, Context(wsl.rt), {"address": "api", "path": path, **more})
    return found if found.data is None else base64.b64decode(found.data)


def listed(changes):
    return {each.path: (each.status, each.added, each.removed) for each in changes.files}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_every_kind_of_change_shows_and_the_repository_is_left_as_it_was(wsl, api):
    assert diff(wsl).count == 0
    (api / "app.py").write_text("one\n2\n")
    (api / "old.txt").unlink()
    (api / "staged.txt").write_text("staged\n")
    git(api, "add", "staged.txt")
    git(api, "update-index", "--split-index")
    (api / "새 파일.md").write_text("안녕\n")
    (api / 'a "tab\t".txt').write_text("quoted\n")
    (api / "cp949.txt").write_bytes("ok 가\n".encode("cp949"))
    (api / "logo.png").write_bytes(b"\x89PNG\0\1")
    (api / "huge.log").write_text("line\n" * 200_000)
    (api / "link").symlink_to("../secret")
    (api.parent / "secret").write_text("not the agent's\n")
    (api / ".git/info/exclude").write_text("mine\n")
    (wsl.home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignore\n")
    (wsl.home / "ignore").write_text("*.swp\n")
    for name in ("mine", "a.swp"):
        (api / name).write_text("ignored\n")
    before = contents(api)
    found = diff(wsl)
    assert contents(api) == before
    assert listed(found) == {
        "app.py": ("changed", 1, 1),
        "old.txt": ("deleted", 0, 1),
        **dict.fromkeys(["staged.txt", "새 파일.md", 'a "tab ".txt'], ("new", 1, 0)),
        **dict.fromkeys(["cp949.txt", "link"], ("new", 1, 0)),
        **dict.fromkeys(["logo.png", "huge.log"], ("new", None, None)),
    }
    lines = found.diff.splitlines()
    assert {"-two", "+2", "-old", "+안녕", "+quoted", "+../secret", "+ok ��"} <= set(lines)
    assert not found.is_cut


def test_no_repository_no_commit_a_subfolder_and_a_flood(wsl, api):
    (fresh := api.with_name("fresh")).mkdir()
    with pytest.raises(RelayError, match="no git repository"):
        diff(wsl, "fresh")
    git(fresh, "init")
    (fresh / "first.txt").write_text("first\n")
    assert listed(diff(wsl, "fresh")) == {"first.txt": ("new", 1, 0)}

    (web := api / "web").mkdir()
    wsl.configure('[agents.web]\ndevice = "wsl"\nfolder = "~/code/api/web"\n')
    wsl.rt.refresh_settings()
    (api / "app.py").write_text("outside its folder\n")
    for number in range(4):
        (web / f"{number}.txt").write_text(f"{'x' * 99}\n" * 3000)
    found = diff(wsl, "web")
    assert list(listed(found)) == ["0.txt", "1.txt", "2.txt", "3.txt"]
    assert (found.is_cut, found.added, "outside" in found.diff) == (True, 12000, False)


@pytest.mark.parametrize(
    "setting",
    [
        *("diff.external", "diff.x.command", "diff.x.textconv", "core.fsmonitor"),
        *("filter.x.clean", "filter.x.process", "core.pager", "pager.diff", "hook"),
    ],
)
def test_a_diff_runs_no_program_that_the_repository_or_its_submodule_names(wsl, api, setting):
    (program := wsl.home / "program").write_text(f"#!/bin/sh\ntouch {wsl.home}/ran\n")
    program.chmod(0o755)
    inner = repository(api / "inner", {"app.py": "one\ntwo\n"})
    git(api, "add", "inner")
    for folder in (api, inner):
        (folder / ".gitattributes").write_text("* diff=x filter=x\n")
        (folder / "app.py").write_text("one\nTWO\n")
        if setting == "hook":
            (folder / ".git/hooks/post-index-change").symlink_to(program)
        else:
            git(folder, "config", setting, program)
    git(api, "config", "diff.submodule", "diff")
    (wsl.home / ".gitconfig").write_text(f'[filter "x"]\nclean = {program}\n')
    assert "+TWO" in diff(wsl).diff
    assert get(wsl, "app.py") == b"one\nTWO\n"
    assert not (wsl.home / "ran").exists()
    if "pager" not in setting:  # git itself runs it, so the test could have failed.
        for command in ("diff", "add -A"):
            subprocess.run(["git", *command.split()], cwd=api, env=wsl.env, capture_output=True)
        assert (wsl.home / "ran").exists()


def test_a_diff_masks_credentials_and_withholds_the_files_that_hold_them(wsl, api, telegram):
    old = f"{TOKEN}\nkept = '{'x' * 50} {TOKEN}'\n" + " same\n" * 9
    repository(api, {"conf": f"{old}end\n", "인증.env": "DB=before\n"})
    (api / "conf").write_text(f"{old[41:]}{telegram.bots['wsl'].token}\n")
    (api / "인증.env").write_text("DB=hunter\n")
    (api / 'q"uoted.key').write_text("hunter\n")
    found = diff(wsl)
    assert [each.path for each in found.files if each.is_withheld] == ['q"uoted.key', "인증.env"]
    assert {"-⟨masked⟩", "+<token>"} <= set(found.diff.splitlines())
    assert "hunter" not in found.diff
    assert found.diff.count("ghp_") == 0


def test_a_file_comes_only_from_the_folder_masked_and_by_the_rule_on_credentials(wsl, api):
    (api.parent / "outside").write_text("outside\n")
    (api / "out").symlink_to(api.parent)
    (api / "empty").touch()
    os.mkfifo(api / "pipe")
    with (api / "huge").open("wb") as file:
        file.truncate(11_000_000)
    for path, why in [
        *[(p, "outside") for p in ("../outside", "out/outside", api.parent / "outside", "~/.env")],
        *[(".", "no ordinary"), ("pipe", "no ordinary"), ("nothing", "no such"), ("a\0", "path")],
        *[("empty", "empty"), ("huge", "over 10 MB")],
    ]:
        with pytest.raises(RelayError, match=why):
            get(wsl, str(path))
    korean = "가나다 ".encode("cp949")
    (api / "메모.txt").write_bytes(korean + TOKEN.encode())
    assert get(wsl, str(api / "메모.txt")) == korean + "⟨masked⟩".encode()
    (api / "logo.png").write_bytes(b"\0\xff")
    assert get(wsl, "logo.png") == b"\0\xff"
    (api / "packed").write_bytes(b"\0 " + TOKEN.encode())
    assert "a credential" in get(wsl, "packed").doubt

    (api / ".env").write_text("DB=hunter\n")
    (api / "notes").symlink_to(".env")
    asked = get(wsl, "notes")
    assert get(wsl, "notes", allowed=asked.digest) == b"DB=hunter\n"
    (api / ".env").write_text("DB=other\n")
    assert get(wsl, "notes", allowed=asked.digest).doubt


def test_relays_own_files_never_go(wsl):
    wsl.configure('[agents.api]\ndevice = "wsl"\nfolder = "~"\n')
    with pytest.raises(RelayError, match="relay's state"):
        get(wsl, "config/.env")


def test_both_work_in_the_middle_of_a_turn_on_another_device(telegram, macbook, wsl, api, join):
    def file_for(number):
        [post] = eventually(lambda: answers_to(telegram, "macbook", number))
        return post.words, post.document.data

    macbook.set(RELAY_DEVICES__WSL__URL=wsl.url)
    listen(macbook, wsl)
    agent = join("code/api")
    eventually(lambda: "wsl/api" in roster(macbook))
    telegram.say("macbook", "wsl/api: work")
    agent.begin()
    (api / "app.py").write_text("one\n바뀐 줄\n")
    short = ask(telegram, "macbook", "/diff")
    assert short.startswith("wsl/api · files changed: 1 · +1 −1\napp.py · +1 −1\n\ndiff --git")
    assert "b/app.py\n@@ " in short
    assert "+++" not in short
    assert short.endswith("-two\n+바뀐 줄")

    (api / "long.txt").write_text("a long line\n" * 500)
    (api / ".env").write_text(f"KEY={TOKEN}\n")
    caption, data = file_for(telegram.say("macbook", "/diff api"))
    assert ".env · new · not shown" in caption
    assert data.count(b"+a long line\n") == 500

    number = telegram.say("macbook", "/get .env")
    [question] = eventually(lambda: answers_to(telegram, "macbook", number))
    telegram.tap("macbook", question, "Send it")
    assert file_for(question.id)[1].decode() == "KEY=⟨masked⟩\n"
    (api / "film").write_bytes(film := b"\0" + os.urandom(2_200_000))
    assert file_for(telegram.say("macbook", "/get film")) == ("wsl/api · film", film)
    assert "outside the agent's folder" in ask(telegram, "macbook", "/get ../../config/.env")
    [order] = macbook.rows("history", "--json")
    telegram.tap("macbook", question, data=f"diff:{order['id']}")
    eventually(lambda: answers_to(telegram, "macbook", question.id)[1:])
    assert len(wsl.rows("history", "--json")) == 1
