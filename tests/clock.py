"""A frozen clock under which relay's models still work."""

from contextlib import contextmanager

from freezegun import freeze_time
from pydantic import BaseModel

from tests.parts import load_features


@contextmanager
def frozen(*moment, **options):
    """`freeze_time`, once the models are built: pydantic cannot do that with `datetime` faked."""
    load_features()
    _build(BaseModel)
    with freeze_time(*moment, **options) as clock:
        yield clock


def _build(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("relay."):
            model.model_rebuild(raise_errors=False)
        _build(model)
