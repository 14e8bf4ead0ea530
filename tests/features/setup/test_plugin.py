import pytest

from relay.settings.plugin import plugin_uses_bot
from relay.settings.routing import bot_of

USUAL = ".claude/channels/telegram"


@pytest.mark.parametrize(
    ("variables", "files", "expected"),
    [
        ({}, {}, False),
        ({}, {f"{USUAL}/.env": "export TELEGRAM_BOT_TOKEN='{ours}'\r\n"}, True),
        ({}, {f"{USUAL}/.env": "TELEGRAM_BOT_TOKEN={ours}old"}, True),
        ({}, {f"{USUAL}/.env": "TELEGRAM_BOT_TOKEN={other}", f"{USUAL}/bot.pid": "1"}, False),
        ({}, {f"{USUAL}/.env": "TELEGRAM_BOT_TOKEN_MACBOOK={ours}"}, False),
        ({}, {f"{USUAL}/access.json": ""}, True),
        ({}, {f"{USUAL}/.env": "TELEGRAM_BOT_TOKEN=", f"{USUAL}/bot.pid": "1"}, True),
        ({"TELEGRAM_STATE_DIR": "~/t"}, {"t/.env": "TELEGRAM_BOT_TOKEN={ours}"}, True),
        ({"TELEGRAM_STATE_DIR": "~/t"}, {"t/.env": "TELEGRAM_BOT_TOKEN='{other}"}, True),
        ({"TELEGRAM_STATE_DIR": "~/t"}, {f"{USUAL}/bot.pid": "1"}, True),
        ({"CLAUDE_CONFIG_DIR": "~/c"}, {"c/channels/telegram/bot.pid": "1"}, True),
    ],
)
def test_the_plugin_is_assumed_wherever_it_may_be(macbook, telegram, variables, files, expected):
    ours, other = (telegram.bots[name].token for name in ("macbook", "wsl"))
    for name, text in files.items():
        (macbook.home / name).parent.mkdir(parents=True, exist_ok=True)
        (macbook.home / name).write_text(text.format(ours=ours, other=other))
    settings = macbook.rt.settings
    bot = bot_of("macbook", settings)
    assert plugin_uses_bot(settings, macbook.env | variables, bot) is expected
