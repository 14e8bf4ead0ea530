import json
import tomllib

import pytest

CLAUDE = {
    "model": "opus",
    "permissions": {"allow": ["Bash(ls)", "mcp__relay__send"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say 끝"}]}]},
}
CODEX = '# mine\nmodel = "big"  # really\n\n[mcp_servers.docs]\ncommand = "docs"\n'


def files_of(machine):
    found = [*machine.home.glob(".*"), *machine.home.glob(".*/**/*")]
    return {path: path.read_bytes() for path in found if path.is_file()}


def write(machine, name, text):
    (path := machine.home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def wsl(wsl):
    """Its PATH has nothing but two empty programs."""
    for name in ("claude", "codex"):
        write(wsl, f"bin/{name}", "").chmod(0o755)
    wsl.env["PATH"] = str(wsl.home / "bin")
    return wsl


def test_install_merges_can_be_repeated_and_is_undone_exactly(wsl):
    dotfile = write(
        wsl, "dotfiles/claude.json", json.dumps(CLAUDE, indent=2, ensure_ascii=False) + "\n"
    )
    (wsl.home / ".claude").mkdir()
    (wsl.home / ".claude/settings.json").symlink_to(dotfile)
    config = write(wsl, ".codex/config.toml", CODEX)
    before = files_of(wsl)

    assert "trust the hooks" in wsl.ok("agent", "install")
    settings = json.loads(dotfile.read_text())
    assert settings["hooks"]["Stop"][0] == CLAUDE["hooks"]["Stop"][0]
    assert "hook claude Stop" in settings["hooks"]["Stop"][1]["hooks"][0]["command"]
    assert settings["permissions"]["allow"].count("mcp__relay__send") == 1
    assert config.read_text().startswith(CODEX)
    server = tomllib.loads(config.read_text())["mcp_servers"]["relay"]
    assert server["tools"]["reply"] == {"approval_mode": "approve"}
    assert server["env"] == {"RELAY_HOME": str(wsl.home)}
    assert "name: relay" in (wsl.home / ".agents/skills/relay/SKILL.md").read_text()

    installed = files_of(wsl)
    assert wsl.ok("agent", "install").count("Nothing had to change") == 2
    assert files_of(wsl) == installed
    wsl.ok("agent", "uninstall")
    assert files_of(wsl) == before


def test_the_users_own_entry_and_later_changes_survive(wsl):
    own = {"mcpServers": {"relay": {"command": "relay", "args": ["mcp"]}}}
    state = write(wsl, ".claude.json", json.dumps(own))
    wsl.ok("agent", "install", "claude")
    assert not (wsl.home / ".codex").exists()
    settings = wsl.home / ".claude/settings.json"
    changed = json.loads(settings.read_text())
    changed["permissions"]["allow"].append("Bash(make)")
    settings.write_text(json.dumps(changed))
    wsl.ok("agent", "uninstall")
    assert json.loads(state.read_text()) == own
    assert json.loads(settings.read_text()) == {"permissions": {"allow": ["Bash(make)"]}}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".claude/settings.json", '{"model": 1,}', "line 1"),
        (".claude/settings.json", '{"hooks": {"Stop": "x"}}', "hooks.Stop should be a list"),
        (".claude.json", "[]", "should be in a table"),
        (".codex/config.toml", "model = ", "line 1"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_nothing_changes(wsl, name, text, words):
    write(wsl, name, text)
    before = files_of(wsl)
    error = wsl.fails("agent", "install")
    assert name in error
    assert words in error
    assert files_of(wsl) == before


def test_doctor_says_what_is_missing(wsl):
    def finding():
        return next(line for line in wsl.run("doctor").stdout.splitlines() if "Codex" in line)

    assert finding().startswith("skip")
    wsl.ok("agent", "install")
    assert finding().startswith("ok")
    (wsl.home / ".codex/hooks.json").write_text("{}")
    assert "hooks.json" in finding()
    assert "relay agent install" in finding()


def test_with_no_program_it_says_so(macbook):
    macbook.env["PATH"] = ""
    assert "is on PATH" in macbook.fails("agent", "install")
