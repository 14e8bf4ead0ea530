import pytest

from tests.board.team import Team


@pytest.fixture
def team(macbook):
    return Team(macbook)
