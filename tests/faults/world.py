"""Four devices, the simulator and the cables, and the threads that act on them."""

import random
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack

from relay.protocol.times import HOUR
from relay.sandbox.machine import eventually
from tests.cable import Cable
from tests.faults import clocks
from tests.faults.agents import Agent
from tests.faults.callers import Callers
from tests.faults.devices import Device
from tests.faults.disks import disk_for
from tests.faults.ledger import Ledger
from tests.faults.order_book import OrderBook
from tests.faults.owner import Owner
from tests.faults.weather import Weather

_HURRY_SECONDS = 4


class World(ExitStack):
    """The hub has a direct lane to each of the others, who have none to each other."""

    hub, released = "macbook", "pi"

    def __init__(self, folder, options):
        super().__init__()
        self.folder, self.options = folder, options
        self.ledger, self.orders, self.agents = Ledger(), OrderBook(self), {}
        # How often each thing has happened that the agents and the owner must try.
        self.seen = Counter()
        self.devices, self.callers, self.disks, self.cables = {}, {}, {}, {}
        # Whatever fails the run, apart from the ledger's verdicts.
        self.troubles = []
        self.skipped = self._hurried_at = 0
        self._skipping = threading.Lock()

    def build(self):
        options = self.options
        clocks.create(self.folder / "clocks")
        self.telegram = self.enter_context(Weather(options.seed))
        self.owner = Owner(self)
        skews = self.dice("clocks").sample((-6 * HOUR, 0, 0, 6 * HOUR), 4)
        for name, skew in zip(clocks.NAMES, skews, strict=True):
            clocks.set_skew(name, skew)
            kind = {"is_released": name == self.released, "sabotaged": options.sabotage}
            device = Device(name, self.folder, self.telegram, **kind)
            self.devices[name] = device
            self.disks[name] = disk_for(device, may_mount=not options.no_mount)
            self.callback(self.disks[name].close)
            self.callback(device.close)
            # A queued file holds back what follows it for up to a minute.
            self.callers[name] = Callers(
                device, self.ledger, options.seed, queue_files=not options.short
            )
            self.agents[name] = Agent(self, device)
            self.callback(self.agents[name].close)
            if name != self.hub:
                self.cables[name] = self.enter_context(Cable(self.devices[self.hub].port))
                device.set(**{f"RELAY_DEVICES__{self.hub.upper()}__URL": self.cables[name].url})

    @property
    def upgraded(self):
        return [device for device in self.devices.values() if not device.is_released]

    def dice(self, purpose):
        return random.Random(f"{self.options.seed} {purpose}")

    def skip(self, seconds):
        """Let time pass at once, for Telegram and every machine."""
        with self._skipping:
            clocks.skip(seconds)
            self.skipped += seconds

    def hurry(self, seconds):
        """Skip an agent's wait, but seldom: a call between devices has a minute for its answer."""
        if time.monotonic() > self._hurried_at + _HURRY_SECONDS:
            self._hurried_at = time.monotonic()
            self.skip(seconds)

    def spawn(self, work):
        def guarded():
            try:
                work()
            except Exception:
                self.troubles.append(f"the run itself failed:\n{traceback.format_exc()}")

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def revive(self, device):
        """Start a daemon as a service manager would: again and again, while its disk is full."""

        def is_up():
            if device.daemon is not None and not device.is_running():
                if device.full_until < device.launched_at:
                    self.troubles.append(f"{device.name}'s daemon ended by itself")
                device.daemon = None
                time.sleep(0.5)
            if device.daemon is None:
                device.launch()
            return device.health()

        eventually(is_up, 120)
