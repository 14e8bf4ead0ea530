"""Codex, driven by its background server, or without one by its hooks and its transcript."""

ENGINE = "codex"
