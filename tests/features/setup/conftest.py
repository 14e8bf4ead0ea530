import pytest

from tests.features.setup.managers import Launchctl, Systemctl


@pytest.fixture(autouse=True)
def _no_real_service_manager(macbook, wsl):
    for machine in (macbook, wsl):
        (machine.home / "bin").mkdir()
        machine.env["PATH"] = str(machine.home / "bin")


@pytest.fixture
def launchd(macbook):
    scripted = Launchctl(macbook)
    yield scripted
    scripted.close()


@pytest.fixture
def systemd(macbook):
    scripted = Systemctl(macbook)
    yield scripted
    scripted.close()
