import pytest

from tests.features.board.team import Team


@pytest.fixture
def team(macbook):
    return Team(macbook)
