"""Runs the release's commands one by one, each in a fork, so that its imports are paid once.

It starts in the release's folder. Each line of standard input is a command, and each line of
standard output an exit code. A command's own streams are files in the machine's home.
"""

import json
import os
import sys

sys.path.insert(0, os.getcwd())

from relay.launcher import main
from relay.main import ROOT

for name in ROOT.list_commands(None):
    if name not in ("mcp", "daemon", "demo"):
        ROOT.load(name)

for line in sys.stdin:
    arguments = json.loads(line)
    if (child := os.fork()) == 0:
        os.chdir(os.environ["HOME"])
        writing = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        for number, flags in enumerate((os.O_RDONLY, writing, writing)):
            os.dup2(os.open(f"stream{number}", flags), number)
        sys.argv = ["relay", *arguments]
        main()
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
