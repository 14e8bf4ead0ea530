"""What the fork server imports once, so that each daemon of a test starts at once."""

import gc
from importlib import import_module
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from relay.settings.loading import load
from tests.parts import load_features

for module in ("main", "daemon.lifecycle"):
    import_module(f"relay.{module}")
load_features()


def _build(model):
    for each in model.__subclasses__():
        if each.__module__.startswith("relay."):
            each.model_rebuild(raise_errors=False)
        _build(each)


# relay builds a model when it is first used, which every daemon of every test would do again.
_build(BaseModel)

# With aiogram's classes about, the first load of any settings is slow.
with TemporaryDirectory() as home:
    load({"HOME": home, "RELAY_HOME": home})
# Or a fork's first collection would copy every page.
gc.freeze()
