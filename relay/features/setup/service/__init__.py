"""Keeping the daemon running in the background, under launchd or systemd."""
