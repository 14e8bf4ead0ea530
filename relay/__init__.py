"""relay: messages between your machines and their agents, through Telegram."""

# The launcher imports this file on every call, so it imports nothing itself.
__version__ = "0.1.0"
