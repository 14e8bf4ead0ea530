"""Starts a release's commands and daemons as forks, so that its imports are paid once.

It starts in the release's folder. Each line of standard input calls `start` or `wait`, and each
line of standard output is what that returned.
"""

import gc
import json
import os
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module

sys.path.insert(0, os.getcwd())

from pydantic import BaseModel

from relay.launcher import main
from relay.main import ROOT


@cache
def import_daemon():
    with suppress(ModuleNotFoundError):  # The first release has no such shortcut.
        import_module("relay.telegram.aiogram_import").import_aiogram()
    for module in ("aiogram", "relay.daemon.lifecycle"):
        import_module(module)


def build_models(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("relay."):
            model.model_rebuild(raise_errors=False)
        build_models(model)


def start(env, arguments, streams):
    if arguments == ["daemon"]:
        import_daemon()
    gc.freeze()
    if child := os.fork():
        return child
    os.environ.clear()
    os.environ.update(env)
    os.chdir(env["HOME"])
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
    sys.argv = ["relay", *arguments]
    return main()


def wait(child, options):
    ended, status = os.waitpid(child, options)
    return os.waitstatus_to_exitcode(status) if ended else None


for name in ROOT.list_commands(None):
    if name not in ("mcp", "daemon", "demo"):
        ROOT.load(name)

build_models(BaseModel)

for line in sys.stdin:
    verb, *given = json.loads(line)
    print(json.dumps({"start": start, "wait": wait}[verb](*given)), flush=True)
