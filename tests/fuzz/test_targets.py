"""The fuzzers' seeds, and every input that has ever broken a parser."""

from pathlib import Path

import pytest

from relay.errors import RelayError
from tests.fuzz import parcels
from tests.fuzz.targets import TARGETS

FOUND = sorted(Path(__file__).with_name("found").glob("*"))


@pytest.mark.parametrize("name", sorted(TARGETS.keys() - {"mailbox"}))
def test_the_first_seed_is_accepted_so_fuzzing_starts_deep_inside(name, tmp_path):
    try:
        TARGETS[name].check(TARGETS[name].seeds[0], tmp_path)
    except RelayError as error:
        pytest.fail(str(error))


def test_every_envelope_of_the_sound_parcel_is_understood(tmp_path):
    assert parcels.deliver(parcels.WHOLE, tmp_path) == 0


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.name[:24])
def test_what_once_broke_a_parser_no_longer_does(path, tmp_path):
    TARGETS[path.name.partition("-")[0]](path.read_bytes(), tmp_path)  # Its assertions are inside.
