"""What the fork server does once, which every daemon of every test would otherwise do again."""

import gc
from importlib import import_module
from tempfile import TemporaryDirectory

from relay.app import FEATURES
from relay.faces.web import server
from relay.faces.web.access import Access
from relay.runtime import Runtime
from relay.sandbox.telegram.methods import METHODS
from relay.settings.network import tls_context
from tests.migrated import template
from tests.parts import build_models

LATE_IMPORTS = (
    "anyio._backends._asyncio",
    "apscheduler.executors.asyncio",
    "charset_normalizer",
    "encodings.idna",
    "relay.features.agents.programs.acp.link",
    "relay.features.agents.programs.claude.link",
    "relay.launcher",
    "watchfiles",
)

for module in ("tests.machines", "relay.daemon.lifecycle", *LATE_IMPORTS):
    import_module(module)
build_models()
for name in METHODS:
    getattr(import_module("aiogram.methods"), name[0].upper() + name[1:]).model_rebuild()

# The first load of settings, of certificates and of the routes' patterns is the slow one.
with TemporaryDirectory() as home:
    rt = Runtime(FEATURES, {"HOME": home, "RELAY_HOME": home, "RELAY_DEVICE": "wsl"})
    tls_context(rt.settings)
    server.build(rt, Access("", "", ""))
    rt.close()
template()
# Or a fork's first collection would copy every page.
gc.freeze()
