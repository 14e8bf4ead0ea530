import pytest

from relay.sandbox.machine import eventually


@pytest.fixture
def linked(macbook, wsl):
    """Both daemons run, and each has seen the other."""
    macbook.start()
    wsl.start()
    for machine in (macbook, wsl):
        eventually(lambda m=machine: m.one("status", "--json")["peers"][0]["last_seen"])
