import json
import random
import threading
import time
import tomllib
from pathlib import Path

import pytest

from relay.features.agents.joining import installation, toml_text
from relay.features.agents.joining.additions import Addition, SettingsFile
from relay.sandbox.machine import eventually
from relay.system.build import own_command
from tests.release.conftest import release, released  # noqa: F401 (fixtures)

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
    assert "hook claude SessionStart" in settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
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
    (wsl.home / "bin/relay").symlink_to(own_command({})[0])
    own = {"mcpServers": {"relay": {"command": "relay", "args": ["mcp"]}}}
    state = write(wsl, ".claude.json", json.dumps(own))
    wsl.ok("agent", "install", "claude")
    assert not (wsl.home / ".codex").exists()
    settings = wsl.home / ".claude/settings.json"
    changed = json.loads(settings.read_text())
    assert "mcp__relay__send" in changed["permissions"]["allow"]
    changed["permissions"]["allow"].append("Bash(make)")
    settings.write_text(json.dumps(changed))
    wsl.ok("agent", "uninstall")
    assert json.loads(state.read_text()) == own
    assert json.loads(settings.read_text()) == {"permissions": {"allow": ["Bash(make)"]}}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (".claude/settings.json", '{"model": 1,}', "line 1"),
        (
            ".claude/settings.json",
            '{"hooks": {"SessionStart": "x"}}',
            "hooks.SessionStart should be a list",
        ),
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


SHAPES = [
    'mcp_servers.docs.command = "npx"\nmodel = "x"\n# the end\n',
    'mcp_servers = {docs = {command = "npx"}}  # inline\nmodel = "x"\n',
    '[mcp_servers]\r\ndocs.command = "npx"\r\n\r\n# about tui\r\n[tui]\r\nbell = true\r\n',
    'notes = """\n[mcp_servers.relay]\n# no comment\n"""\n[[skills.config]]\npath = "a"\n',
    "# nothing but a comment\n",
]


@pytest.mark.parametrize("text", SHAPES)
def test_codexs_settings_and_comments_stay_in_any_layout(wsl, text):
    config, old = write(wsl, ".codex/config.toml", text), tomllib.loads(text)
    kept = wsl.one("agent", "install", "codex", "--json")["kept"]
    assert [path.read_bytes() for path in Path(kept).rglob("config.toml")] == [text.encode()]
    new = tomllib.loads(config.read_text())
    assert new["mcp_servers"].pop("relay")["tools"]["send"] == {"approval_mode": "approve"}
    assert new == {"mcp_servers": {}} | old
    later = b"\n# about my profile\n[profiles.mine]\nmodel = 'y'\n"
    config.write_bytes(config.read_bytes() + later)
    wsl.ok("agent", "uninstall", "codex")
    assert config.read_bytes() == text.encode() + later


def test_a_table_comes_and_goes_wherever_the_other_lines_stand():
    lines = [
        *("a = 1", "s.d.c = 'x' # why", "s = {d = {c = 1}}", "[s]", "[s.e]", "[[t]]", "[u.s]"),
        *("# note", "", "l = [\n  [1], # one\n]", "m = '''\n[s.relay]\n'''", "d.k = 2"),
    ]
    dice, tried = random.Random(1), 0
    while tried < 60:
        text = "".join(f"{line}\n" for line in dice.sample(lines, dice.randint(1, 7)))
        try:
            old = tomllib.loads(text)
        except tomllib.TOMLDecodeError:
            continue
        tried += 1
        new = old | {"s": old.get("s", {}) | {"relay": {"args": ["mcp"], "env": {"A": "한"}}}}
        assert tomllib.loads(added := toml_text.rewrite(text, new)) == new
        assert toml_text.rewrite(added, old) == text


def test_a_setting_that_ended_up_in_relays_table_is_not_deleted_with_it(wsl):
    wsl.ok("agent", "install", "codex")
    config = wsl.home / ".codex/config.toml"
    config.write_text(config.read_text() + 'model = "x"\n')
    before = files_of(wsl)
    assert "model stands in [mcp_servers.relay" in wsl.fails("agent", "uninstall", "codex")
    assert files_of(wsl) == before


def test_the_files_of_the_mod_are_listed_as_one_folder(wsl):
    listed = [row for row in wsl.ok("agent", "install", "claude").splitlines() if "-mod" in row]
    assert listed == [f"  changed {wsl.home}/.claude/skills/relay-mod"]


def test_what_claude_code_writes_under_its_lock_is_kept(wsl):
    state, lock = write(wsl, ".claude.json", "{}"), wsl.home / ".claude.json.lock"
    lock.mkdir()

    def claude():
        eventually((wsl.home / ".claude/settings.json").exists)
        time.sleep(0.2)
        state.write_text('{"numStartups": 2}')
        lock.rmdir()

    (writer := threading.Thread(target=claude)).start()
    wsl.ok("agent", "install", "claude")
    writer.join()
    assert json.loads(state.read_text()).keys() == {"numStartups", "mcpServers"}
    assert not lock.exists()


