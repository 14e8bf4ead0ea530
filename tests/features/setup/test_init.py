"""`relay init`, from an empty home and from the env file that a user already has."""

import json
import shutil
import tomllib

import pytest

from relay.sandbox.telegram import GROUP, OWNER
from relay.settings.routing import token_variable
from tests.features.setup.checking import Terminal, diagnose, failures


@pytest.fixture
def new(macbook, telegram):
    """A machine with no settings at all."""
    shutil.rmtree(macbook.paths.config)
    macbook.env["RELAY_API_URL"] = telegram.url
    return macbook


@pytest.fixture
def tokens(telegram):
    return {token_variable(name): bot.token for name, bot in telegram.bots.items()}


def write_env(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text("".join(f"export {name}={value}\r\n" for name, value in variables.items()))
    return path


def toml(machine):
    return tomllib.loads(machine.paths.toml.read_text())


def written(machine):
    return "".join(path.read_text() for path in machine.paths.config.glob("*"))


def works_from_files_alone(machine):
    machine.env = {k: v for k, v in machine.env.items() if k in ("PATH", "HOME", "RELAY_HOME")}
    assert "127.0.0.1" in machine.ok("config")
    return not failures(diagnose(machine))


def test_a_person_goes_from_nothing_to_settings_that_work(new, telegram):
    bots, terminal = telegram.bots, Terminal(new, "init")
    terminal.answer("Which device", "macbok")
    terminal.answer("Which device", "본진")
    terminal.answer("macbook's bot", bots["macbook"].token[:20])
    terminal.answer("macbook's bot", f"“bot{bots['macbook'].token}”")
    terminal.answer("wsl's bot (", bots["macbook"].token)
    terminal.answer("wsl's bot (", bots["wsl"].token)
    terminal.answer("macmini's bot", "")
    terminal.answer("other program", "")
    terminal.answer("send it /start", "12")
    terminal.answer("send it /start", "")
    terminal.wait_for("No message from you yet")
    telegram.say("macbook", "hello", user=42)
    telegram.say("macbook", "/start")
    terminal.answer("send it /start", "")
    terminal.answer("user id 42?", "")
    terminal.answer(f"user id {OWNER}?", "")
    terminal.answer("press Enter, then y", "")
    terminal.answer("user id 42?", "")
    terminal.answer(f"user id {OWNER}?", "y")
    assert terminal.finish() == 0
    assert not any(bot.token[:20] in terminal.screen for bot in bots.values())
    assert "has topics off" in terminal.screen
    assert toml(new) == {"device": "macbook", "listen": "auto"}
    assert {path.stat().st_mode & 0o777 for path in new.paths.config.iterdir()} == {0o600}
    assert not any("offset" in call.params for call in telegram.calls("getUpdates"))
    assert works_from_files_alone(new)


def test_an_existing_env_file_is_neither_edited_nor_copied(new, tokens):
    theirs = write_env(new.paths.plugin_env_file, **tokens, TELEGRAM_CHAT_ID=OWNER)
    before = theirs.read_bytes()
    new.env |= tokens
    new.ok("init", "mac", "--yes")
    assert theirs.read_bytes() == before
    assert "TELEGRAM_" not in written(new)
    assert "nothing needed changing" in new.ok("init")
    assert works_from_files_alone(new)


@pytest.mark.parametrize("options", [("--env-file", "봇 설정/.env"), ()])
def test_an_env_file_elsewhere_is_pointed_at(new, tokens, options):
    write_env(new.home / "봇 설정/.env", **tokens, TELEGRAM_CHAT_ID=OWNER)
    if not options:
        new.env["TELEGRAM_STATE_DIR"] = str(new.home / "봇 설정")
    new.ok("init", "wsl", *options)
    assert toml(new)["env_file"] == "~/봇 설정/.env"
    assert works_from_files_alone(new)


def test_unattended_it_takes_tokens_from_the_environment_and_ids_from_flags(new, tokens):
    assert "TELEGRAM_BOT_TOKEN_WSL is not set" in new.fails("init", "wsl", "--yes")
    new.env |= tokens | {"RELAY_SECRET": "it's #1 \\ ${HOME}"}
    assert "--chat-id" in new.fails("init", "wsl", "--yes")
    assert "--owner-id" in new.fails("init", "wsl", "--yes", "--chat-id", GROUP)
    assert not new.paths.config.exists()
    new.ok("init", "wsl", "-y", "--chat-id", GROUP, "--owner-id", OWNER, "--listen", "false")
    assert toml(new) == {"device": "wsl", "listen": False, "owner_id": OWNER}
    assert works_from_files_alone(new)
    assert new.rt.settings.secret.get_secret_value() == "it's #1 \\ ${HOME}"


def test_whoever_wrote_to_the_bot_does_not_become_the_owner_unasked(new, tokens, telegram):
    new.env |= tokens
    telegram.say("wsl", "hello", user=42)
    assert "--chat-id" in new.fails("init", "wsl")


def test_the_plugins_updates_are_never_polled_and_its_owner_is_offered(new, tokens, telegram):
    path = write_env(
        new.paths.plugin_env_file, **tokens, TELEGRAM_BOT_TOKEN=telegram.bots["wsl"].token
    )
    path.with_name("access.json").write_text(json.dumps({"allowFrom": [str(OWNER)]}))
    new.ok("init", "wsl", stdin="\ny\n")
    assert (toml(new)["listen"], telegram.count("getUpdates")) == (False, 0)
    assert f"TELEGRAM_CHAT_ID={OWNER}" in written(new)


def test_a_further_bot_is_offered_when_another_program_polls_this_one(new, tokens, telegram):
    new.env |= tokens
    used, further = telegram.bots["wsl"].token, telegram.add_bot("further").token
    out = new.ok("init", "wsl", "--chat-id", OWNER, stdin=f"y\n{used}\n{further}\n")
    assert "is wsl's bot" in out
    assert f"RELAY_CHAT_TOKEN={further}" in written(new)


def test_saying_that_the_plugin_is_gone_overrules_its_leftovers(macbook):
    write_env(macbook.paths.plugin_env_file).with_name("bot.pid").touch()
    macbook.ok("init", stdin="n\n")
    assert toml(macbook)["listen"] is True


def test_a_revoked_token_stops_it_only_if_it_is_this_devices(macbook, telegram):
    telegram.bots["wsl"].revoked = True
    assert "TELEGRAM_BOT_TOKEN_WSL" in macbook.fails("init", "wsl", "-y")
    assert not macbook.paths.toml.exists()
    done = macbook.run("init", "macbook", "-y")
    assert (done.returncode, "WARNING: Telegram refused" in done.stderr) == (0, True)


def test_a_chat_that_the_bot_cannot_see_is_refused(new, tokens):
    new.env |= tokens
    assert "press Start" in new.fails("init", "wsl", "-y", "--chat-id", 4242)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp949"])
def test_a_value_is_replaced_only_with_leave_and_the_rest_is_kept(macbook, encoding):
    macbook.set(RELAY_DEVICE="")
    before = "# 내 설정\r\ndevice = 'wsl'\r\n[http]\r\nhost = '::1'\r\n".encode(encoding)
    (dotfile := macbook.home / "dotfile").write_bytes(before)
    macbook.paths.toml.symlink_to(dotfile)
    assert 'replace device = "wsl" with "macbook"' in macbook.fails("init", "macbook", "-y")
    macbook.fails("init", "macbook", stdin="\n\n")
    assert dotfile.read_bytes() == before
    macbook.ok("init", "macbook", "--force")
    assert toml(macbook) == {"device": "macbook", "listen": "auto", "http": {"host": "::1"}}
    assert "# 내 설정" in dotfile.read_text()
    assert (macbook.paths.config / "relay.toml.bak").read_bytes() == before


def test_a_later_run_adds_to_its_own_env_file_and_to_no_other(new, tokens, telegram):
    wsl, macmini = telegram.bots["wsl"].token, telegram.bots["macmini"].token
    new.ok("init", "wsl", "--chat-id", OWNER, stdin=f"{wsl}\n")
    new.ok("init", stdin=f"\n{macmini}\n")
    assert wsl in written(new)
    assert macmini in written(new)

    before = write_env(new.paths.env_file, TELEGRAM_BOT_TOKEN_WSL=wsl).read_bytes()
    error = new.fails("init", "--chat-id", OWNER, stdin=f"\n{macmini}\n")
    assert f"TELEGRAM_CHAT_ID={OWNER}" in error
    assert (macmini in error, new.paths.env_file.read_bytes()) == (False, before)


def test_an_env_file_that_others_can_read_is_pointed_out(macbook):
    macbook.paths.env_file.chmod(0o644)
    assert "chmod go-rwx" in macbook.run("init", "-y").stderr


def test_before_init_the_other_commands_point_to_it(new, systemd):
    assert "relay init" in new.fails("service", "install")
    assert failures(diagnose(new)) == {"settings"}


def test_a_variable_that_outranks_the_new_file_is_pointed_out(macbook):
    assert "RELAY_DEVICE (from" in macbook.run("init", "wsl", "-y").stderr
