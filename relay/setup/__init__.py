"""Setting a machine up, and checking it."""
