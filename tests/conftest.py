import gc
import os
import shutil
import signal
import subprocess

import apsw
import freezegun
import pytest
from hypothesis import settings

from relay.features.agents.programs import PROGRAMS
from relay.sandbox.telegram import Simulator
from relay.telegram.aiogram_import import import_aiogram
from tests.faces.web.serving import Server
from tests.features.agents.standin import StandIn
from tests.features.questions.asking import Asker
from tests.machines import QuickMachine
from tests.migrated import fill_if_new

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
freezegun.configure(extend_ignore_list=["_pytest.timing"])
# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collecting imports lives to the end, so Python need not search it for garbage."""
    gc.disable()
    import_aiogram()  # A test's own import of it would take three times as long.
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _no_real_agents(tmp_path_factory):
    """relay starts agents that it finds on PATH, so the developer's own are hidden by duds."""
    duds = tmp_path_factory.mktemp("duds")
    for name in filter(shutil.which, PROGRAMS):
        (duds / name).symlink_to(shutil.which("false"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(duds), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def _no_real_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RELAY_HOME", str(tmp_path))
    monkeypatch.setenv("RELAY_API_URL", "http://127.0.0.1:9")


@pytest.fixture(autouse=True)
def _migrated():
    apsw.connection_hooks.append(fill_if_new)
    yield
    apsw.connection_hooks.remove(fill_if_new)


@pytest.fixture
def telegram():
    """The simulator. Tests of flood limits switch them on."""
    with Simulator(flood_limits=False) as simulator:
        yield simulator


def _machine(name):
    @pytest.fixture(name=name)
    def fixture(telegram, tmp_path):
        machine = QuickMachine(name, tmp_path / name, telegram)
        yield machine
        machine.close()
        for socket in machine.home.glob("tmux-*/default"):  # Starting an agent has made it.
            subprocess.run(["tmux", "-S", socket, "kill-server"])
        if machine.daemon_output.exists():
            output = machine.daemon_output.read_text()
            print(f"--- {name} ---\n{output}")
            assert not any(bot.token in output for bot in telegram.bots.values())

    return fixture


macbook, wsl, macmini = _machine("macbook"), _machine("wsl"), _machine("macmini")


@pytest.fixture
def join(wsl):
    """Starts a stand-in for Claude Code on wsl."""
    started = []

    def join(folder="api", conversation=None, has_mod=True, **options):
        started.append(agent := StandIn(wsl, folder, **options))
        agent.conversation = conversation or agent.conversation
        return agent.join(has_mod=has_mod)

    yield join
    for agent in started:
        agent.kill()


@pytest.fixture
def ask():
    """Starts `relay ask` on a machine, and ends it with the test."""
    started = []

    def start(machine, *arguments):
        started.append(Asker(machine, *arguments))
        return started[-1]

    yield start
    for asker in started:
        asker.process.kill()
        asker.process.wait()


@pytest.fixture
def server(macbook):
    """macbook's HTTP server, started."""
    server = Server(macbook)
    server.start()
    yield server
    server.stop()
