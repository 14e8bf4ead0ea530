"""The release's commands, flags, exit codes, JSON keys, settings, tools and routes remain."""

import json
import re
import subprocess

import click

from relay.main import ROOT
from relay.sandbox.machine import eventually
from tests.release.released import ask_release, release_folder
from tests.release.story import LATER_VIEWS, VIEWS, Story, leaves
from tests.release.web import ask

COMMANDS = """
import click, json
from relay.main import ROOT
print(json.dumps(click.Context(ROOT).to_info_dict()["command"], default=str))
"""
ROUTES = """
import json, os
from relay.app import FEATURES
from relay.faces.web.openapi import document
from relay.runtime import Runtime
print(json.dumps(document(Runtime(FEATURES, os.environ))))
"""


def spellings(command, path=("relay",)):
    """Yield each command, flag and choice that can be typed, and whether a flag takes a value."""
    yield path
    arguments = [each for each in command["params"] if each["param_type_name"] == "argument"]
    for place, _ in enumerate(arguments):
        yield *path, place
    for option in command["params"]:
        is_shown = option not in arguments and not option["hidden"]
        for flag in option["opts"] + option["secondary_opts"] if is_shown else ():
            yield *path, flag, option["is_flag"]
            yield from ((*path, flag, choice) for choice in option["type"].get("choices", ()))
    for name, inner in command.get("commands", {}).items():
        if not inner["hidden"]:
            yield from spellings(inner, (*path, name))


def test_every_command_and_flag(released):
    old = set(spellings(json.loads(ask_release(COMMANDS, released.env))))
    assert ("relay", "board", "done", "--outcome", "succeeded") in old
    assert old - set(spellings(click.Context(ROOT).to_info_dict()["command"])) == set()


def json_keys(machine):
    story = Story(machine).tell().go_on()
    story.step("send", "wsl", "wsl", "명령", "left open")
    others = ["status"], ["jobs"], ["inbox", "topics"], ["config"], ["doctor"]
    for view in (*VIEWS, *LATER_VIEWS, *others):
        story.step(*view, "--json")
    story.step("restore", "--json", "saved.tar.gz")
    return {
        (number, words[0], *(key for key in path if isinstance(key, str)))
        for number, (words, printed) in enumerate(story.outcomes)
        for whole, _ in leaves(printed)
        for path in (whole[:length] for length in range(len(whole) + 1))
    }


def test_every_exit_code_and_json_key(released, wsl):
    old = json_keys(released)
    assert len(old) > 400
    assert old - json_keys(wsl) == set()


def test_every_setting_keeps_its_meaning_and_its_default(released, wsl):
    example = (release_folder() / "config/relay.example.toml").read_text()
    example = re.sub(r"(?m)^#(?=\S)", "", example)

    def in_force(machine, toml):
        machine.configure(toml)
        machine.set(RELAY_HTTP__PORT="")
        (machine.home / "bots.env").touch()
        shown = machine.ok("config", "--json").replace(str(machine.home), "~")
        return {each["name"]: each["value"] for each in json.loads(shown)["settings"]}

    for toml in ("", example):
        old, new = in_force(released, toml), in_force(wsl, toml)
        assert len(old) > 50
        assert {name: new.get(name, "gone") for name in old} == old


def tools_of(machine):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    requests = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "test", "version": "1"}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    with machine.spawn("mcp", stderr=subprocess.DEVNULL) as server:
        for request in requests:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **request}).encode() + b"\n")
            server.stdin.flush()
            if "id" in request:
                answer = json.loads(server.stdout.readline())
    return {tool["name"]: tool["inputSchema"] for tool in answer["result"]["tools"]}


def test_every_mcp_tool_takes_what_it_took(released, wsl):
    old, new = tools_of(released), tools_of(wsl)
    assert len(old) > 42
    assert old.keys() - new.keys() == set()
    for name, schema in old.items():
        assert schema.get("properties", {}).keys() <= new[name].get("properties", {}).keys(), name
        assert set(new[name].get("required", ())) <= set(schema.get("required", ())), name


def route_fields(document):
    """Return each route, and each field that it takes or gives, however deep."""

    def fields(schema, path):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        yield path
        for name, inner in schema.get("properties", {}).items():
            yield from fields(inner, (*path, name))
        for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
            yield from fields(inner, path)

    found = set()
    for path, verbs in document["paths"].items():
        for verb, route in verbs.items():
            found |= {(path, verb, each["name"]) for each in route.get("parameters", ())}
            bodies = {"in": route.get("requestBody", {}), "out": route["responses"].get("200", {})}
            for way, body in bodies.items():
                schema = body.get("content", {}).get("application/json", {}).get("schema", {})
                found |= set(fields(schema, (path, verb, way)))
    return found


def test_every_http_route_answers_with_its_keys(released, wsl):
    old = route_fields(json.loads(ask_release(ROUTES, released.env)))
    wsl.start()
    eventually(lambda: ask(wsl, "/healthz", token="") == (200, {"ok": True}))
    token = wsl.ok("web", "--token")
    assert ("/api/messages/send", "post", "out", "message", "state") in old
    assert old - route_fields(ask(wsl, "/openapi.json", token=token)[1]) == set()

    notification = {
        "title": "t",
        "body": "b",
        "topic": "ci",
        "severity": "info",
        "source": "s",
        "metadata": {"n": 1},
        "push_channels": [],
    }
    mail = {
        "from": "a@example.com",
        "uid": "1",
        "subject": "s",
        "preview": "p",
        "message_id": "<1@x>",
        "date": "2026-01-01",
    }
    for path, body, keys in (
        ("/api/notifications/create", notification, {"ok", "id", "pushed", "failed", "queued"}),
        ("/api/mail/ingest", mail, {"ok", "matched", "reasoning", "notification_ids"}),
    ):
        status, answer = ask(wsl, path, body, token=token)
        assert (status, keys - answer.keys()) == (200, set()), answer
        assert ask(wsl, path, body, token="wrong")[0] == 401
    status, answer = ask(wsl, "/api/notifications/create", {}, token=token)
    assert (status, answer["ok"], answer["field"]) == (400, False, "title")
