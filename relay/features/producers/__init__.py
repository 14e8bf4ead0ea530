"""The ways in which other programs already post: ntfy's API, healthchecks' pings and webhooks.

An unattended producer cannot correct itself, so whatever comes with the token is mended and kept.
"""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.producers import routes, store

FEATURE = Feature(__name__, routes=lambda: routes.routes, prune=lambda: [store.prune])
