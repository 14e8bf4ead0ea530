"""What can be asked of messages."""
