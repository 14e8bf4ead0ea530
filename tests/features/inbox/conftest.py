import pytest

from tests.clock import frozen


@pytest.fixture
def freezer():
    with frozen() as clock:
        yield clock
