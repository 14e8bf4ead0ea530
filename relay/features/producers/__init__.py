"""The ways in which other programs already post: ntfy's API, healthchecks' pings and webhooks.

An unattended producer cannot correct itself, so whatever comes with the token is mended and kept.
"""

from relay.feature import Feature

FEATURE = Feature(__name__, routes="routes:routes", prune="store:prune")
