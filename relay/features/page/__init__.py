"""The live page."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:web",)},
    operations="operations",
    routes="routes:routes",
)
