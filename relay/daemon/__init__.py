"""The daemon: wiring and lifecycle."""
