"""Settings of approvals."""

from typing import Annotated

from pydantic import Field

from relay.protocol.times import HOUR, MINUTE
from relay.settings.fields import Seconds, Section, Sections
from relay.settings.model import Settings

# An agent's program ends a permission callback after a day, so a question must close before.
LONGEST_APPROVAL = 23 * HOUR


class ApprovalSettings(Section):
    enabled: bool = True
    after: Annotated[Seconds, Field(ge=0, le=LONGEST_APPROVAL)] = 30
    wait: Annotated[Seconds, Field(gt=0, le=LONGEST_APPROVAL)] = 10 * MINUTE


class QuestionSections(Sections):
    approvals: ApprovalSettings = ApprovalSettings()


def approval_settings(settings: Settings) -> ApprovalSettings:
    return QuestionSections.of(settings).approvals
