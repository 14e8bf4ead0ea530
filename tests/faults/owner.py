"""Those who tap the buttons: the owner, who is sometimes away, and a stranger."""

import itertools
import re

STRANGER = 42
_NEWEST = 300
_WAYS = ("yes", "no", "yes", "no", "no, and then yes", "away")


class Phone:
    def __init__(self, world):
        self._world, self._dice = world, world.dice("phone")
        self._seen, self._old = set(), []
        self._ways = itertools.cycle(_WAYS)

    def look(self):
        for device in self._world.upgraded:
            for card in self._world.telegram.messages(device.name)[-_NEWEST:]:
                tag = re.search(r"order-\w+-\d+", card.text or "")
                if tag and len(card.buttons) == 2 and (device.name, card.id) not in self._seen:
                    self._seen.add((device.name, card.id))
                    self._answer(device.name, card, self._world.orders[tag[0]])

    def _answer(self, bot, card, order):
        telegram, (yes, no) = self._world.telegram, card.buttons
        if yes == "Run":  # The order came back with a backup, and the owner knows what was done.
            telegram.tap(bot, card, no if order.begun else yes)
            return
        way = "away" if order.script == "stay blocked" else next(self._ways)
        # None of these may count: a stranger's yes, a forged one, and one for an earlier question.
        telegram.tap(bot, card, yes, user=STRANGER)
        telegram.tap(bot, card, data=re.sub(r"\.\w+", f".{'0' * 16}", card.buttons[yes]))
        if self._old:
            telegram.tap(bot, card, data=self._dice.choice(self._old))
        if way.startswith("no"):
            telegram.tap(bot, card, no)
        if way.endswith("yes"):
            order.owner_said_yes = True
            self._old.append(card.buttons[yes])
            telegram.tap(bot, card, yes)
