"""What the fork server imports once, so that each daemon of a test starts at once."""

from importlib import import_module

for module in ("main", "daemon.lifecycle", "daemon.wiring", "daemon.wiring_telegram"):
    import_module(f"relay.{module}")
