"""Creates beside ntfy, and how reading scales: `python -m bench.notifications [creates|reads]`.

Creates come from wrk over 8 connections, in rounds that take turns between the servers. relay is
the real daemon: it syncs every commit, and pushes to the simulator under flood limits. Reading is
timed in one process, on two logs of the same made-up text. Every figure is a median.
"""

import itertools
import json
import operator
import os
import random
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from bench.harness import QUICK, fleet, medians, table
from relay.app import FEATURES
from relay.features.notifications import store
from relay.features.notifications.operations import RecentRequest, notification_recent
from relay.operations.context import Context
from relay.runtime import Runtime
from relay.sandbox.machine import eventually, free_port
from relay.sandbox.telegram import Simulator

ROUNDS, SECONDS, CLIENTS = (3, 1, 8) if QUICK else (9, 2, 8)
TOKEN = "a-token-for-the-benchmark"
TITLE, BODY = "Backup finished", "42 files, 1.3 GB, in 18 s. 백업이 끝났습니다."
PUBLISHED = {"topic": "bench", "title": TITLE, "message": BODY}
ROUTES = {
    "relay's ntfy route": ("/", PUBLISHED),
    "relay's own route": ("/api/notifications/create", {"title": TITLE, "body": BODY}),
}

WAL = "pragma journal_mode = WAL; pragma temp_store = memory; pragma synchronous = "
# The first three answer after the write. The last answers first and writes later.
NTFY_SETTINGS = {
    "its defaults": [],
    "WAL, syncing every commit": ["--cache-startup-queries", f"{WAL}full;"],
    "WAL, not syncing commits": ["--cache-startup-queries", f"{WAL}normal;"],
    "WAL, answering before it writes": [
        *("--cache-startup-queries", f"{WAL}normal;"),
        *("--cache-batch-size", "100", "--cache-batch-timeout", "1s"),
    ],
}

