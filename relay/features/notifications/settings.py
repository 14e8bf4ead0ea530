"""Settings of notifications and the mail classifier."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from relay.settings.fields import NamedDevice, Seconds, Section, Sections, Url
from relay.settings.model import Settings


class NotifySettings(Section):
    home: str | None = None


class ClassifierSettings(Section):
    url: Url | None = None
    model: str | None = None
    api_key: SecretStr | None = None
    timeout: Annotated[Seconds, Field(gt=0, le=120)] = 20

    @model_validator(mode="after")
    def _model_has_a_server(self) -> Self:
        if self.model and not self.url:
            raise ValueError("a model needs a url, such as 'http://127.0.0.1:11434/v1'")
        return self


class NotificationSections(Sections):
    notify: NotifySettings = NotifySettings()
    classifier: ClassifierSettings = ClassifierSettings()

    def named_devices(self) -> Iterator[NamedDevice]:
        yield ("notify", "home"), self.notify.home


def classifier_settings(settings: Settings) -> ClassifierSettings:
    return NotificationSections.of(settings).classifier
