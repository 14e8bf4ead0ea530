"""The producers themselves, with the lines that the manual gives, against a real daemon."""

import json
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from relay.sandbox.machine import eventually, free_port
from tests.faces.web.serving import TOKEN, ask

NTFY = shutil.which("ntfy")
ALERTMANAGER = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


def answers(machine, path):
    try:
        return ask(machine, path).status == 200
    except OSError:
        return False


@pytest.fixture
def wsl(wsl):
    wsl.set(RELAY_HTTP__TOKEN=TOKEN)
    wsl.start()
    eventually(lambda: answers(wsl, "/healthz"))
    yield wsl
    files = [wsl.daemon_output, *wsl.paths.state.rglob("*.log*")]
    assert not any(TOKEN in path.read_text() for path in files)


def produce(machine, *command):
    """Run a program with a scratch home, so that it finds no settings and no proxy."""
    environ = {"HOME": str(machine.home), "LANG": "C.UTF-8"}
    return subprocess.run(command, env=environ, capture_output=True, text=True, timeout=120)


def logged(machine):
    rows = machine.rows("notify", "recent", "--json")
    return [(row["title"], row["body"], row["severity"], row["topic"]) for row in reversed(rows)]


def test_apprise(wsl, telegram):
    address = f"127.0.0.1:{wsl.port}"
    urls = (
        f"ntfy://{TOKEN}@{address}/backups?mode=private&auth=token&priority=max",
        f"ntfy://me:{TOKEN}@{address}/home?mode=private",
        f"json://me:{TOKEN}@{address}/api/webhook/apprise",
    )
    words = ("-t", "디스크", "-b", "95% <b>full</b>", "-n", "failure")
    done = produce(wsl, Path(sys.executable).with_name("apprise"), *words, *urls)
    assert done.returncode == 0, done
    assert sorted(logged(wsl)) == [
        ("디스크", "95% <b>full</b>", "alert", None),
        ("디스크", "95% <b>full</b>", "critical", "backups"),
        ("디스크", "95% <b>full</b>", "info", "home"),
    ]
    eventually(lambda: telegram.find("wsl", "🚨 디스크 · backups\n\n95% <b>full</b>"))


@pytest.mark.skipif(not NTFY, reason="ntfy is not installed")
def test_the_ntfy_command(wsl):
    (config := wsl.home / "client.yml").write_text(f"default-host: {wsl.url}\n")

    def publish(*words):
        return produce(wsl, NTFY, "publish", "--config", config, *words)

    topic = f"{wsl.url}/backups"
    done = publish("--token", TOKEN, "--title", "디스크", "--priority", "4", topic, "가득 참")
    assert (done.returncode, json.loads(done.stdout)["event"]) == (0, "message"), done
    assert publish("--user", f"me:{TOKEN}", topic).returncode == 0
    assert publish("--token", "wrong", topic, "x").returncode == 1
    assert "refused posts: 1 × a wrong or missing token" in wsl.ok("status")
    delayed = publish("--token", TOKEN, "--in", "30min", topic, "x")
    assert (delayed.returncode, "cannot delay" in delayed.stderr) == (1, True), delayed
    links = ("--attach", f"{wsl.url}/a.png", "--actions", f"view, Open, {wsl.url}")
    assert publish("--token", TOKEN, *links, topic).returncode == 0
    assert logged(wsl) == [
        ("디스크", "가득 참", "alert", "backups"),
        ("triggered", "triggered", "info", "backups"),
        ("A file: a.png", f"A file: a.png\n\n{wsl.url}/a.png\nOpen: {wsl.url}", "info", "backups"),
    ]


@pytest.mark.skipif(not ALERTMANAGER, reason="Alertmanager is not installed")
def test_alertmanager(wsl, telegram):
    (config := wsl.home / "alertmanager.yml").write_text(f"""
route: {{receiver: relay, group_wait: 0s, group_interval: 1s, repeat_interval: 1s}}
receivers:
  - name: relay
    webhook_configs:
      - url: {wsl.url}/api/webhook/alertmanager
        http_config: {{authorization: {{credentials: {TOKEN}}}}}
""")
    manager = SimpleNamespace(port=free_port())
    command = [ALERTMANAGER, f"--config.file={config}", f"--storage.path={wsl.home / 'alerts'}"]
    command += [f"--web.listen-address=127.0.0.1:{manager.port}", "--cluster.listen-address="]

    def report(**more):
        labels = '{"alertname": "DiskFull", "severity": "critical"}'
        times = "".join(f', "{key}": "{when.isoformat()}"' for key, when in more.items())
        body = f'[{{"labels": {labels}, "annotations": {{"summary": "디스크 95%"}}{times}}}]'
        sent = ask(manager, "/api/v2/alerts", body.encode(), Content_Type="application/json")
        assert sent.status == 200, sent.data

    with subprocess.Popen(command, env={"HOME": str(wsl.home)}) as process:
        try:
            eventually(lambda: answers(manager, "/-/ready"))
            began = datetime.fromtimestamp(time.time() - 60, UTC)
            report(startsAt=began)
            eventually(lambda: len(logged(wsl)) >= 2)
            report(startsAt=began, endsAt=datetime.now(UTC))
            eventually(lambda: telegram.find("wsl", "Resolved"))
        finally:
            process.kill()
    assert [line.partition("\n")[0] for line in telegram.lines("wsl")] == [
        "[NOTIFICATION] 🚨 DiskFull: 디스크 95%",
        "[NOTIFICATION] Resolved: DiskFull: 디스크 95%",
    ]
