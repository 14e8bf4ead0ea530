"""Scripted `launchctl`, `systemctl` and `loginctl`, which refuse as the real ones do.

Each program on PATH only passes its arguments to the test's process, which starts a real daemon
from the installed file.
"""

import json
import os
import plistlib
import shlex
import socketserver
import sys
import threading
from pathlib import Path

from tests.machines import Forked

CLIENT = """#!{python} -IS
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", {port})) as link:
    link.sendall(json.dumps([os.path.basename(sys.argv[0]), *sys.argv[1:]]).encode() + b"\\n")
    code, text = json.load(link.makefile())
print(text, file=sys.stderr if code else sys.stdout)
sys.exit(code)
"""


def write_program(machine, name, text):
    path = Path(machine.env["PATH"], name)
    path.write_text(text)
    path.chmod(0o755)


class Scripted:
    programs = ()

    def __init__(self, machine):
        self.machine, self.calls = machine, []
        self.starts_daemon = True
        scripted = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                program, *words = json.loads(self.rfile.readline())
                scripted.calls.append(words)
                self.wfile.write(json.dumps(getattr(scripted, program)(*words)).encode())

        self._server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        client = CLIENT.format(python=sys.executable, port=self._server.server_address[1])
        for name in self.programs:
            write_program(machine, name, client)
        self.process = None

    @property
    def pid(self):
        return self.process.pid if self.process and self.process.poll() is None else 0

    def launch(self, command, environment):
        assert os.access(command[0], os.X_OK)
        if self.starts_daemon and not self.pid:
            home, arguments = self.machine.home, command[command.index("daemon") :]
            self.process = Forked(environment, home, self.machine.daemon_output, arguments)

    def end(self):
        if self.pid:
            self.process.terminate()
            assert self.process.wait() == 0

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        if self.pid:
            self.process.kill()
            self.process.wait()


class Launchctl(Scripted):
    programs = ("launchctl",)
    has_desktop, disabled, loaded = True, False, None
    # How many bootstraps fail with 5, and for how many looks a job lingers after its bootout.
    busy = lingers = 0
    _leaving = False

    def launchctl(self, verb, target, *rest):
        domain = f"gui/{os.getuid()}"
        assert target.startswith(domain)
        if not self.has_desktop:
            return 125, "Could not print domain: 125: Domain does not support specified action"
        if verb == "print" and target == domain:
            return 0, f"{domain} = {{\n}}"
        if verb == "enable":
            self.disabled = False
            return 0, ""
        if verb == "bootstrap":
            return self._bootstrap(Path(*rest))
        if self.loaded is None or target != f"{domain}/{self.loaded['Label']}":
            absent = 113, "Bad request.\nCould not find service in domain for user gui"
            return (3, "Boot-out failed: 3: No such process") if verb == "bootout" else absent
        return getattr(self, f"_{verb}")()

    def _bootstrap(self, path):
        if self.busy or self.loaded or self.disabled or path.stat().st_mode & 0o022:
            self.busy = max(0, self.busy - 1)
            return 5, "Bootstrap failed: 5: Input/output error"
        self.loaded, self._leaving = plistlib.loads(path.read_bytes()), False
        return self._kickstart()

    def _kickstart(self):
        if Path(self.loaded["StandardErrorPath"]).parent.is_dir():
            self.launch(self.loaded["ProgramArguments"], self.loaded["EnvironmentVariables"])
        return 0, ""

    def _bootout(self):
        self.end()
        self._leaving = True
        if self.lingers:
            return 36, "Boot-out failed: 36: Operation now in progress"
        self.loaded = None
        return 0, ""

    def _print(self):
        if self._leaving:
            self.lingers -= 1
            self.loaded = self.loaded if self.lingers else None
        state = f"running\n\tpid = {self.pid}" if self.pid else "not running"
        return 0, f"job = {{\n\tstate = {state}\n\tendpoints = {{\n\t\tstate = active\n\t}}\n}}"


class Systemctl(Scripted):
    programs = ("systemctl", "loginctl")
    has_bus, enabled, lingering, unit = True, False, True, None

    @property
    def file(self):
        return self.machine.home / ".config/systemd/user/relay.service"

    def loginctl(self, *words):
        return 0, f"Linger={'yes' if self.lingering else 'no'}"

    def systemctl(self, scope, verb, *rest):
        assert scope == "--user"
        if not self.has_bus:
            return 1, "Failed to connect to bus: No medium found"
        if verb == "show":
            return 0, f"MainPID={self.pid}\nActiveState={'active' if self.pid else 'inactive'}"
        if verb == "daemon-reload":
            self.unit = self.file.read_text() if self.file.exists() else None
        elif self.unit is None:
            return 5, f"Failed to {verb} relay.service: Unit relay.service not found."
        if verb in ("enable", "disable"):
            self.enabled = verb == "enable"
        if verb in ("stop", "restart") or "--now" in rest:
            self.end()
        if verb in ("start", "restart"):
            self.launch(*read_unit(self.unit))
        return 0, ""


def read_unit(text):
    """Return a unit's command and its environment."""
    pairs = [line.replace("%%", "%").partition("=")[::2] for line in text.splitlines()]
    variables = (shlex.split(value)[0] for key, value in pairs if key == "Environment")
    return shlex.split(dict(pairs)["ExecStart"]), dict(v.split("=", 1) for v in variables)
