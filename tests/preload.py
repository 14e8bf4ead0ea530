"""What the fork server does once, which every daemon of every test would otherwise do again."""

import gc
from importlib import import_module
from tempfile import TemporaryDirectory

from relay.app import FEATURES
from relay.runtime import Runtime
from relay.sandbox.telegram.methods import METHODS
from tests.parts import build_models

LATE_IMPORTS = ("charset_normalizer", "watchfiles", "anyio._backends._asyncio")

for module in ("tests.machines", "relay.daemon.lifecycle", *LATE_IMPORTS):
    import_module(module)
build_models()
for name in METHODS:
    getattr(import_module("aiogram.methods"), name[0].upper() + name[1:]).model_rebuild()

# With aiogram's classes about, the first load of any settings is slow.
with TemporaryDirectory() as home:
    Runtime(FEATURES, {"HOME": home}).load_settings({"HOME": home, "RELAY_HOME": home})
# Or a fork's first collection would copy every page.
gc.freeze()
