"""How work is shown in the chat: an order's card, trouble that needs the owner, watched turns."""
