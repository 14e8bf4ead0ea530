"""Models that cost nothing until they are used."""

import threading
from typing import Any

from pydantic import BaseModel, ConfigDict

_BUILDING = threading.RLock()


class LazyModel(BaseModel):
    """Built on first use, by one thread at a time: pydantic's own deferred build has no lock."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        with _BUILDING:
            return super().model_rebuild(**options)
