import pytest

from tests.features.finance.samples import OPENING, OWNERS
from tests.features.finance.whooing_simulator import KEY, Whooing


@pytest.fixture
def budget(macmini):
    """macmini, with both owners' assets in the built-in ledger."""
    macmini.configure(OWNERS)
    for account, amount in OPENING.items():
        macmini.ok("ledger", "open", account, amount, "--date", "2025-01-01")
    return macmini


@pytest.fixture
def whooing(macmini):
    """The same assets in Whooing, which macmini is set up to use."""
    simulator = Whooing()
    for account, amount in OPENING.items():
        simulator.add("assets", account, amount)
    macmini.configure(OWNERS)
    macmini.set(
        WHOOING_API_KEY=KEY,
        RELAY_LEDGER__KIND="whooing",
        RELAY_LEDGER__SECTION="s1",
        RELAY_LEDGER__URL=f"{simulator.url}/api",
        RELAY_LEDGER__RATE_WAIT=0.01,
    )
    yield simulator
    simulator.close()
