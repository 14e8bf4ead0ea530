"""The root command: which commands there are, and how a run ends."""

import importlib
import traceback
from collections.abc import Mapping, Sequence

import click

from relay import __version__
from relay.cli.console import OutputLost
from relay.cli.session import DURATION, Session
from relay.errors import RelayError, UsageError, did_you_mean

# A command's module is imported only when it runs, or for `relay --help`.
COMMANDS = {
    "Messages": {
        "send": "relay.cli.sending:send",
        "reply": "relay.cli.sending:reply",
        "recv": "relay.cli.receiving:recv",
        "wait": "relay.cli.receiving:wait",
        "show": "relay.cli.looking:show",
        "history": "relay.cli.looking:history",
        "retry": "relay.cli.sending:retry",
        "cancel": "relay.cli.sending:cancel",
    },
    "Agents": {
        "notify": "relay.cli.notify:notify",
        "board": "relay.cli.board:board",
        "inbox": "relay.cli.inbox:inbox",
        "jobs": "relay.cli.jobs:jobs",
        "web": "relay.cli.web:web",
    },
    "Money": {
        "balance": "relay.cli.finance:balance",
        "ledger": "relay.cli.finance:ledger",
        "settle": "relay.cli.finance:settle",
    },
    "Running relay": {
        "status": "relay.cli.status:status",
        "init": "relay.cli.init:init",
        "service": "relay.cli.service:service",
        "doctor": "relay.cli.doctor:doctor",
        "config": "relay.cli.config:config",
        "completion": "relay.cli.completion:completion",
    },
}
REMOTE_COMMANDS = ("board", "notify", "inbox", "status", "history", "jobs")
INTERRUPTED = 130
COMPLETE_VARIABLE = "_RELAY_COMPLETE"


class Root(click.Group):
    """Loads commands lazily, and lists them by section."""

    sections: Mapping[str, Mapping[str, str]] = COMMANDS

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in self.sections.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self.load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def load(self, name: str) -> click.Command:
        place = next(section[name] for section in self.sections.values() if name in section)
        module, _, attribute = place.partition(":")
        command: click.Command = getattr(importlib.import_module(module), attribute)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing and args[0] not in (known := self.list_commands(ctx)):
            ctx.fail(f"there is no command {args[0]!r}.{did_you_mean(args[0], known)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in self.sections.items():
            commands = ((name, self.get_command(ctx, name)) for name in section)
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(10), cmd.get_short_help_str(80)) for name, cmd in commands if cmd]
                )


def build(extra: Mapping[str, Mapping[str, str]] | None = None) -> Root:
    """Return the root command. `extra` adds the commands that live in higher layers."""

    @click.group("relay", cls=Root, context_settings={"help_option_names": ["-h", "--help"]})
    @click.option("--on", metavar="DEVICE", help=f"Run there: {', '.join(REMOTE_COMMANDS)}.")
    @click.option("--timeout", type=DURATION, help="How long a remote call may take (60 s).")
    @click.version_option(__version__, message="relay %(version)s")
    @click.pass_context
    def root(ctx: click.Context, on: str | None, timeout: float | None) -> None:
        """Messages between your machines and their agents, through Telegram.

        New here? `relay demo` needs no account, and `relay init` sets this machine up.
        """
        if on is not None and ctx.invoked_subcommand not in REMOTE_COMMANDS:
            raise UsageError(f"--on works only with: {', '.join(REMOTE_COMMANDS)}.")
        ctx.obj.on = on
        ctx.obj.timeout = timeout or ctx.obj.timeout

    root.sections = {
        title: {**section, **(extra or {}).get(title, {})} for title, section in COMMANDS.items()
    }
    return root


def run(
    root: click.Command, arguments: Sequence[str], session: Session, name: str = "relay"
) -> int:
    """Run one command line, and return its exit code. No failure escapes."""
    console, redact = session.console, session.rt.redact
    try:
        with root.make_context(name, list(arguments), obj=session, max_content_width=100) as ctx:
            root.invoke(ctx)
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
    except RelayError as error:
        console.err(f"ERROR: {redact(str(error))}")
        return error.exit_code
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except OutputLost as lost:
        if not isinstance(lost.__cause__, BrokenPipeError):  # `| head` has what it wanted.
            console.err("ERROR: standard output is closed or full, so nothing more was printed.")
        return 1
    except OSError as error:
        what = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        console.err(f"ERROR: {redact(what)}. Check the path and the disk.")
        return 1
    except Exception:
        report = redact(traceback.format_exc())
        console.err(f"ERROR: this is a fault in relay. Please report it.\n{report}")
        return 1
    return 0
