"""The launchd agent and the systemd unit, filled in from the templates in `deploy/`."""

import os
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template

from relay.errors import RelayError
from relay.settings.paths import Paths, locating_variables
from relay.settings.plugin import plugin_folder
from relay.system.build import own_command

LABEL = "local.relay.daemon"
UNIT = "relay.service"
_PACKAGE = Path(__file__).parents[3]


def deploy_folder() -> Path:
    """A wheel carries it inside the package, and a clone has it beside the package."""
    packaged = _PACKAGE / "deploy"
    return packaged if packaged.is_dir() else _PACKAGE.parent / "deploy"


def service_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """Return all that the service gets of this shell: where things are, and never a setting."""
    paths = Paths.of(environ)
    folders = [part for part in environ.get("PATH", "").split(":") if os.path.isabs(part)]
    kept = {"HOME": str(paths.home), "PATH": ":".join(dict.fromkeys(folders)) or os.defpath}
    kept |= {name: environ[name] for name in ("LANG", "TMUX_TMPDIR") if environ.get(name)}
    kept |= locating_variables(environ)
    if (plugin := plugin_folder(environ)) != paths.plugin_env_file.parent:
        kept["TELEGRAM_STATE_DIR"] = str(plugin)
    return kept


def startup_errors(paths: Paths) -> Path:
    """Where launchd puts what the daemon prints before its log is open."""
    return paths.log.with_name("launchd.err")


def launchd_agent(environ: Mapping[str, str]) -> str:
    paths = Paths.of(environ)
    variables = service_environment(environ).items()
    return _fill(
        "launchd/relay.plist",
        label=LABEL,
        program="\n    ".join(f"<string>{_xml(word)}</string>" for word in own_command(environ)),
        environment="\n    ".join(
            f"<key>{name}</key>\n    <string>{_xml(value)}</string>" for name, value in variables
        ),
        umask=str(_umask()),
        home=_xml(str(paths.home)),
        errors=_xml(str(startup_errors(paths))),
    )


def systemd_unit(environ: Mapping[str, str]) -> str:
    words = own_command(environ)
    # systemd takes these characters in an argument, but not in the path of the program itself.
    if set(words[0]) & set("\"'\\$"):
        words.insert(0, "/usr/bin/env")
    variables = service_environment(environ).items()
    return _fill(
        f"systemd/{UNIT}",
        program=" ".join(_quoted(word).replace("$", "$$") for word in words),
        environment="\n".join(f"Environment={_quoted('='.join(pair))}" for pair in variables),
        umask=f"{_umask():04o}",
    )


def _umask() -> int:
    """The umask can only be read by setting it."""
    os.umask(mask := os.umask(0o077))
    return mask


def _fill(template: str, **values: str) -> str:
    return Template((deploy_folder() / template).read_text("utf-8")).substitute(values)


def _xml(text: str) -> str:
    return escape(_plain(text), quote=False)


def _quoted(text: str) -> str:
    return '"' + _plain(text).replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _plain(text: str) -> str:
    if any(char < " " or "\ud800" <= char <= "\udfff" for char in text):
        raise RelayError(
            f"a service file cannot hold {text[:200]!a}, which has a control character or is not "
            "UTF-8. Rename that folder, or take it off PATH."
        )
    return text
