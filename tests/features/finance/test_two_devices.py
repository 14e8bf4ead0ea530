"""stock on one device and budget on another, each with a real daemon."""

from relay.sandbox.machine import eventually
from tests.features.finance.samples import OWNERS, assets, names

AGENTS = '[agents]\nstock = "macbook"\nbudget = "macmini"\n'
CSV = (
    '계좌,소유자,예수금,평가액\r\n일반,self,"50,000원","31,000,000원"\r\nISA,partner,0,8000000\r\n'
)


def test_a_balance_waits_for_the_settlement_and_a_late_one_does_not(macbook, budget, telegram):
    budget.configure(OWNERS + AGENTS)
    macbook.configure(f'{AGENTS}[balance]\nfile = "~/잔고.csv"')
    macbook.launch()
    budget.start()

    (macbook.home / "잔고.csv").write_bytes(CSV.encode("cp949"))
    sent = macbook.ok("balance", "send", "--as-of", "2025-07-01")
    eventually(lambda: names(budget, "incoming") == [f"{sent}.json"])
    assert assets(budget) == (30_000_000, 9_000_000)
    assert "증권(본인): 반영됨 +1,050,000원" in budget.ok("settle", "--as-of", "2025-07-01")

    assert "잔고 미도착" in budget.ok("settle", "--as-of", "2025-08-01")
    (macbook.home / "잔고.csv").write_text(CSV.replace("8000000", "8200000"))
    macbook.ok("balance", "send", "--as-of", "2025-08-01")
    late = "reconcile: self 일치 0원, partner 반영됨 +200,000원"
    eventually(lambda: any(late in text for text in telegram.lines("macmini")))
    assert assets(budget) == (31_050_000, 8_200_000)
    assert "잔고 미도착" not in (budget.paths.state / "reports/2025-08-01.md").read_text()
