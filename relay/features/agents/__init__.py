"""Waking an agent when a message arrives: by a program, or by a paste into tmux."""

from relay.feature import Feature

FEATURE = Feature(__name__, tasks="hooks:TASKS")
