from contextlib import closing

import pytest

from relay.store.database import Database


@pytest.fixture
def _migrated():
    """Here every new database goes through the migrations."""


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path / "state/relay.db")) as opened:
        yield opened
