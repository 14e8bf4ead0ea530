"""Starting an agent by a project's name, in a worktree, and in its last conversation."""

import shutil

import pytest

from relay.errors import RelayError
from relay.features.agents.model import Seat
from relay.features.agents.programs import PROGRAMS
from relay.features.agents.starting import projects, worktrees
from relay.system.processes import Process
from tests.features.agents.hooking import lines
from tests.features.agents.launching import with_projects
from tests.features.agents.repository import git, repository

needs_tmux = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


def test_a_project_is_a_plain_folder_in_the_setting_and_has_a_name_to_itself(wsl):
    for folder in ("code/blog", "code/내 일", "code/-rf", "code/.hidden", "work/Blog", "private"):
        (wsl.home / folder).mkdir(parents=True)
    (wsl.home / "code/file").touch()
    (wsl.home / "code/out").symlink_to("../private")
    (wsl.home / "code/up").symlink_to("..")
    wsl.configure('projects = ["~/code", "~/work", "~/missing"]\n')
    found = {n: wsl.paths.abbreviate(each.folder) for n, each in projects.every(wsl.rt).items()}
    assert found == {
        "rf": "~/code/-rf",
        "blog": "~/code/blog",
        "내-일": "~/code/내 일",
        "blog-2": "~/work/Blog",
    }
    for name in ("..", "../private", "-rf", ".hidden", "blog/..", "/tmp", "out", "up", "file"):
        error = wsl.fails("agent", "start", f"wsl/{name}")
        assert "is not an agent's name" in error or "has no project" in error
    for name in ("..", "a/b", "-b", "a.lock", " "):
        assert "worktree: it must be" in wsl.fails("agent", "start", "blog", f"--worktree={name}")
    assert "too long" in wsl.fails("agent", "start", "blog", "--worktree", "fix-")
    assert "has no program '/bin/sh'" in wsl.fails("agent", "start", "blog", "--program", "/bin/sh")


def test_a_worktree_runs_nothing_of_the_repositorys_and_never_loses_work(wsl):
    files = {"post.md": "hello\n", ".gitattributes": "*.md filter=own\n*.up filter=users\n"}
    blog = repository(wsl.home / "blog", files | {"a.up": "loud\n"})
    (program := wsl.home / "program").write_text(f"#!/bin/sh\ntouch {wsl.home}/ran\n")
    program.chmod(0o755)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        (blog / ".git/hooks" / hook).symlink_to(program)
    (wsl.home / ".gitconfig").write_text('[filter "users"]\nsmudge = tr a-z A-Z\n')
    (blog / ".git/more").write_text(f'[filter "own"]\nprocess = {program}\nrequired = true\n')
    git(blog, "config", "includeIf.onbranch:relay/fix.path", "more")
    for setting in ("core.fsmonitor", "filter.own.smudge", "filter.users.smudge"):
        git(blog, "config", setting, program)

    tree = worktrees.prepare(wsl.rt, blog, "fix")
    assert tree == wsl.home / "blog-fix"
    assert [(tree / name).read_text() for name in ("post.md", "a.up")] == ["hello\n", "LOUD\n"]
    (tree / "post.md").write_text("work\n")
    assert (worktrees.prepare(wsl.rt, blog, "fix") / "post.md").read_text() == "work\n"
    assert not (wsl.home / "ran").exists()

    (blog / ".git/more").unlink()
    git(tree, "commit", "-am", "Work")
    shutil.rmtree(tree)
    assert (worktrees.prepare(wsl.rt, blog, "fix") / "post.md").read_text() == "work\n"

    (other := wsl.home / "blog-other").mkdir()
    for project, why in [(blog, "is no worktree"), (other, "no git repository")]:
        with pytest.raises(RelayError, match=why):
            worktrees.prepare(wsl.rt, project, "other")
    git(other, "init")
    with pytest.raises(RelayError, match="has none yet"):
        worktrees.prepare(wsl.rt, other, "fix")


@needs_tmux
def test_it_resumes_where_it_can_and_otherwise_starts_afresh(wsl):
    def restart(*arguments):
        wsl.ok("agent", "quit", arguments[0])
        return wsl.ok("agent", "start", *arguments).partition(".")[0]

    entry = '[agents.own]\ndevice = "wsl"\ncommand = ["claude", "--own"]\nfolder = "~/own"\n'
    repository(wsl.home / "own", {"a": "a"})
    with with_projects(wsl, entry):
        wsl.start()
        assert restart("blog", "--resume") == "wsl/blog has started afresh"
        assert wsl.ok("agent", "start", "blog") == "wsl/blog is running already"
        assert restart("blog", "--resume") == "wsl/blog has started in its last conversation"
        shutil.rmtree(wsl.home / "kept")
        assert restart("blog", "--resume") == "wsl/blog has started afresh"
        assert restart("own", "--worktree", "Fix") == "wsl/own-fix has started"
        assert restart("own-fix") == "wsl/own-fix has started"
        assert restart("own") == "wsl/own has started"
        assert restart("own", "--resume") == "wsl/own has started in its last conversation"
        assert all(each["can_start"] for each in wsl.rows("agents", "--json"))
    assert lines(wsl, "launches") == [
        *("blog blog", "blog blog --resume", "blog blog --resume", "blog blog"),
        *(*["own-fix own-fix --own"] * 2, "own own --own", "own own --own --resume"),
    ]


def test_a_resumed_conversation_is_held_to_its_users_defaults_or_own_command(wsl):
    def restraints(engine, *options):
        contact = {"transcript": str(transcript)}
        seat = Seat(engine, str(wsl.home), Process(1, 0), "c", contact=contact)
        return PROGRAMS[engine].restraints(wsl.rt, seat, [engine, *options])

    turn = '{"sandbox_policy":{"type":"%s"}}\n'
    (transcript := wsl.home / "transcript").write_text(turn % "read-only")
    assert restraints("codex") == restraints("claude") == []
    transcript.write_text(turn % "read-only" + turn % "danger-full-access")
    assert restraints("codex") == ["--sandbox=workspace-write", "--ask-for-approval=on-request"]
    assert restraints("codex", "-a", "untrusted") == ["--sandbox=workspace-write"]
    assert restraints("codex", "--yolo") == []

    # An inline table of several lines is TOML 1.1, which Codex reads.
    (wsl.home / ".codex").mkdir()
    strict = 'sandbox_mode = "read-only"\nfeatures = {\n  hooks = false,\n}\n'
    (wsl.home / ".codex/config.toml").write_text(strict)
    assert restraints("codex", "-a", "untrusted") == ["--sandbox=read-only"]
    assert "features.hooks" in PROGRAMS["codex"].obstacles(wsl.rt, [])[0]

    (wsl.home / ".claude").mkdir()
    (wsl.home / ".claude/settings.json").write_text('{"permissions": {"defaultMode": "manual"}}')
    assert restraints("claude") == ["--permission-mode=manual"]
    assert restraints("claude", "--permission-mode", "plan") == []
