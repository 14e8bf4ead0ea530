"""The commands that set a machine up and look after it."""
