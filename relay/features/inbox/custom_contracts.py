"""Contracts that users define, one TOML file each, with a JSON Schema and perhaps a program."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from relay.errors import RelayError, SettingsError, did_you_mean
from relay.features.inbox.contracts import Contract, Mode, Postponed, Verdict
from relay.features.inbox.letters import Invalid, Letter, parse_json
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.settings.fields import Arguments, Names, Section, Timeout
from relay.settings.sources import read_toml
from relay.system.programs import Stopped, run_program

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

TEMPLATE = """\
# The file's name is the topic's name. "*" stands for any agent.
from = ["main"]
to = ["cody"]
purpose = "What the receiver should do with it."
trigger = "When it is sent."

# A program that gets each valid envelope on standard input. Exit 0 moves the envelope to
# processed/, and any other code to failed/. With no handler, it waits for `relay inbox done`.
# handler = ["python3", "handle.py"]
# timeout = "60s"

# Days in processed/ before it goes to the trash.
# retention_days = 30

# One JSON Schema for each schema_version.
[versions.1]
schema = '''
{
  "type": "object",
  "required": ["summary"],
  "properties": {"summary": {"type": "string"}}
}
'''
"""


def _as_schema(value: object) -> object:
    try:
        return parse_json(value.encode()) if isinstance(value, str) else value
    except Invalid as error:
        raise ValueError(str(error)) from None


class _Version(Section):
    rules: Annotated[dict[str, Any], BeforeValidator(_as_schema)] = Field(alias="schema")


class _Definition(Section):
    senders: Names = Field(alias="from")
    to: Names
    purpose: str = ""
    trigger: str = ""
    handler: Arguments | None = None
    timeout: Timeout = 60
    retention_days: int | None = Field(None, ge=1)
    versions: dict[Annotated[int, Field(ge=1)], _Version] = Field(min_length=1)


class CustomContract(Contract):
    """A contract read from its file. Building one raises SettingsError if the file is wrong."""

    def __init__(self, rt: Runtime, name: str, path: Path) -> None:
        self._rt, self._path = rt, path
        self._definition = given = _read(path)
        self._validators = {
            number: _validator(version.rules, f"{path}: versions.{number}.schema")
            for number, version in given.versions.items()
        }
        self.name, self.purpose, self.trigger = name, given.purpose, given.trigger
        self.senders, self.receivers = tuple(given.senders), tuple(given.to)
        self.versions = tuple(sorted(given.versions))
        self.handler = rt.settings.redact(" ".join(given.handler)) if given.handler else None
        self.retention_days = days = given.retention_days
        self.retention = f"{days} days, then the trash" if days else "kept"
        self.is_kept = days is None

    def check_payload(self, payload: dict[str, Any], version: int) -> None:
        from referencing.exceptions import Unresolvable

        try:
            fault = next(iter(self._validators[version].iter_errors(payload)), None)
        except (Unresolvable, RecursionError):
            raise Postponed(
                f"{self._path}: a $ref in version {version} leads in a circle or out of the "
                "schema, and relay fetches nothing. Put what it names under $defs."
            ) from None
        if fault is not None:
            where = excerpt(".".join(map(str, ("payload", *fault.absolute_path))), 100)
            raise Invalid(f"{where}: {excerpt(fault.message, 300)}.")

    def schema(self, version: int) -> dict[str, Any]:
        return self._definition.versions[version].rules

    def handle(self, letter: Letter, mode: Mode) -> Verdict:
        command, rt = self._definition.handler, self._rt
        if command is None:
            return super().handle(letter, mode)
        if not mode.run_programs:
            return Verdict("pending", "a remote call runs no handler. Process it on that device.")
        if rt.db.recall(_started(letter)):
            return Verdict(
                "failed",
                "its handler was cut short, so the outcome is unknown. "
                "Check what it did, and use `relay inbox retry` if it should run again.",
            )
        if mode.dry_run:
            return Verdict("processed", "its handler would run.")
        rt.db.remember(_started(letter), True)
        try:
            done = run_program(
                rt.settings,
                rt.environ,
                command,
                stdin=letter.encode(),
                timeout=self._definition.timeout,
                cwd=self._path.parent,
                stop=mode.stop,
            )
        except Stopped:
            raise
        except RelayError as error:
            return Verdict("failed", f"its handler failed: {error}")
        if done.code != 0:
            return Verdict("failed", f"its handler {done.problem()}")
        return Verdict("processed")

    def after_move(self, letter: Letter) -> None:
        if self.handler is not None:
            self._rt.db.remember(_started(letter), None)


def _started(letter: Letter) -> str:
    return f"inbox.started.{letter.to}.{letter.id}"


def _read(path: Path) -> _Definition:
    try:
        return _Definition.model_validate(read_toml(path))
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the better thing to name.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if fault["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in _Definition.model_fields.items()]
            cause = f"no such key.{did_you_mean(key, known)}"
        raise SettingsError(
            f"{path}: {key}: {cause} `relay inbox new-topic` writes a file to compare it with."
        ) from None


def _validator(schema: dict[str, Any], where: str) -> "Validator":
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    dialect: type[Validator] = Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        dialect = validator_for(schema, dialect)
    try:
        dialect.check_schema(schema)
    except SchemaError as error:
        raise SettingsError(
            f"{where} is not a JSON Schema: {excerpt(error.message, 200)}. Correct it."
        ) from None
    # Without a registry of its own, the library would fetch a $ref from the network.
    return dialect(schema, registry=Registry(), format_checker=dialect.FORMAT_CHECKER)
