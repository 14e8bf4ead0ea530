"""Messages in the chat: the owner's commands and orders."""
