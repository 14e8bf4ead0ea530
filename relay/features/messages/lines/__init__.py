"""What the chat shows of a message."""
