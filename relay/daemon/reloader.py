"""Noticing that the settings files have changed."""

import os
import threading
from pathlib import Path

from relay.daemon import logfile
from relay.errors import RelayError
from relay.runtime import Runtime
from relay.system.logs import log

PART = "settings"


class Reloader:
    """Puts changed settings in force, and keeps the last good ones if the new ones are bad."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._lock = threading.Lock()
        self._stamps: list[object] = []
        # Whether the settings in force are those of the files.
        self.is_sound = True
        self.refresh()

    def is_stale(self) -> bool:
        return self._stamps != self._read_stamps()

    def refresh(self) -> None:
        rt = self._rt
        with self._lock:
            stamps = self._read_stamps()
            if stamps == self._stamps:
                return
            first, self._stamps = not self._stamps, stamps
            try:
                settings = rt.load_settings(rt.environ)
                settings.require_device()
                if settings.sources != rt.settings.sources:
                    rt.adopt(settings)
                    log.info("settings.reloaded")
                logfile.set_level(settings.log_level)
                for take_note in rt.gather(lambda feature: feature.on_settings):
                    take_note(rt)
            except RelayError as error:
                self.is_sound = False
                rt.health.failed(PART, f"{error} The daemon keeps its last good settings.")
            else:
                self.is_sound = True
                if not first:
                    rt.health.succeeded(PART)

    def _read_stamps(self) -> list[object]:
        return [_stamp(path) for path in self._rt.settings.sources.files]


def _stamp(path: Path) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
