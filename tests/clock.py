"""A frozen clock under which relay's models still work."""

from contextlib import contextmanager

from freezegun import freeze_time

from tests.parts import build_models


@contextmanager
def frozen(*moment, **options):
    """`freeze_time`, once the models are built: pydantic cannot do that with `datetime` faked."""
    build_models()
    with freeze_time(*moment, **options) as clock:
        yield clock
