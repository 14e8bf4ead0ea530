"""What other features may use of setting up."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Writing to the settings' files, with their comments kept.
    from relay.features.setup.settings_files import SettingsDraft
else:
    __getattr__ = deferred.attributes(__name__)
