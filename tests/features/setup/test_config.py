def listed(machine):
    found = machine.one("config", "--json")["settings"]
    return {setting["name"]: (setting["value"], setting["origin"]) for setting in found}


def test_each_setting_is_shown_with_the_place_that_won(macbook):
    macbook.configure(
        "history_days = 7\n[http]\nport = 1\n[devices.pi]\nemoji = '🥧'\n"
        "[[hooks]]\ncommand = ['say', '안녕']"
    )
    macbook.env["RELAY_LISTEN"] = "false"
    found, toml = listed(macbook), str(macbook.paths.toml)
    assert found["listen"] == (False, "the environment")
    assert found["http.port"] == (macbook.port, str(macbook.paths.env_file))
    assert found["history_days"] == (7, toml)
    assert found["hooks.1.command"] == (["say", "안녕"], toml)
    assert found["timezone"] == ("Asia/Seoul", "the default")
    assert found["TELEGRAM_BOT_TOKEN_PI"][0] is None
    assert "From the environment:\n  listen = false\n" in macbook.ok("config")


def test_no_secret_is_shown_wherever_it_stands(macbook, telegram):
    token = telegram.bots["wsl"].token
    macbook.set(
        RELAY_SECRET="s3c",
        RELAY_HTTP__TOKEN="bearer-hidden-0123456789",
        HTTPS_PROXY="http://me:hidden@127.0.0.1:9",
        WHOOING_ANYTHING="hidden",
        TELEGRAM_BOT_TOKEN_MACMINI="hidden-half",
        TELEGRAM_CHAT_ID_WSL=token,
    )
    macbook.configure(f"[[hooks]]\ncommand = ['curl', '{token}']")
    shown = macbook.ok("config") + macbook.ok("config", "--json")
    assert not any(secret in shown for secret in ("s3c", "hidden", token[12:]))


def test_equal_tokens_have_equal_fingerprints_however_they_were_pasted(macbook, wsl, telegram):
    wsl.set(TELEGRAM_BOT_TOKEN_WSL=f"bot{telegram.bots['wsl'].token}")
    here, there = listed(macbook), listed(wsl)
    assert here["TELEGRAM_BOT_TOKEN_WSL"][0] == there["TELEGRAM_BOT_TOKEN_WSL"][0]
    assert here["TELEGRAM_BOT_TOKEN_WSL"][0] != here["TELEGRAM_BOT_TOKEN_MACBOOK"][0]
