"""A message's way out: checked, recorded, and put in the outbox."""
