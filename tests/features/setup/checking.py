"""Running doctor and reading its checks, and running a command on a terminal."""

import json
import os
import pty
import select
import sys

from relay.sandbox.machine import eventually


def diagnose(machine, *options):
    """Run doctor, and return its checks by name."""
    done = machine.run("doctor", "--json", *options)
    found = json.loads(done.stdout)
    assert done.returncode == any(check["status"] == "fail" for check in found["checks"])
    return {
        check["name"]: f"{check['status']}: {check['text']} {check['fix'] or ''}"
        for check in found["checks"]
    }


def failures(checks):
    return {name for name, line in checks.items() if line.startswith("fail")}


def publish(telegram, *machines):
    """Start daemons, and wait until each has a pinned mailbox."""
    for machine in machines:
        machine.start()
    for machine in machines:
        eventually(lambda name=machine.name: telegram.pinned(name))


class Terminal:
    """Runs the real command on a terminal, as a person would."""

    def __init__(self, machine, *arguments):
        self._ours, theirs = pty.openpty()
        self.process = machine.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self._shown, self._seen = b"", 0

    @property
    def screen(self):
        return self._shown.decode(errors="replace")

    def wait_for(self, words):
        while (at := self._shown.find(words.encode(), self._seen)) < 0:
            assert self._read(), self.screen
        self._seen = at + len(words.encode())

    def answer(self, question, reply):
        self.wait_for(question)
        os.write(self._ours, f"{reply}\n".encode())

    def finish(self):
        while self._read():
            pass
        os.close(self._ours)
        print(self.screen, file=sys.stderr)
        return self.process.wait()

    def _read(self):
        assert select.select([self._ours], [], [], 90)[0], self.screen
        try:
            data = os.read(self._ours, 4096)
        except OSError:
            return False
        self._shown += data
        return bool(data)
