"""Mail as notifications: reading it, and sorting it into topics."""
