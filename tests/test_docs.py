"""The manual says what the code does."""

import re
import tomllib
import typing
from pathlib import Path

import click
import pytest
from pydantic import BaseModel, SecretStr

from relay.app import FEATURES
from relay.deferred import evaluate
from relay.main import ROOT
from relay.protocol.header import MessageType
from relay.protocol.states import TRANSITIONS
from relay.runtime import Runtime

TOP = Path(__file__).parent.parent
PAGES = [TOP / "README.md", *sorted((TOP / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?```|`[^`\n]*`(?!\])", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in (TOP / "docs").glob("*.md") if page.name not in readme] == []


def test_the_state_table_is_the_codes():
    table = TRANSITIONS[MessageType.ORDER]
    unanswered = {status.detail for status in table.values()} - {"answered", "joined"}
    rows = re.findall(
        r"(?m)^\| (.+) \| ([a-z ]+) \| `([A-Z]+ \w+)` \|$", (TOP / "docs/messages.md").read_text()
    )
    documented = {
        (detail, event): after
        for befores, event, after in rows
        for detail in (unanswered if "any but" in befores else re.findall(r"\w+", befores))
    }
    assert documented == {(s.detail, str(event)): str(after) for (s, event), after in table.items()}


def test_the_protocol_names_every_kind_of_envelope():
    protocol = (TOP / "docs/protocol.md").read_text()
    kinds = [kind for each in FEATURES if each.envelopes for kind in evaluate(each.envelopes)]
    assert [kind for kind in kinds if f"| `{kind}` |" not in protocol] == []


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if SecretStr not in typing.get_args(field.annotation):
                yield field.alias or name
                yield from keys_of(field.annotation)
    for inner in typing.get_args(annotation):
        yield from keys_of(inner)


def test_the_example_settings_are_complete_and_load(tmp_path):
    text = re.sub(r"(?m)^#(?=\S)", "", (TOP / "config/relay.example.toml").read_text())
    (tmp_path / "config").mkdir()
    (tmp_path / "config/relay.toml").write_text(text)
    (tmp_path / "bots.env").write_text((TOP / "config/env.example").read_text())
    settings = Runtime(FEATURES, {"HOME": str(tmp_path), "RELAY_HOME": str(tmp_path)}).settings
    keys = keys_of(type(settings))
    assert [key for key in keys if not re.search(rf"\b{key}( =|[].])", text)] == []
    assert settings.device == tomllib.loads(text)["device"]


def commands_under(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands_under(command, (*path, name))


def test_every_command_and_option_has_help():
    for path, command in commands_under(ROOT):
        options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
        assert command.help, path
        assert [option.name for option in options if not option.help] == [], path


def test_no_summary_is_cut_off_in_80_columns():
    for path, command in commands_under(ROOT):
        if isinstance(command, click.Group):
            assert (
                "..."
                not in command.get_help(click.Context(command, terminal_width=78)).partition(
                    "Commands:"
                )[2]
            ), path
