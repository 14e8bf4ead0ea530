"""The live page, which shows and steers all the work."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.page import about, operations, routes

FEATURE = Feature(
    __name__,
    commands={"Agents": ("commands:web",)},
    operations=lambda: [operations, about],
    routes=lambda: routes.routes,
)
