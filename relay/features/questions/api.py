"""What other features may use of questions."""

from typing import TYPE_CHECKING

from relay import deferred

if TYPE_CHECKING:
    # Asking the owner.
    from relay.features.questions.model import LONGEST_TEXT, Resolution, Question, QuestionState
    from relay.features.questions.operations import Reply, ask
    from relay.features.questions.model import ALWAYS, ONCE, REFUSE

    # The order that a question belongs to.
    from relay.features.questions.placement import order_of

    # Where to put other posts that have buttons, and that no group may see.
    from relay.features.questions.keeper import asking_device, private_place

    # An agent's permission prompt, as a question.
    from relay.features.questions.approvals import (
        APPROVAL,
        Asker,
        ask as ask_approval,
        fits as fits_approval,
        pose as pose_approval,
        summary as summarise,
        withdraw as withdraw_approval,
    )
    from relay.features.questions.model import Rule
    from relay.features.questions.prompts import (
        Action,
        FileEdit,
        NewFile,
        Patch,
        Plan,
        ShellCommand,
    )
    from relay.features.questions.prompts import ToolUse, Choices, Decision, MultipleChoice, Subject
    from relay.features.questions.settings import LONGEST_APPROVAL, approval_settings

    # For `relay doctor --live`, and for a device that was renamed.
    from relay.features.questions.diagnosis import try_answers
    from relay.features.questions.store import rename_device as rename_in_questions
else:
    __getattr__ = deferred.attributes(__name__)
