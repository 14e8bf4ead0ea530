"""Settings files as people save them, and what is said about those that are wrong."""

import pytest

from relay.app import FEATURES
from relay.errors import SettingsError
from relay.runtime import Runtime
from relay.settings.network import proxy_url
from relay.settings.routing import owner_id, route

TOKEN = "1234567890:" + "Ab-_9" * 7
OTHER = "2234567890:AA" + "Z-_" * 11
ENV = f"# 윈도우 봇\nTELEGRAM_BOT_TOKEN_WSL={TOKEN}\nTELEGRAM_CHAT_ID=42\n"
TOML = '# 이 기계\ndevice = "본진"\n'


@pytest.fixture
def settings(tmp_path):
    def read(env=ENV, toml="", shared="", **environ):
        files = {"config/.env": env, "config/relay.toml": toml}
        for name, content in (files | {".claude/channels/telegram/.env": shared}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Runtime(
            FEATURES, {"HOME": str(tmp_path), "RELAY_HOME": str(tmp_path), **environ}
        ).settings

    return read


def refusal(action):
    with pytest.raises(SettingsError) as caught:
        action()
    assert TOKEN[11:25] not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp949", "utf-16"])
def test_any_encoding_and_line_end_reads_the_same(settings, encoding, newline):
    loaded = settings(*(text.replace("\n", newline).encode(encoding) for text in (ENV, TOML)))
    way = route("wsl", loaded)
    assert (way.bot.token, way.chat_id, loaded.here) == (TOKEN, 42, "macbook")


@pytest.mark.parametrize(
    "line",
    [
        "export {}={}",
        '{}="{}"',
        "{} = '{}'  # 주석",
        "{}=bot{}",
        "{}=“{}”",
        "{}={}\u200b",
        "  {}=\u00a0{} ",
        "some other tool's line\n{}={}",
    ],
)
def test_a_token_with_one_reading_is_mended(settings, line):
    env = line.format("TELEGRAM_BOT_TOKEN_WSL", TOKEN) + "\nTELEGRAM_CHAT_ID=42"
    assert route("wsl", settings(env)).bot.token == TOKEN


def test_half_a_token_is_named_and_not_echoed(settings):
    error = refusal(lambda: route("wsl", settings(ENV.replace(TOKEN, TOKEN[:30]))))
    assert "TELEGRAM_BOT_TOKEN_WSL (from " in error
    assert "not a whole bot token" in error


def test_an_open_quote_is_reported_by_its_line(settings):
    assert ".env, line 4" in refusal(
        lambda: settings(f'{ENV}TELEGRAM_BOT_TOKEN_MACBOOK="{TOKEN}\n')
    )


def test_the_ambiguous_tokens_never_route(settings):
    loaded = settings(f"TELEGRAM_BOT_TOKEN={TOKEN}\nTELEGRAM_PEER_BOT_TOKEN={OTHER}\n", TOML)
    for name in ("wsl", "macbook"):
        assert f"TELEGRAM_BOT_TOKEN_{name.upper()} is not set" in refusal(
            lambda name=name: route(name, loaded)
        )


def test_each_layer_outranks_those_below(settings):
    layers = {
        "RELAY_HISTORY_DAYS": "1",
        "env": "RELAY_HISTORY_DAYS=2",
        "toml": "history_days = 3",
        "shared": "RELAY_HISTORY_DAYS=4",
    }
    for expected in (1, 2, 3, 4):
        assert settings(**layers).history_days == expected
        del layers[next(iter(layers))]


def test_a_variable_sets_one_key_of_a_table(settings):
    loaded = settings(toml="[mailbox]\nread_seconds = 7", RELAY_MAILBOX__CHECK_SECONDS="2m")
    assert (loaded.mailbox.read_seconds, loaded.mailbox.check_seconds) == (7, 120)


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ('devise = "wsl"', "Did you mean device?"),
        ("[mailbox]\nread_secnds = 1", "Did you mean read_seconds?"),
        ('[mailbox]\ndevice = "wsl"', "top of the file"),
        ("device = “wsl”", "curly quotes"),
        ('```toml\ndevice = "wsl"\n```', "Remove the ``` lines"),
        ('device = "wls"', "Did you mean wsl?"),
        ('listen = "maybe"', "auto, true or false"),
        (f'TELEGRAM_BOT_TOKEN_WSL = "{TOKEN}"', "belong in an env file"),
        (f'history_days = "{TOKEN}"', "history_days (from "),
        ("[devices.pi]\naliases = []", "needs an emoji"),
        ('env_file = "nowhere"', "does not exist"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (2 << 20), "over 1 MiB"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_file_is_explained(settings, toml, said):
    assert said in refusal(lambda: settings(toml=toml))


def test_a_device_may_have_a_chat_of_its_own_and_the_owner_stays_a_person(settings):
    loaded = settings(ENV + "TELEGRAM_CHAT_ID_WSL=−1001234\n")
    assert (route("wsl", loaded).chat_id, owner_id(loaded)) == (-1001234, 42)
    assert "RELAY_OWNER_ID" in refusal(lambda: owner_id(settings(TELEGRAM_CHAT_ID="-5")))


@pytest.mark.parametrize(
    ("exempt", "used"),
    [("", True), ("gram.org", True), ("*", False), ("a.b, .telegram.org", False)],
)
def test_no_proxy_exempts_whole_names(settings, exempt, used):
    loaded = settings(HTTPS_PROXY="127.0.0.1:3128", NO_PROXY=exempt)
    assert proxy_url(loaded) == ("http://127.0.0.1:3128" if used else None)


def test_every_kind_of_secret_is_masked(settings):
    loaded = settings(RELAY_SECRET="sesame-1", RELAY_PROXY="http://me:p%40ssword@127.0.0.1:1")
    assert loaded.redact(f"{OTHER} sesame-1 p@ssword") == "<token> <secret> <secret>"
