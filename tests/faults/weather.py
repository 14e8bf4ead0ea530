"""The simulator, with a count of how often each kind of failure struck each method."""

from collections import Counter
from contextlib import contextmanager

from relay.sandbox.telegram import OWNER, Fault, Simulator
from relay.sandbox.telegram.faults import Rule
from tests.faults import clocks

# The methods that carry messages.
METHODS = (
    "deleteMessage",
    "download",
    "editMessageMedia",
    "getChat",
    "getFile",
    "getMe",
    "getUpdates",
    "getWebhookInfo",
    "pinChatMessage",
    "sendDocument",
    "sendMessage",
    "setMyCommands",
    "unpinChatMessage",
)
FAILURES = {
    "lost answer": [Fault.lost_answer()],
    "hang-up": [Fault.hang_up(), Fault.late(1.5)],
    "429": [Fault.flood(1), Fault.flood(2)],
    "502": [Fault.bad_gateway(), Fault.bad_gateway(acted=True)],
}
# The share of calls that fail.
DRIZZLE, STORM = 0.02, 0.4
_ENDLESS = 1 << 60


class Weather(Simulator):
    def __init__(self, seed):
        super().__init__(clocks.NAMES, flood_limits=True)
        self.random.seed(seed)
        self.stale_pins = True
        self.round_trip = 0.04
        self._rules = []
        for bot in self.bots.values():
            bot.bot_to_bot = True

    def ambush(self, method, failure):
        """Strike the next call of a method. Chance alone would miss those that are seldom used."""
        self._add(method, failure, FAILURES[failure][0], times=1, chance=1)

    def stall(self, method, bot):
        """Never answer the next such call. Return a function that says whether it has come."""
        self._faults.add(rule := Rule(Fault.stall(), method, bot, 1, 1))
        return lambda: not rule.times

    def has_no_unread(self):
        """Whether the daemons have confirmed all that the owner has typed and tapped."""
        with self.together():
            waiting = [each.body for bot in self.bots.values() for each in bot.updates._pending]
        parts = (body.get("message") or body.get("callback_query") or {} for body in waiting)
        return not any(part.get("from", {}).get("id") == OWNER for part in parts)

    def start_drizzle(self):
        for method in METHODS:
            for failure, faults in FAILURES.items():
                for fault in faults:
                    self._add(method, failure, fault, times=_ENDLESS, chance=0)
        self._set_share(DRIZZLE)

    @contextmanager
    def storm(self):
        self._set_share(STORM)
        try:
            yield
        finally:
            self._set_share(DRIZZLE)

    def strikes(self):
        """Count the calls that were struck, by method and failure."""
        counts = Counter()
        for failure, rule, times in self._rules:
            counts[rule.method, failure] += times - rule.times
        return counts

    def _add(self, method, failure, fault, *, times, chance):
        rule = Rule(fault, method, None, times, chance)
        self._rules.append((failure, rule, times))
        self._faults.add(rule)

    def _set_share(self, share):
        for failure, rule, times in self._rules:
            if times == _ENDLESS:
                rule.chance = share / len(FAILURES) / len(FAILURES[failure])
