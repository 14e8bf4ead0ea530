"""Waking an agent when a message arrives: by a program, or by a paste into tmux."""
