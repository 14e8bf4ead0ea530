import pytest

from tests.features.questions.asking import Asker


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
