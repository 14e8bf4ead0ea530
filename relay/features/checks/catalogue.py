"""What the settings say is watched, and by which device."""

from relay.features.checks.model import Timetable
from relay.features.checks.settings import CheckSections
from relay.features.notifications.api import NotificationSections
from relay.settings.model import Settings


def watchers(settings: Settings) -> dict[str, str | None]:
    """Return the device that watches each check."""
    return {
        check.name: settings.table.find(named).name if named else settings.here
        for check in CheckSections.of(settings).checks
        for named in [check.device or NotificationSections.of(settings).notify.home]
    }


def watched_here(settings: Settings) -> dict[str, Timetable]:
    watcher = watchers(settings)
    return {
        check.name: Timetable(check.every, check.cron, check.grace, settings.zone)
        for check in CheckSections.of(settings).checks
        if watcher[check.name] == settings.here
    }


def always_on(settings: Settings) -> list[str]:
    """Return the other devices whose silence is an outage."""
    wanted = {name.lower() for name, device in settings.devices.items() if device.always_on}
    return [each.name for each in settings.table if each.name in wanted - {settings.here}]
