"""Whether Claude Code and Codex are set up to join."""

from collections.abc import Iterator

from relay.errors import RelayError
from relay.features.agents import diagnosis
from relay.features.agents.joining import installation
from relay.features.setup.doctor.finding import Finding, fail, ok, skip, warn
from relay.runtime import Runtime


def check_programs(rt: Runtime) -> Iterator[Finding]:
    for adapter in installation.found(rt):
        name, install = adapter.title, f"`relay agent install {adapter.engine}`"
        try:
            if not installation.is_installed(rt, adapter):
                yield skip(name, f"its agents do not join. {install} lets them.")
            elif missing := installation.missing(rt, adapter):
                files = ", ".join(map(str, missing))
                yield warn(
                    name,
                    f"relay's entries in {files} are missing or out of date.",
                    f"Run {install}.",
                )
            elif not diagnosis.of_program(rt, adapter):
                yield ok(name, "is set up for relay")
            for problem in diagnosis.of_program(rt, adapter):
                yield fail(name, problem)
        except RelayError as error:
            yield fail(name, error)
