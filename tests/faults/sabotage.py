"""Breaks the commit-before-acknowledge rule in one daemon, to show that the run notices."""

import threading
import time
from collections import deque
from contextlib import suppress

from relay.errors import StoreError
from relay.sync.intake import Intake
from relay.sync.parcel import Label

LAG_SECONDS = 2.0


def acknowledge_before_committing():
    """Acknowledge each envelope at once, and store it a moment later, still in order and once.

    Nothing goes wrong unless the daemon dies within that moment.
    """
    store, waiting = Intake.take, deque()

    def acknowledge(intake, peer, raw):
        waiting.append((time.monotonic() + LAG_SECONDS, intake, peer, raw))
        return Label.model_validate(raw).key

    def store_what_is_due():
        while True:
            time.sleep(0.1)
            due = [entry for entry in waiting.copy() if entry[0] < time.monotonic()]
            if due:
                with suppress(StoreError, OSError):
                    with due[0][1]._rt.db.transaction():
                        for _, intake, peer, raw in due:
                            store(intake, peer, raw)
                    for _ in due:
                        waiting.popleft()

    Intake.take = acknowledge
    threading.Thread(target=store_what_is_due, daemon=True).start()
