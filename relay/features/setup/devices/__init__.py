"""Adding, inviting, renaming and removing devices."""
