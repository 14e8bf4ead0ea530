"""The callers on one device. They use only the command line and the inbox's files."""

import hashlib
import itertools
import json
import random
from collections import deque
from pathlib import Path

from relay.protocol.times import DAY
from tests.faults import clocks
from tests.faults.devices import TOPIC, agent_on
from tests.faults.ledger import Sent, Taken

DEADLINES = (2, 10, 600, 600, DAY, DAY, *[20 * DAY] * 4)
_WORDS = ("배포", "확인", "끝", "make test", "a\tb", "두\n줄", "🍎", "--force", '"quoted"', "한")


class Callers:
    """Three loops: one sends in volume, one makes plain sends, and one reads."""

    def __init__(self, device, ledger, seed, *, queue_files):
        self.device = device
        self.errors = []
        self._ledger, self._seed, self._queue_files = ledger, seed, queue_files
        self._others = [name for name in clocks.NAMES if name != device.name]
        self._numbers, self._ranks = itertools.count(1), itertools.count()
        self._unanswered, self._regretted = deque(), deque()

    def dice(self, purpose):
        return random.Random(f"{self._seed} {self.device.name} {purpose}")

    def owes_work(self):
        return bool(self._unanswered or self._regretted)

    def send_queued(self, dice):
        launcher = dice.random() < 0.04
        # `inbox send` is not handed to the daemon, so on the release it costs a whole start.
        weights = 5, 3, 0.3 if self.device.is_released else 2
        kind = dice.choices(("notice", "command", "envelope"), weights)[0]
        if kind == "envelope":
            self._send_envelope(dice)
        else:
            attach = self._queue_files and dice.random() < 0.003
            self.send(dice, kind, queued=True, launcher=launcher, attach=attach)

    def send_plain(self, dice):
        kind, launcher = dice.choice(("notice", "command")), dice.random() < 0.6
        self.send(dice, kind, queued=False, launcher=launcher, attach=dice.random() < 0.1)

    def send(self, dice, kind, *, queued, launcher, attach=False, tag=None):
        tag, destination = tag or self.new_tag(), dice.choice(self._others)
        text, files = _text(tag, dice), [dice.randbytes(3000)] * attach
        lifetime = dice.choice(DEADLINES) if kind == "command" else None
        word = "명령" if lifetime else dice.choice(("알림", "상태"))
        options = ["--queue"] * queued + ["--deadline", lifetime] * (lifetime not in (None, DAY))
        for data in files:
            (self.device.home / f"{tag}.bin").write_bytes(data)
            options += ["--file", f"{tag}.bin"]
        arguments = "send", *options, self.device.name, destination, word, "-"
        facts = {"queued": queued, "launcher": launcher, "lifetime": lifetime}
        sent = self._enter(arguments, text, tag, kind, destination, _digest(text, files), **facts)
        if sent.code == 0 and dice.random() < (0.15 if lifetime else 0.02):
            self._regretted.append(sent)

    def order(self, dice, destination, lifetime):
        """Send a command that nobody will cancel."""
        tag = self.new_tag()
        text, words = _text(tag, dice), (self.device.name, destination, "명령", "-")
        arguments = "send", "--queue", "--deadline", lifetime, *words
        return self._enter(
            arguments, text, tag, "command", destination, _digest(text), lifetime=lifetime
        )

    def follow_up(self, dice, *, queued=True):
        """Make one cancel or one reply, if any is owed."""
        if queued and self._regretted:
            self._cancel(self._regretted.popleft())
            return
        try:
            command = self._unanswered.popleft()
        except IndexError:
            return
        tag, failed = self.new_tag(), dice.random() < 0.2
        text = _text(tag, dice)
        arguments = "reply", *["--queue"] * queued, *["--failed"] * failed, command["id"], "-"
        facts = {"answers": _tag_of(command["text"]), "failed": failed, "queued": queued}
        facts["launcher"] = dice.random() < (0.04 if queued else 0.6)
        sent = self._enter(arguments, text, tag, "result", command["from"], _digest(text), **facts)
        if sent.code != 0:
            self._unanswered.append(command)

    def read(self, dice, *which, answer=True):
        launcher = dice.random() < 0.3
        done, began, ended = self.call("recv", "--json", *which or ["--all"], launcher=launcher)
        # Whatever was printed has been handed over, whichever way the call ended.
        for message in map(json.loads, filter(None, done.stdout.split("\n"))):
            files = [Path(path).read_bytes() for path in message["files"]]
            # Hooks would skip a message with this mark, so it must not appear by mistake.
            content = _digest(message["text"], files) + " marked backlog" * message["backlog"]
            seen = message["id"], content, next(self._ranks), began, ended
            self._ledger.taken.append(Taken(_tag_of(message["text"]), self.device.name, *seen))
            if answer and message["type"] == "명령" and dice.random() < 0.85:
                self._unanswered.append(message)
        for path in self.device.inbox.glob("incoming/[!.]*"):
            envelope, rank = json.loads(path.read_bytes()), path.stat().st_mtime_ns
            path.replace(self.device.inbox / "processed" / path.name)
            text, now = envelope["payload"]["text"], clocks.true_time()
            seen = envelope["message_id"], _digest(text), rank, now, now
            self._ledger.taken.append(Taken(_tag_of(text), self.device.name, *seen))

    def new_tag(self):
        return f"{self.device.name}-{next(self._numbers)}"

    def _send_envelope(self, dice):
        tag, destination = self.new_tag(), dice.choice(self._others)
        text, parties = _text(tag, dice), (agent_on(self.device.name), agent_on(destination))
        arguments, payload = ("inbox", "send", *parties, TOPIC, "-"), json.dumps({"text": text})
        self._enter(arguments, payload, tag, "envelope", destination, _digest(text))

    def _cancel(self, sent):
        done, _, _ = self.call("cancel", sent.id, "--json")
        if done.returncode == 0:
            at_once = json.loads(done.stdout)["detail"] == "cancelled"
            sent.cancel = "cancelled" if at_once else "asked"

    def _enter(self, arguments, stdin, tag, kind, destination, content, **facts):
        launcher = facts["launcher"] = facts.get("launcher", False) or self.device.is_released
        done, began, ended = self.call(*arguments, stdin=stdin, launcher=launcher)
        told = began, ended, done.returncode, done.stdout.strip() or None, done.stderr.strip()
        sent = Sent(tag, kind, self.device.name, destination, content, *told, **facts)
        self._ledger.sent.append(sent)
        return sent

    def call(self, *arguments, **options):
        done, began, ended = self.device.call(*arguments, **options)
        if done.returncode != 0:
            self.errors.append(f"{arguments[0]}: {done.stderr.strip()}")
        return done, began, ended


def _text(tag, dice):
    length = 1500 if dice.random() < 0.004 else dice.randint(1, 5)
    return " ".join([tag, *dice.choices(_WORDS, k=length)])


def _tag_of(text):
    return text.partition(" ")[0]


def _digest(text, files=()):
    return hashlib.sha256(repr((text, list(files))).encode()).hexdigest()[:16]
