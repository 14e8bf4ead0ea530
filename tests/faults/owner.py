"""The owner, who types orders and taps the real posts, and a stranger who taps too."""

import itertools
import math
import re
import time
from collections import defaultdict
from contextlib import contextmanager

from tests.faults.mishaps import within
from tests.faults.orders import CANCELLED

STRANGER = 42
_WAYS = ("no", "yes", "no", "yes", "no, and then yes", "away")
# A tap may be lost, so it is made again after this time.
_AGAIN_SECONDS = 5
# The post may be gone with a cleared chat, so after this time the owner goes to a terminal.
_TERMINAL_SECONDS = 20
# In so busy a chat a post can take a minute. A long run waits that long until it has seen these.
# `Hand over` takes two taps with an edit between them, which some runs have no time for.
BY_A_TAP = ("a tap on Stop", "going on by Go on")
_POST_SECONDS = 90


class Owner:
    def __init__(self, world):
        self._world, self._dice, self._telegram = world, world.dice("owner"), world.telegram
        self._ways, self._old_yeses = itertools.cycle(_WAYS), []
        # What to do about each stall, which is decided when it is first seen.
        self._moves = defaultdict(itertools.cycle(("Hand over", "Go on")).__next__)
        # The orders by the messages that gave them, and the posts that are dealt with.
        self._typed, self._seen = {}, set()
        # When each thing was last tried, and since when each order has needed the owner.
        self._tried, self._needy = {}, {}
        self._hushes = []

    @contextmanager
    def hushed(self, *, taps=True):
        """Type nothing, and yield whether relay has read all that was typed.

        Telegram itself loses what a rival confirms or a day outlasts, and a restore what follows
        its backup.
        """
        self._hushes.append(taps)
        try:
            yield within(30, self._telegram.has_no_unread)
        finally:
            self._hushes.remove(taps)

    def type(self, order):
        """Return False if that must wait."""
        words = f"{'' if order.host else '/next '}{order.destination}/api: {order.text}"
        with self._telegram.together():
            if self._hushes:
                return False
            self._world.orders[order.tag], order.code = order, 0
            self._typed[order.origin, self._telegram.say(order.origin, words)] = order
        self._world.seen["an order from the chat"] += 1
        return True

    def add_to(self, host, worker):
        self.type(self._world.orders.draft(host.origin, worker, by_owner=True, host=host.tag))

    def look(self):
        for device in self._world.upgraded:
            for post in self._telegram.messages(device.name):
                if post.keyboard and all(self._hushes) and (order := self._about(device, post)):
                    self._read(device.name, post, order)
        for order in self._world.orders.all():
            if not order.has_lapsed:
                self._needy.pop((order.tag, "expired"), None)
                self._help_at_a_terminal(order)
            elif order.by_owner and not (order.is_doomed or order.heard):
                self._retry(order)

    def _about(self, device, post):
        if order := self._typed.get((device.name, post.reply_to)):
            return order
        tag = re.search(r"order-\d+", post.words)
        return tag and self._world.orders[tag[0]]

    def _read(self, bot, post, order):
        buttons, is_new = post.buttons, (bot, post.id) not in self._seen
        self._seen.add((bot, post.id))
        if (look := (bot, post.id, *buttons)) not in self._seen:
            self._seen.add(look)
            self._needy.pop(order.tag, None)
        heirs = [label for label in buttons if label.startswith("→")]
        self._world.seen["a card"] += is_new and [*buttons] == ["Stop"]
        if "Allow" in buttons or "Yes" in buttons:
            if is_new and "unanswered" not in post.words:
                self._answer(bot, post, order)
        elif "Run" in buttons:
            self._tap(bot, post, "Run")
        elif "Stop" in buttons and _is_to_be_stopped(order):
            self._world.seen["a tap on Stop"] += self._tap(bot, post, "Stop")
        elif heirs:
            if self._tap(bot, post, self._dice.choice(heirs)):
                order.last_request = "Hand over"
        elif "Go on" in buttons:
            if self._is_due(*(stall := (order.tag, len(order.stints)))):
                order.last_request = self._moves[stall]
                self._tap(bot, post, order.last_request)
        elif "Hand over" in buttons and is_new and self._dice.random() < 0.3:
            self._tap(bot, post, "Hand over")

    def _tap(self, bot, post, label):
        if is_due := self._is_due(bot, post.id, label[0]):
            self._telegram.tap(bot, post, label)
        return is_due

    def _is_due(self, *what):
        if is_due := time.monotonic() > self._tried.get(what, -math.inf) + _AGAIN_SECONDS:
            self._tried[what] = time.monotonic()
        return is_due

    def _answer(self, bot, card, order):
        telegram, (yes, no, *_), way = self._telegram, card.buttons, next(self._ways)
        # None of these may count: a stranger's yes, a forged one, and one for an earlier question.
        telegram.tap(bot, card, yes, user=STRANGER)
        telegram.tap(bot, card, data=re.sub(r"\.\w+", f".{'0' * 16}", card.buttons[yes]))
        if self._old_yeses:
            telegram.tap(bot, card, data=self._dice.choice(self._old_yeses))
        if way.startswith("no"):
            telegram.tap(bot, card, no)
        if way.endswith("yes"):
            order.owner_said_yes = True
            self._old_yeses.append(card.buttons[yes])
            telegram.tap(bot, card, yes)

    def _help_at_a_terminal(self, order):
        """An order that no post offers to stop, such as a lead's at work, is stopped only here."""
        ends, now = order.ends, time.monotonic()
        stalled = [at for at, end in ends.items() if (end.activity, end.worker) == ("stalled", at)]
        if _is_to_be_stopped(order):
            patience = self._patience(order) if order.by_owner or stalled else 1
            at, words = order.origin, ("stop", order.id)
        elif stalled and not order.is_at_work:
            patience, at = self._patience(order), stalled[0]
            # Without `--with`, one that has just gone on and expired would be sent afresh.
            worker = self._dice.choice((at, self._dice.choice(self._world.upgraded).name))
            words = "retry", order.id, "--with", f"{worker}/api"
        else:
            self._needy.pop(order.tag, None)
            return
        if now > self._needy.setdefault(order.tag, now) + patience:
            del self._needy[order.tag]
            order.last_request = f"relay {words[0]}"
            self._world.spawn(lambda: self._world.callers[at].call(*words))

    def _patience(self, order):
        world = self._world
        wants_taps = not (world.options.short or all(world.seen[what] for what in BY_A_TAP))
        return _POST_SECONDS if wants_taps and order.by_owner else _TERMINAL_SECONDS

    def _retry(self, order):
        """Do as the post about an expired order says, once no device can be about to take it."""
        now, lapse = time.monotonic(), (order.tag, "expired")
        with self._telegram.together():
            if now > self._needy.setdefault(lapse, now) + _AGAIN_SECONDS and not self._hushes:
                del self._needy[lapse]
                self._telegram.say(order.origin, f"/retry_{order.id}")
                self._world.seen["a retry after expiry"] += 1


def _is_to_be_stopped(order):
    """A doomed order is stopped once it has met its script, and the stop is never repeated."""
    is_asked = CANCELLED in order.statuses or any(end.is_to_stop for end in order.ends.values())
    return order.is_doomed and order.id and not (order.steps or is_asked)
