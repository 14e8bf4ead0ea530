"""How a request to another service can fail before it leaves."""

import os
import socket
import ssl

from relay.errors import RelayError


class RequestFailed(RelayError):
    """A call that did not succeed. No text of one ever holds a token or a URL."""


class Unreachable(RequestFailed):
    """The request never left, so nothing happened."""


def unreachable(error: BaseException, service: str, *, through_proxy: bool) -> Unreachable:
    """Describe a failure to connect, without quoting it: it may hold a proxy's password."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return Unreachable(
            f"{service}'s certificate could not be verified ({error.verify_message}). If a proxy "
            "inspects TLS here, set RELAY_CA_FILE to its certificate. Check the clock, too."
        )
    cause = "it timed out" if isinstance(error, TimeoutError) else type(error).__name__
    if isinstance(error, socket.gaierror):
        cause = "its name did not resolve"
    elif isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError):
        cause = os.strerror(error.errno).lower()
    if through_proxy:
        return Unreachable(
            f"cannot reach {service} through the proxy ({cause}). "
            "Check RELAY_PROXY or HTTPS_PROXY, and its password."
        )
    return Unreachable(f"cannot reach {service} ({cause}). Check the network.")
