"""Setting a machine up, and checking it."""

from relay.feature import Feature

FEATURE = Feature(
    __name__,
    commands={
        "Running relay": (
            "commands.init:init",
            "commands.devices:invite",
            "commands.devices:join",
            "commands.devices:device",
            "commands.service:service",
            "commands.doctor:doctor",
            "commands.config:config",
        )
    },
    operations=("operations.settings", "operations.service", "operations.devices"),
    on_settings="devices.succession:follow_settings",
)
