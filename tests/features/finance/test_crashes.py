import itertools
import shutil
import signal
from contextlib import closing

import pytest

from relay.app import FEATURES
from relay.features.finance.jobs import scheduled_settlement
from relay.protocol.times import DAY
from relay.runtime import Runtime
from tests.features.finance import killing
from tests.features.finance.samples import assets, drop, names, payload
from tests.machines import FORKS


@pytest.fixture
def crashes(macmini, tmp_path):
    """Yield after each kill and second run, from the same start, until a run ends unharmed."""
    ours, theirs = FORKS.Pipe()
    killer = FORKS.Process(target=killing.serve, args=(theirs, macmini.env), daemon=True)
    killer.start()

    def each_step():
        drop(macmini, "old", into="processed", seconds=40 * DAY)
        drop(macmini, "bad", payload("2025-06-02"))
        drop(macmini, "july")
        start = shutil.copytree(macmini.paths.state, tmp_path / "start")
        for step in itertools.count(1):
            ours.send(step)
            if (code := ours.recv()) == 0:
                assert step > 15
                return
            assert code == -signal.SIGKILL
            with closing(Runtime(FEATURES, macmini.env)) as rt:
                scheduled_settlement(rt, killing.DAY)
                titles = [row["title"] for row in rt.db.all("SELECT title FROM notifications")]
            assert any("failed in budget's inbox" in title for title in titles)
            yield titles
            shutil.rmtree(macmini.paths.state)
            shutil.copytree(start, macmini.paths.state)

    yield each_step
    killer.kill()
    killer.join()


def test_a_kill_at_any_step_books_the_built_in_ledger_exactly_once(budget, crashes):
    reports = set()
    for titles in crashes():
        assert assets(budget) == (31_050_000, 8_000_000)
        assert len(budget.ok("ledger", "export").splitlines()) == 5
        assert names(budget, "processed") == ["july.json"]
        assert names(budget, "failed") == ["bad.error.txt", "bad.json"]
        assert sum("결산" in title for title in titles) == 1
        reports.add((budget.paths.state / "reports/2025-07-01.md").read_text())
    assert len(reports) == 1


def test_a_kill_at_any_step_never_books_whooing_twice(macmini, whooing, crashes):
    macmini.set(RELAY_LEDGER__REPOST_AFTER=0)
    retried = 0
    for _ in crashes():
        if "july.json" in names(macmini, "failed"):
            retried += 1
            macmini.ok("inbox", "retry", "budget", "july")
            macmini.ok("inbox", "process", "budget")
        assert sorted(entry[-1] for entry in whooing.booked()) == [1_000_000, 1_050_000]
        assert names(macmini, "processed") == ["july.json"]
        whooing.entries.clear()
    # Only a kill between recording an entry and sending it needs a person.
    assert retried >= 2
