"""Everything that the features declare."""

from relay.app import FEATURES
from relay.telegram.aiogram_import import import_aiogram


def load_features():
    import_aiogram()
    for feature in FEATURES:
        for references in (*feature.slots.values(), *feature.commands.values()):
            for reference in references:
                feature.load(reference)
