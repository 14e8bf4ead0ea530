"""What WSL needs before a service in it stays up."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from relay.errors import RelayError
from relay.features.setup.tools import run_tool
from relay.protocol.encoding import decode_saved

SWITCH_ON_SYSTEMD = (
    "Put systemd=true under [boot] in /etc/wsl.conf, run `wsl.exe --shutdown`, and open the "
    "distro again."
)
_TIMEOUTS = {"general": "instanceIdleTimeout", "wsl2": "vmIdleTimeout"}
_LARGEST = 1 << 20


def is_wsl(environ: Mapping[str, str]) -> bool:
    if environ.get("WSL_DISTRO_NAME"):
        return True
    try:  # The variable is missing over SSH.
        return b"microsoft" in Path("/proc/version").read_bytes().lower()
    except OSError:
        return False


def config_file(environ: Mapping[str, str]) -> Path | None:
    """Return the Windows user's `.wslconfig`, or None if Windows cannot be asked where it is."""
    # `/u` asks for UTF-16. Otherwise a Korean user name would come in the console's code page.
    asked = run_tool(environ, "cmd.exe", "/d", "/u", "/c", "echo", "%USERPROFILE%", timeout=10)
    profile = asked.output.decode("utf-16-le", "replace").strip()
    if asked.code != 0 or not profile.isprintable() or not profile:
        return None
    mapped = run_tool(environ, "wslpath", "-u", profile, timeout=10)
    return Path(mapped.text.rstrip("\n"), ".wslconfig") if mapped.code == 0 else None


def missing_lines(config: Path | None) -> list[str]:
    """Return what `.wslconfig` lacks before an idle distro keeps running."""
    text = ""
    if config is not None:
        with suppress(OSError, RelayError), config.open("rb") as file:
            text = decode_saved(file.read(_LARGEST), str(config))
    found, section = {}, ""
    for line in text.lower().splitlines():
        line = re.sub(r'[#;].*|[\s"]', "", line)
        if line.startswith("["):
            section = line.strip("[]")
        else:
            key, _, value = line.partition("=")
            found[section, key] = value
    return [
        f"{key}=-1 under [{section}]"
        for section, key in _TIMEOUTS.items()
        if found.get((section, key.lower())) != "-1"
    ]