SIZES = (10_000, 100_000) if QUICK else (100_000, 1_000_000)
READS = 51
WORDS = "backup deploy disk price build failed finished slow 백업 배포 완료 실패 급등 结算 服务器"
RARE = "zebra 얼룩"
QUERIES = {
    "`recent`": {},
    "`recent --topic --severity`": {"topic": "topic3", "severity": "critical"},
    "`recent --since 1h`": {"since": "1h", "limit": 100},
    "search, common word": {"search": "backup"},
    "search, two words in one topic": {"search": "배포 failed", "topic": "topic3"},
    "search, word in the oldest five only": {"search": "zebra"},
    "search, the same in Korean": {"search": "얼룩"},
    "search, no match": {"search": "kubernetes"},
}


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def ntfy(folder: Path, options: list[str]) -> Iterator[str]:
    """Run ntfy on a SQLite file with its rate limits lifted, and give its address."""
    port = free_port()
    (config := folder / "empty.yml").touch()
    command = ["ntfy", "serve", "--config", str(config), "--listen-http", f"127.0.0.1:{port}"]
    command += ["--cache-file", str(folder / f"{port}.db"), "--log-level", "error"]
    command += ["--visitor-request-limit-exempt-hosts", "127.0.0.1", *options]
    environ = {"HOME": str(folder), "PATH": os.environ["PATH"]}
    with subprocess.Popen(command, env=environ, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(partial(listens, port))
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.kill()


def load(folder: Path, url: str, fields: dict[str, str]) -> tuple[float, int]:
    """Post for a while. Return the successes a second, and their number."""
    script = folder / "post.lua"
    script.write_text(
        f'wrk.method = "POST"\nwrk.body = [[{json.dumps(fields)}]]\n'
        f'wrk.headers["Authorization"] = "Bearer {TOKEN}"\n'
    )
    command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", "-s", str(script), url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    [(answered, seconds)] = re.findall(r"(\d+) requests in ([\d.]+)s", report)
    if "Non-2xx" in report:
        raise SystemExit(f"{url} refused some requests, so its rate would mislead:\n{report}")
    return int(answered) / float(seconds), int(answered)


def creates(folder: Path) -> None:
    """Print relay's rate beside each setting of ntfy."""
    if missing := [program for program in ("ntfy", "wrk") if not shutil.which(program)]:
        print(f"Creates were not measured, for want of {' and '.join(missing)} on PATH.")
        return
    rates, answered = defaultdict(list), 0
    with fleet(telegram := Simulator()) as (machine, *_):
        machine.set(RELAY_HTTP__TOKEN=TOKEN)
        machine.start()
        eventually(partial(listens, machine.port))
        eventually(lambda: telegram.count("pinChatMessage"))  # Its slow imports are over.
        for _ in range(ROUNDS):
            for name, options in NTFY_SETTINGS.items():
                with ntfy(folder, options) as url:
                    rates[name].append(load(folder, url, PUBLISHED)[0])
            for route, (path, fields) in ROUTES.items():
                rate, count = load(folder, machine.url + path, fields)
                rates[route].append(rate)
                answered += count
                with closing(Runtime(FEATURES, machine.env)) as rt:
                    index(rt)  # Or the daemon would do it on another's time.
        machine.kill()
        with closing(Runtime(FEATURES, machine.env)) as rt:
            stored = rt.db.value("SELECT count(*) FROM notifications")
    if stored < answered:
        raise SystemExit(f"relay answered {answered} creates, and only {stored} survived a kill.")
    rows = []
    for route, setting in itertools.product(ROUTES, NTFY_SETTINGS):
        # A machine's speed drifts, so each round is compared with itself.
        ours, theirs = rates[route], rates[setting]
        low, ratio, high = statistics.quantiles(map(operator.truediv, ours, theirs))
        both = (f"{statistics.median(runs):,.0f}" for runs in (ours, theirs))
        rows.append((route, setting, *both, f"{ratio:.2f}", f"{low:.2f} to {high:.2f}"))
    table(("Posts a second to", "Against ntfy with", "relay", "ntfy", "Ratio", "Middle half"), rows)


def index(rt: Runtime) -> None:
    while store.index_some(rt.db):
        pass


def fill(rt: Runtime, size: int) -> None:
    """Write `size` notifications, one every 30 s up to now, and index them."""
    draw, words, start = random.Random(0), WORDS.split(), time.time() - size * 30
    severities = ["info"] * 18 + ["alert", "critical"]
    with rt.db.transaction():
        for first in range(0, size, 10_000):
            rows = [
                (
                    start + number * 30,
                    draw.choice(severities),
                    f"topic{draw.randrange(10)}",
                    f"{' '.join(draw.choices(words, k=2))} {RARE if number < 5 else number % 997}",
                    " ".join(draw.choices(words, k=3)),
                )
                for number in range(first, first + 10_000)
            ]
            rt.db.execute(
                "INSERT INTO notifications (position, id, at, severity, topic, title, body)"
                " SELECT CAST((value ->> 0) * 1000 AS INTEGER), lower(hex(randomblob(8))),"
                " value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4"
                " FROM json_each(?)",
                (json.dumps(rows),),
            )
        index(rt)


def read(rt: Runtime, request: RecentRequest, _round: int) -> float:
    started = time.perf_counter()
    notification_recent(Context(rt), request)
    return time.perf_counter() - started


def reads(folder: Path) -> None:
    """Print each query's time on both logs."""
    with ExitStack() as stack:
        logs = []
        for size in SIZES:
            home = str(folder / str(size))
            logs.append(
                stack.enter_context(closing(Runtime(FEATURES, {"HOME": home, "RELAY_HOME": home})))
            )
            fill(logs[-1], size)
        rows = []
        for name, fields in QUERIES.items():
            request = RecentRequest(**fields)
            rivals = {str(rt.paths.state): partial(read, rt, request) for rt in logs}
            small, large = medians(rivals, READS).values()
            rows.append(
                (name, f"{small * 1000:.2f}", f"{large * 1000:.2f}", f"{large / small:.2f}")
            )
    table(("Reading, in ms", *(f"{size:,}" for size in SIZES), "Ratio"), rows)


def main(*chosen: str) -> None:
    parts = {"creates": creates, "reads": reads}
    if not parts.keys() >= set(chosen):
        raise SystemExit("Usage: python -m bench.notifications [creates|reads]")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen or parts:
            parts[name](Path(folder))
            print()


if __name__ == "__main__":
    main(*sys.argv[1:])
