"""Runs telegram-send or apprise against the simulator: `rival.py NAME API_URL ARGUMENT...`.

Neither has a setting for the API's address, so it is replaced once they are imported.
"""

import sys
from functools import partial


def refuse_the_internet(event: str, arguments: tuple) -> None:
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise PermissionError(f"{host} is not loopback")


sys.addaudithook(refuse_the_internet)
name, api = sys.argv.pop(1), f"{sys.argv.pop(1)}/bot"
if name == "telegram-send":
    import telegram
    from telegram_send.telegram_send import main

    telegram.Bot = partial(telegram.Bot, base_url=api)
else:
    from apprise.cli import main
    from apprise.plugins.telegram import NotifyTelegram

    NotifyTelegram.notify_url = api
main()
