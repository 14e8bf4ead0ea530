"""Everything that the features declare."""

from pydantic import BaseModel

from relay.app import FEATURES
from relay.telegram.aiogram_import import import_aiogram


def load_features():
    import_aiogram()
    for feature in FEATURES:
        for references in (*feature.slots.values(), *feature.commands.values()):
            for reference in references:
                feature.load(reference)


def build_models():
    """Build all of relay's models now. relay itself builds each when it is first used."""
    load_features()
    _build(BaseModel)


def _build(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("relay."):
            model.model_rebuild(raise_errors=False)
        _build(model)
