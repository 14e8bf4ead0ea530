"""Envelopes, and ways to put them where agents do."""

import json
import os
import sys
import time

REVIEW = {
    "change_type": "script_update",
    "changed_paths": ["scripts/report.py"],
    "summary": "보고서 스크립트 수정",
    "rationale": "합계가 틀렸다",
}


def folder(machine, agent="cody", name="incoming"):
    return machine.paths.state / "agents" / agent / "inbox" / name


def names(machine, name, agent="cody"):
    return sorted(path.name for path in folder(machine, agent, name).glob("[!.]*"))


def envelope(message_id="one", **changes):
    head = {"message_id": message_id, "from": "main", "to": "cody", "topic": "improvement_review"}
    return head | {"schema_version": 1, "payload": REVIEW} | changes


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def drop(machine, name, content, agent="cody", into="incoming", seconds=60):
    """Write a file whole, as if it had been there for some seconds."""
    path = folder(machine, agent, into) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(".being-written")
    hidden.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    age(hidden, seconds)
    return hidden.rename(path)


def process(machine, *options, agent="cody", code=0):
    done = machine.run("inbox", "process", agent, "--json", *options)
    assert done.returncode == code, done
    return [json.loads(line) for line in done.stdout.splitlines()]


def add_topic(machine, script=None, extra="", name="note", schema='{"type": "object"}'):
    """Define a topic whose handler, if it has one, is a shell script."""
    path = machine.paths.config / "topics" / f"{name}.toml"
    path.parent.mkdir(exist_ok=True)
    handler = f"handler = {json.dumps(['sh', '-c', script, sys.executable])}" if script else ""
    versions = f"[versions.1]\nschema = '{schema}'"
    path.write_text(f'from = "*"\nto = "cody"\n{handler}\n{extra}\n{versions}\n')
    return path


def note(message_id="one", **payload):
    return envelope(message_id, topic="note", payload=payload)
