"""How the board's commands scale with its archive.

Each figure is the median of whole `relay board` processes, taken in turns on the two boards.
"""

import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from bench.harness import RELAY, ms, table
from relay.features.board.document import Document
from relay.features.board.rounds import SETTLED_SECONDS

SIZES = (1_000, 10_000)
REPEATS = 9
RUN = "20250101-0000-run0"
OLDEST = "20250101-0000-0000"


def fill(root: Path, size: int) -> None:
    """Write a year's archive of `size` items, with the log that one run would have of them."""
    log = []
    for number in range(size):
        month = f"{number % 12 + 1:02}"
        item = f"2025{month}01-0000-{number:04x}"
        fields = {"id": item, "title": "일", "run": RUN, "thread": item, "outcome": "succeeded"}
        path = root / f"archive/2025-{month}/{item}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(Document(fields, "## Ask\n\n" + "가" * 300).render().encode())
        log += [f"- 2025-01-01T00:00 | task {item} | round 1 | state claimed | w\n"] * 3
    (run := root / "runs" / RUN).mkdir(parents=True)
    (run / "RUN.md").write_text(Document({"id": RUN, "status": "active"}).render())
    (run / "log.md").write_text("".join(log))


def run_board(root: Path, *arguments: str) -> tuple[float, str]:
    """Run a board command, and return its seconds and its output."""
    command = [RELAY, "board", "--dir", str(root), *arguments]
    started = time.perf_counter()
    done = subprocess.run(
        command, input=b"ask", env={"HOME": str(root)}, stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - started, done.stdout.decode().strip()


def measure(root: Path, turn: int) -> dict[str, float]:
    """Time each command once."""
    post = ("post", "--title", "t", "--run", RUN, "--depends", OLDEST)
    in_thread = (*post, "--thread", OLDEST, "--role", f"role{turn}")
    (root / ".relay/threads.json").unlink(missing_ok=True)
    posting, item = run_board(root, *post)
    return {
        "`post`": posting,
        "`claim`": run_board(root, "claim", item, "--by", "w")[0],
        "`post --thread`, building its cache": run_board(root, *in_thread)[0],
        "`post --thread`": run_board(root, *in_thread)[0],
    }


def main() -> None:
    samples: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        roots = {size: Path(scratch, str(size)) for size in SIZES}
        for size, root in roots.items():
            fill(root, size)
        time.sleep(SETTLED_SECONDS)
        for turn in range(REPEATS):
            for size, root in roots.items():
                for name, seconds in measure(root, turn).items():
                    samples[name][size].append(seconds)
    rows = []
    for name, by_size in samples.items():
        small, large = (statistics.median(by_size[size]) for size in SIZES)
        rows.append((name, ms(small), ms(large), f"{large / small:.2f}"))
    table(("Command", *(f"{size:,} archived" for size in SIZES), "Ratio"), rows)
