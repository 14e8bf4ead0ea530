"""The owner's side of the Telegram chat."""
