"""Everything that the features declare."""

from pydantic import BaseModel

from relay.app import FEATURES
from relay.deferred import evaluate
from relay.main import ROOT
from relay.telegram.aiogram_import import import_aiogram


def load_features():
    import_aiogram()
    for name in ROOT.list_commands(None):
        ROOT.load(name)
    for feature in FEATURES:
        for part in filter(callable, vars(feature).values()):
            evaluate(part)


def build_models():
    """Build all of relay's models now. relay itself builds each when it is first used."""
    load_features()
    _build(BaseModel)


def _build(base):
    for model in base.__subclasses__():
        if model.__module__.startswith("relay."):
            model.model_rebuild(raise_errors=False)
        _build(model)
