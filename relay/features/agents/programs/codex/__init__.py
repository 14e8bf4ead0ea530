"""Codex, driven by its background server, or without one by callbacks and its transcript."""

ENGINE = "codex"
