"""Running git in a folder whose repository an agent can write to, settings and hooks included."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relay.errors import RelayError
from relay.settings.model import Settings
from relay.system.programs import Finished, run_program


@dataclass(frozen=True)
class Git:
    """It runs no hook and no file monitor. `settings` outrank those of the repository."""

    relay_settings: Settings
    environ: Mapping[str, str]
    folder: Path
    settings: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def attempt(self, *arguments: str, stdin: bytes = b"", timeout: float = 30) -> Finished:
        settings = ("core.hooksPath=/dev/null", "core.fsmonitor=", *self.settings)
        options = [word for setting in settings for word in ("-c", setting)]
        # A daemon that was started from inside git would be sent to that repository.
        environ = {k: v for k, v in self.environ.items() if not k.startswith("GIT_")}
        return run_program(
            self.relay_settings,
            environ,
            ["git", "--no-pager", "--no-optional-locks", *options, *arguments],
            stdin=stdin,
            timeout=timeout,
            cwd=self.folder,
            # A partial clone fetches what it lacks, by whichever program its settings name.
            extra_env={"GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C", **self.variables},
        )

    def run(self, *arguments: str, stdin: bytes = b"", timeout: float = 30) -> Finished:
        """Raise RelayError with git's complaint, unless it succeeds."""
        if (done := self.attempt(*arguments, stdin=stdin, timeout=timeout)).code != 0:
            raise RelayError(f"git {done.problem().rstrip('.')}.")
        return done

    def top(self) -> Path | None:
        """Return the top of the working tree that the folder lies in, if it lies in one."""
        done = self.attempt("rev-parse", "--is-inside-work-tree", "--show-cdup")
        if done.code != 0 and b"not a git repository" not in done.stderr:
            raise RelayError(f"git {done.problem().rstrip('.')}.")
        is_inside, _, way_up = done.text.partition("\n")
        return (self.folder / way_up).resolve() if is_inside == "true" else None

    def head(self) -> str | None:
        """Return the id of the last commit, if there is one."""
        return self.attempt("rev-parse", "--quiet", "--verify", "HEAD").text or None
