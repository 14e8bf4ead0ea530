"""Setting a machine up, and checking it."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.setup.devices import renaming
    from relay.features.setup.operations import devices, service, settings

FEATURE = Feature(
    __name__,
    commands={
        "Running relay": (
            "commands.settings:init",
            "commands.devices:invite",
            "commands.devices:join",
            "commands.devices:device",
            "commands.service:service",
            "commands.settings:doctor",
            "commands.settings:config",
        )
    },
    operations=lambda: [settings, service, devices],
    on_settings=lambda: renaming.follow_settings,
)
