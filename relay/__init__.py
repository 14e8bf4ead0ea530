"""relay: messages between your machines and their agents, through Telegram."""

# The launcher imports this file on every call, so it imports nothing itself.
__version__ = "0.2.0"
__all__ = ["Client", "RelayError", "TimedOut"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from relay.client import Client
    from relay.errors import RelayError, TimedOut
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'relay' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("relay.client" if name == "Client" else "relay.errors"), name)
