"""The root command: which commands there are, and how a run ends."""

from collections.abc import Generator, Sequence
from importlib import import_module
from typing import Any

import click

from relay import __version__
from relay.errors import Crashed, UsageError, did_you_mean
from relay.faces.cli.console import OutputLost
from relay.faces.cli.session import DURATION, Session
from relay.feature import Feature
from relay.operations.dispatch import classify
from relay.operations.registry import remote_commands
from relay.operations.steps import Steps, block

INTERRUPTED = 130
COMPLETE_VARIABLE = "_RELAY_COMPLETE"


class Root(click.Group):
    """Lists the features' commands by section, and imports one only when it is needed."""

    def __init__(self, *args: Any, features: Sequence[Feature], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sections: dict[str, list[str]] = {}
        self._places: dict[str, str] = {}
        for feature in features:
            for title, references in feature.commands.items():
                for reference in references:
                    module, _, name = reference.partition(":")
                    self._sections.setdefault(title, []).append(name)
                    self._places[name] = f"{feature.package}.{module}"

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._places)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.load(cmd_name) if cmd_name in self._places else None

    def load(self, name: str) -> click.Command:
        command: click.Command = getattr(import_module(self._places[name]), name)
        return command

    def remote_commands(self) -> str:
        """Name the commands that take `--on`, which their operations declare."""
        for name in self._places:
            self.load(name)
        return ", ".join(name for name in self._places if name in remote_commands())

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and args[0] not in (known := self.list_commands(ctx)):
            ctx.fail(f"there is no command {args[0]!r}.{did_you_mean(args[0], known)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in self._sections.items():
            commands = ((name, self.get_command(ctx, name)) for name in section)
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(10), cmd.get_short_help_str(80))
                        for name, cmd in commands
                        if cmd and not cmd.hidden
                    ]
                )
        formatter.write_paragraph()
        formatter.write_text(f"--on works with: {self.remote_commands()}.")


def build(features: Sequence[Feature]) -> Root:

    @click.group(
        "relay",
        cls=Root,
        features=features,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    @click.option("--on", metavar="DEVICE", help="Run the command on that device.")
    @click.option("--timeout", type=DURATION, help="How long a remote call may take (60 s).")
    @click.version_option(__version__, message="relay %(version)s")
    @click.pass_context
    def root(ctx: click.Context, on: str | None, timeout: float | None) -> None:
        """Messages between your machines and their agents, through Telegram.

        New here? `relay demo` needs no account, and `relay init` sets this machine up.
        """
        if on is not None and ctx.invoked_subcommand not in remote_commands():
            raise UsageError(f"--on works only with: {root.remote_commands()}.")
        ctx.obj.on = on
        ctx.obj.timeout = timeout or ctx.obj.timeout

    return root


def run(root: click.Command, arguments: Sequence[str], session: Session) -> int:
    """Run one command line in this thread, and return its exit code."""
    return block(steps(root, arguments, session))


def steps(
    root: click.Command, arguments: Sequence[str], session: Session, name: str = "relay"
) -> Steps[int]:
    """No failure escapes. A command that may wait is itself a generator of steps."""
    console, redact = session.console, session.rt.redact
    try:
        with root.make_context(name, list(arguments), obj=session, max_content_width=100) as ctx:
            rest = root.invoke(ctx)
        if isinstance(rest, Generator):
            yield from rest
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        console.err(error.format_message())
        return UsageError.exit_code
    except click.ClickException as error:
        where = getattr(error, "ctx", None)
        hint = f" See `{where.command_path} --help`." if where else ""
        console.err(f"ERROR: {redact(error.format_message())}{hint}")
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except OutputLost as lost:
        if not isinstance(lost.__cause__, BrokenPipeError):  # `| head` has what it wanted.
            console.err("ERROR: standard output is closed or full, so nothing more was printed.")
        return 1
    except Exception as error:
        failure = classify(session.rt, error)
        console.err(f"ERROR: {failure}")
        if isinstance(failure, Crashed):
            console.err(failure.report)
        return failure.exit_code
    return 0
