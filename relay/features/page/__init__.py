"""The live page, which shows and steers all the work."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:web",)},
    operations=("operations", "views.work", "views.log", "views.documents"),
    routes="routes:routes",
)