def test_a_file_that_changed_since_it_was_read_is_not_replaced(wsl):
    document = SettingsFile(state := write(wsl, ".claude.json", "{}"), whole=False)
    document.add(Addition(state, ("a",), 1))
    state.write_text('{"numStartups": 2}')
    assert not document.save(wsl.home / "copy")
    assert files_of(wsl) == {state: b'{"numStartups": 2}'}


def allowed(machine):
    settings = json.loads((machine.home / ".claude/settings.json").read_text())
    return settings.get("permissions", {}).get("allow", [])


OTHER = {"mcpServers": {"relay": {"command": "npx", "args": ["smart-home-relay", "mcp"]}}}
OTHER_TOML = '[mcp_servers.relay]\ncommand = "npx"\n'


@pytest.mark.parametrize("theirs", [OTHER, {"projects": {"/home/me/house": OTHER}}])
def test_another_server_named_relay_is_given_no_permission(wsl, theirs):
    state = write(wsl, ".claude.json", json.dumps(theirs))
    config = write(wsl, ".codex/config.toml", OTHER_TOML)
    assert wsl.run("agent", "install").stderr.count("another MCP server named relay") == 2
    assert (allowed(wsl), config.read_text()) == ([], OTHER_TOML)
    assert ".claude.json" in wsl.run("doctor").stdout
    wsl.ok("agent", "uninstall")
    assert json.loads(state.read_text()) == theirs


def test_a_projects_server_named_relay_is_off_while_the_permissions_are_given(wsl):
    def switched_off():
        settings = json.loads((wsl.home / ".claude/settings.json").read_text())
        return settings.get("disabledMcpjsonServers", [])

    wsl.ok("agent", "install", "claude")
    assert switched_off() == ["relay"]
    write(wsl, ".claude.json", json.dumps(OTHER))
    wsl.ok("agent", "install", "claude")
    assert (allowed(wsl), switched_off()) == ([], [])


def test_the_permissions_that_the_release_gave_another_server_are_taken_back(released, wsl):  # noqa: F811
    write(released, ".claude.json", json.dumps(OTHER))
    config = write(released, ".codex/config.toml", OTHER_TOML)
    wsl.env |= {name: released.env[name] for name in ("HOME", "RELAY_HOME")}
    for program in ("claude", "codex"):
        released.ok("agent", "install", program)
    assert allowed(released)
    assert "approve" in config.read_text()
    wsl.ok("agent", "install")
    assert (allowed(released), config.read_text()) == ([], OTHER_TOML)
    wsl.ok("agent", "uninstall")
    assert {path.name for path in files_of(released)} == {".claude.json", "config.toml"}


@pytest.mark.parametrize("before", ["{}", json.dumps(CLAUDE)])
def test_a_permission_that_the_user_withdrew_is_not_given_again(wsl, before):
    settings = write(wsl, ".claude/settings.json", before)
    wsl.ok("agent", "install")
    settings.write_text(settings.read_text().replace('"mcp__relay__send",', ""))
    config = wsl.home / ".codex/config.toml"
    approval = '[mcp_servers.relay.tools.send]\napproval_mode = "approve"\n'
    config.write_text(config.read_text().replace(approval, ""))
    # relay has moved, so its server's entry changes.
    (wsl.home / "bin/relay").symlink_to(own_command({})[0])
    for _ in range(2):
        wsl.ok("agent", "install")
        assert "mcp__relay__send" not in allowed(wsl)
        assert "mcp__relay__reply" in allowed(wsl)
        server = tomllib.loads(config.read_text())["mcp_servers"]["relay"]
        assert server["command"] == str(wsl.home / "bin/relay")
        assert {"send", "reply"} & server["tools"].keys() == {"reply"}
    assert "out of date" not in wsl.run("doctor").stdout


class Program:
    """An adapter whose list is whatever it is given."""

    engine, title, events = "claude", "A program", ()

    def __init__(self, *additions):
        self.additions = lambda *_: list(additions)


def test_whole_files_are_added_updated_and_taken_out_with_their_folders(wsl):
    (home := wsl.home / ".tool").mkdir()
    manifest = Addition(home / "mods/relay/.meta/plugin.json", (), '{"name":"relay"}')
    code, newer = (Addition(home / "mods/relay/hooks/a.js", (), text) for text in ("1", "2"))
    setting = Addition(home / "settings.json", ("hooks",), "old", is_item=True)
    for wanted in ([manifest, code, setting], [manifest, newer], [newer]):
        installation.install(wsl.rt, Program(*wanted), pytest.fail)
        assert files_of(wsl).keys() == {each.file for each in wanted}
        assert all(each.file.read_text() == each.value for each in wanted if not each.keys)
    installation.uninstall(wsl.rt, Program())
    assert list(home.iterdir()) == []
