"""The only code that knows the Bot API."""
