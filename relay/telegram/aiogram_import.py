"""Importing aiogram without building the hundreds of models that relay never uses.

`aiogram.types` ends by calling `model_rebuild` on each of its models, which is most of the time
and memory that the import costs. Here those calls are skipped, and pydantic builds a model when it
is first used. aiogram has no switch for this, so if a release of it or of pydantic breaks the
shortcut, the skipped calls are made after all.
"""

import importlib
import sys
from typing import Any

from pydantic import BaseModel

from relay.system.logs import log

_REBUILD = vars(BaseModel)["model_rebuild"]


def import_aiogram() -> None:
    """Call this before anything else imports aiogram. Later it does nothing."""
    if "aiogram" in sys.modules:
        return
    skipped: list[type[BaseModel]] = []
    names: dict[str, Any] = {}

    def rebuild(model: type[BaseModel], /, **options: Any) -> Any:
        if not model.__module__.startswith("aiogram."):
            return _REBUILD.__func__(model, **options)
        if given := options.get("_types_namespace"):
            names.update(given)
            return skipped.append(model)
        # aiogram's models name one another, and only its own call says what the names mean.
        return _REBUILD.__func__(model, **options | {"_types_namespace": names})

    BaseModel.model_rebuild = classmethod(rebuild)  # type: ignore[method-assign,assignment]
    BaseModel.model_config["defer_build"] = True  # Its types ask for this, and its methods do not.
    try:
        importlib.import_module("aiogram")
    finally:
        del BaseModel.model_config["defer_build"]
        BaseModel.model_rebuild = _REBUILD  # type: ignore[method-assign]
    try:
        base = importlib.import_module("aiogram.client.context_controller").BotContextController
        base.model_rebuild = classmethod(rebuild)
        # This is the one large model in use. Building it later would stall the event loop.
        chat = {"id": 1, "type": "private"}
        names["Message"].model_validate({"message_id": 1, "date": 1, "chat": chat})
    except Exception:
        log.warning("aiogram.built_whole")
        for model in skipped:
            _REBUILD.__func__(model, _types_namespace=names)
