"""How `send`, `recv` and `status` scale with the number of stored messages."""

from contextlib import ExitStack, closing

from bench.harness import RELAY, fleet, medians, ms, start, table, timed
from relay.sandbox.machine import Machine
from relay.sandbox.telegram import Simulator
from relay.store.database import Database

SIZES = (100_000, 1_000_000)
ROUNDS = 21


def fill(machine: Machine, size: int) -> None:
    """Copy one real exchange, a 명령 and its 결과, until the history holds `size` messages."""
    machine.ok("reply", machine.ok("send", "wsl", "macbook", "명령", "make test " * 10), "done")
    with closing(Database(machine.paths.database)) as db:
        columns = [name for name in db.one("SELECT * FROM messages") if name != "position"]
        fresh = dict.fromkeys(("id", "fingerprint"), "lower(hex(randomblob(8)))")
        db.execute("DELETE FROM outbox; UPDATE messages SET expires_at = NULL")
        db.execute(
            f"WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies LIMIT ?)"
            f" INSERT INTO messages ({', '.join(columns)})"
            f" SELECT {', '.join(fresh.get(name, name) for name in columns)}"
            " FROM copies, messages WHERE position <= 2",
            (size // 2 - 1,),
        )
        db.execute("INSERT INTO received SELECT 'wsl', id, 1, created_at, NULL FROM messages")
        assert db.value("SELECT count(*) FROM messages") == size


def main() -> None:
    commands = {
        "send": lambda n: ("send", "wsl", "macbook", "명령", n),
        "recv": lambda n: ("recv", "--wait", 5),
        "status": lambda n: ("status",),
    }
    rows = []
    with ExitStack() as stack:
        machines = [stack.enter_context(fleet(Simulator(flood_limits=False)))[0] for _ in SIZES]
        for machine, size in zip(machines, SIZES, strict=True):
            fill(machine, size)
            start(machine)
        for name, words in commands.items():
            rivals = {
                str(size): lambda n, machine=machine, words=words: timed(machine, RELAY, *words(n))
                for machine, size in zip(machines, SIZES, strict=True)
            }
            small, large = medians(rivals, ROUNDS).values()
            rows.append((f"`{name}`", ms(small), ms(large), f"{large / small:.2f}"))
    table(("Command", *(f"{size:,} stored" for size in SIZES), "Ratio"), rows)
