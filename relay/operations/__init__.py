"""Everything that a user can ask for, typed and written once. Every face calls these."""
