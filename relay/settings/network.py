"""How to reach Telegram: the proxy, the trusted certificates and the IP version."""

import socket
import ssl
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from relay.errors import SettingsError
from relay.settings.model import Settings
from relay.settings.sources import Variable

_PROXY_SCHEMES = ("http", "socks4", "socks5")


def proxy_url(settings: Settings, url: str | None = None) -> str | None:
    """Return the proxy for `url` or the Bot API: `proxy`, else HTTPS_PROXY less NO_PROXY."""
    if settings.proxy is not None:
        return _checked(settings.proxy.get_secret_value(), "RELAY_PROXY")
    api = urlsplit(url or settings.api_url)
    proxy = proxy_variable(settings)
    if proxy is None or api.scheme != "https":
        return None
    exempt = settings.variable("NO_PROXY") or settings.variable("no_proxy")
    for entry in exempt.value.lower().replace(" ", "").split(",") if exempt else ():
        suffix = "." + entry.lstrip("*.")
        if entry == "*" or any(f".{host}".endswith(suffix) for host in (api.hostname, api.netloc)):
            return None
    return _checked(proxy.value, str(proxy))


def proxy_variable(settings: Settings) -> Variable | None:
    """Return the usual variable that names a proxy, in either of its spellings."""
    return settings.variable("HTTPS_PROXY") or settings.variable("https_proxy")


def _checked(url: str, source: str) -> str:
    # The proxy always resolves the name, so `socks5h` needs no scheme of its own.
    url = (url if "://" in url else f"http://{url}").replace("socks5h://", "socks5://", 1)
    try:
        parts = urlsplit(url)
        if parts.scheme in _PROXY_SCHEMES and parts.hostname and parts.port:
            return url
    except ValueError:
        pass
    raise SettingsError(
        f"{source} is not a usable proxy. Write it as http://HOST:PORT or socks5://HOST:PORT, "
        "with USER:PASSWORD@ before the host if it needs one."
    )


def tls_context(settings: Settings) -> ssl.SSLContext:
    """Return a verifying context that trusts the public authorities, and `ca_file` if it is set."""
    return _tls_context(settings.ca_file)


@cache
def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context(cafile=certifi.where())
    if ca_file is not None:
        try:
            context.load_verify_locations(ca_file)
        except OSError:
            raise SettingsError(
                f"RELAY_CA_FILE names {ca_file}, which is not a readable PEM certificate. "
                "Export the certificate again, in PEM (Base64) form."
            ) from None
    return context


def address_family(settings: Settings) -> socket.AddressFamily:
    return {"4": socket.AF_INET, "6": socket.AF_INET6}.get(settings.ip_version, socket.AF_UNSPEC)
