"""What the features declare, and that declaring it imports nothing."""

import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest

from relay.app import FEATURES

DOORS = [name for each in FEATURES if find_spec(name := f"{each.package}.api")]


def imported_by(script, home):
    script += "; import sys; print(*sys.modules)"
    environ = {"HOME": str(home), "RELAY_HOME": str(home)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environ, text=True)
    return {name for name in printed.split() if name.startswith("relay.features.")}


def test_a_feature_and_its_front_door_import_nothing_behind_them(tmp_path):
    found = imported_by(f"import relay.app, {', '.join(DOORS)}", tmp_path)
    assert {name for name in found if name.count(".") > 2} == set(DOORS)


def test_a_name_from_a_front_door_brings_only_its_own_module(tmp_path):
    found = imported_by("from relay.features.messages.api import Message", tmp_path)
    assert found == {f"relay.features.messages{part}" for part in ("", ".api", ".model")}


def test_a_front_door_offers_only_what_it_lists():
    api = import_module("relay.features.messages.api")
    assert api.get_message is import_module("relay.features.messages.store").get
    with pytest.raises(ImportError):
        from relay.features.messages.api import store  # noqa: F401
