"""A machine with projects, a tmux server of its own, and a `claude` that joins and then sleeps."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from tests.features.agents.repository import repository

# It resumes a conversation only if it has that one's file.
_CLAUDE = f"""#!/bin/sh
echo "$RELAY_AGENT ${{PWD##*/}}" "$@" | sed 's/=.*//' >> ~/launches
id=c$$
for word; do case $word in --resume=*) id=${{word#*=}}; [ -e ~/kept/$id ] || exit 1; esac; done
mkdir -p ~/kept; touch ~/kept/$id
if [ -e untrusted ]; then echo Do you trust this folder?; read answer; fi
echo '{{"session_id": "'$id'", "cwd": "'$PWD'"}}' |
    CLAUDE_PID=$$ {sys.executable} -m relay hook claude SessionStart
exec sleep 99
"""


@contextmanager
def with_projects(machine, settings=""):
    repository(machine.home / "code/blog", {"post.md": "hello\n"})
    (programs := machine.home / "bin").mkdir()
    for name, script in {"claude": _CLAUDE, "codex": "#!/bin/sh\nexit 1\n"}.items():
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    machine.env["PATH"] = os.pathsep.join([str(programs), machine.env["PATH"]])
    machine.configure(f'projects = "~/code"\n{settings}')
    machine.ok("agent", "install", "claude")
    with tempfile.TemporaryDirectory() as short:  # A socket's path must be short.
        machine.env["TMUX_TMPDIR"] = short
        try:
            yield machine
        finally:
            machine.kill()
            subprocess.run(["tmux", "kill-server"], env=machine.env, capture_output=True)
