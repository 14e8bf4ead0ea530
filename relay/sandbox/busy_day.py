"""Made-up work for `relay demo --keep`, so that every view of the page has something to show.

All of it goes in by real commands. Scripts stand where the agents' programs would.
"""

import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from relay.sandbox.machine import Machine, eventually

# Each agent's device, its updates, and how its script ends.
_AGENTS = {
    "web": ("wsl", ["빌드 완료, 회귀 테스트 212개 중 140개 통과"], "sleep 36000"),
    "deploy": ("wsl", [], "echo 'The migration failed: column users.locale exists' >&2; exit 1"),
    "research": ("macmini", ["Read 14 of 31 reports"], "sleep 36000"),
    "review": (
        "macbook",
        ["Reading the diff"],
        "printf '**수정 2건**이 필요합니다.\\n\\n- `auth/form.py`: 빈 비밀번호를 거부할 것\\n"
        "- Add a test for a locked account\\n'",
    ),
}
_ORDERS = {
    "macbook/review": "Review the login form on the release branch",
    "wsl/deploy": "Deploy api 2.4.0 to staging",
    "macmini/research": "Summarise this quarter's earnings reports",
    "wsl/web": "결제 화면의 회귀 테스트를 돌리고 실패한 것을 알려 줘",
}
_CHECKS = '[[checks]]\nname = "nightly-backup"\nevery = "1d"\ngrace = "1h"\n'
_TABLE = (
    "| Folder | Files | Size |\n|---|---|---|\n| notes | 1,204 | 88 MB |\n| photos | 312 | 1 GB |"
)
_NOTIFICATIONS = (
    ("Photos are synced", _TABLE, "backups", "info"),
    ("12월 카드 명세서가 도착했습니다", "결제 예정 금액은 **482,300원**입니다.", "카드", "info"),
    ("BTC 1시간 동안 5.2% 급등", "거래량은 평소의 **310%**입니다.", "시세", "alert"),
    (
        "wsl: the disk is 96% full",
        "```\n/dev/sdc  251G  240G  11G  96% /\n```",
        "disks",
        "critical",
    ),
    ("The build of 2.4.0 passed", "All 312 tests pass: https://ci.example/runs/88", "ci", "info"),
)
_BOARD = {
    "Design the login form": "succeeded",
    "Port the importer to Python 3.14": "failed",
    "Validate the login form": "claimed",
    "로그인 화면의 문구 다듬기": "open",
}
# The broker's balance on the first of the last months, the oldest first.
_BALANCES = (30_150_000, 29_540_000, 30_210_000, 31_480_000, 30_620_000)


def fill(stack: ExitStack, macbook: Machine, wsl: Machine, macmini: Machine) -> None:
    """The askers of the questions go on waiting until `stack` closes."""
    machines = {machine.name: machine for machine in (macbook, wsl, macmini)}
    for name, (device, updates, ending) in _AGENTS.items():
        _add_agent(machines[device], name, updates, ending)
    _extend_settings(macbook, _CHECKS)
    with ThreadPoolExecutor() as pool:
        parts = pool.submit(_books, macbook, macmini), pool.submit(_log_and_board, macbook)
        eventually(
            lambda: _ORDERS.keys() <= {a["address"] for a in macbook.rows("agents", "--json")}
        )
        for to, text in _ORDERS.items():
            macbook.ok("send", "macbook", to, "명령", text)
        macbook.ok("ping", "nightly-backup", "--fail")
        _ask(stack, wsl, "web", "--yes-no", "결제 모듈을 2.4로 올려도 될까요?")
        _ask(stack, macbook, "review", "--choice=Postgres", "--choice=SQLite", "Which database?")
        for part in parts:
            part.result()


def _add_agent(machine: Machine, name: str, updates: list[str], ending: str) -> None:
    update = f'{shlex.join(machine.program)} update "$RELAY_MESSAGE_ID"'
    lines = [*(f"{update} {shlex.quote(text)} >/dev/null" for text in updates), ending]
    (machine.home / name).mkdir()
    (machine.home / name / "work.sh").write_text("\n".join(lines), encoding="utf-8")
    hook = f'agent = "{name}"\ncommand = ["sh", "work.sh"]\nfolder = "~/{name}"\nreply = true\n'
    _extend_settings(machine, f"[[hooks]]\n{hook}")


def _extend_settings(machine: Machine, toml: str) -> None:
    machine.configure(machine.paths.toml.read_text(encoding="utf-8") + toml)


def _ask(stack: ExitStack, machine: Machine, agent: str, *words: str) -> None:
    asker = subprocess.Popen(
        [*machine.program, "ask", "--wait", "8h", *words],
        env=machine.env | {"RELAY_AGENT": agent},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    stack.callback(asker.kill)


def _log_and_board(machine: Machine) -> None:
    machine.ok("notify", "subscribe", "ci", "--channel", "web:desk", "--description", "Builds")
    for title, body, topic, severity in _NOTIFICATIONS:
        options = f"--body={body}", f"--topic={topic}", f"--severity={severity}"
        machine.ok("notify", "create", title, *options)
    for title, state in _BOARD.items():
        item = machine.ok("board", "post", "--title", title, stdin="See the release's notes.")
        if state != "open":
            machine.ok("board", "claim", item, "--by", "review")
        if state not in ("open", "claimed"):
            report = f"## Result\nIt {state}."
            machine.ok("board", "done", item, "--by", "review", "--outcome", state, stdin=report)


def _books(broker: Machine, keeper: Machine) -> None:
    """The tour has settled this month, so its report is written again once it has a past."""
    days = [datetime.now(UTC).date().replace(day=1)]
    for _ in _BALANCES:
        days.insert(0, (days[0] - timedelta(days=1)).replace(day=1))
    for day, amount in zip(days, _BALANCES, strict=False):
        (broker.home / "past.csv").write_text(f"계좌,예수금,평가액\n일반,0,{amount}\n", "utf-8")
        broker.ok("balance", "send", "--file", "past.csv", "--as-of", day)
        eventually(lambda: list(keeper.paths.state.glob("agents/budget/inbox/incoming/*.json")))
        keeper.ok("settle", "--as-of", day, "--no-send")
    keeper.ok("settle", "--as-of", days[-1])
