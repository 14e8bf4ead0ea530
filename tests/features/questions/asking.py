"""Asking from a process of its own, and finding the question in the chat."""

import itertools

from relay.sandbox.machine import eventually
from tests.machines import Forked

_numbers = itertools.count()


class Asker:
    """A running `relay ask`. Both of its streams go to one file."""

    def __init__(self, machine, *arguments):
        self._output = machine.home / f"asker-{next(_numbers)}.out"
        self._output.touch()
        self.process = Forked(machine.env, machine.home, self._output, ["ask", *arguments])

    @property
    def printed(self):
        return self._output.read_text().strip()

    @property
    def is_waiting(self):
        return self.process.poll() is None

    def result(self):
        """Wait for its end, and return the exit code and the last line."""
        return self.process.wait(), self.printed.splitlines()[-1]


def card(telegram, bot, text):
    """Wait for a post that holds the text and has buttons."""
    return eventually(lambda: (post := telegram.find(bot, text)) and post.buttons and post)


def ending(telegram, bot, post, words):
    """Wait until a card has no buttons, and its last line says these words."""

    def has_ended():
        now = telegram.message(bot, post.id)
        return not now.buttons and words in now.text.splitlines()[-1]

    eventually(has_ended)


def tap(telegram, bot, post, label="", **options):
    """Tap, and return what the phone then shows."""
    tapped = telegram.tap(bot, post, label, **options)
    eventually(lambda: tapped.answered)
    return tapped.text


def open_ids(machine):
    return [row["id"] for row in machine.rows("questions", "--json")]


def acquaint(asking, *others):
    """Start the daemons, and wait until the first has seen whether each other one listens."""
    for machine in (*others, asking):
        machine.launch()
    for machine in (*others, asking):
        machine.start()

    def seen():
        return {p["name"] for p in asking.one("status", "--json")["peers"] if p["last_seen"]}

    eventually(lambda: seen() >= {machine.name for machine in others})


def knows_listener(machine, peer):
    peers = machine.one("status", "--json")["peers"]
    return any(each["name"] == peer.name and each["listens"] for each in peers)
