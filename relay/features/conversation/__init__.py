"""The owner's chat with agents: whom the words reach, and how the work is shown and steered."""

from typing import TYPE_CHECKING

from relay.feature import Feature

if TYPE_CHECKING:
    from relay.features.conversation import (
        agent_list,
        drafts,
        errands,
        program_commands,
        screens,
        settings,
        starting,
        talk,
    )
    from relay.features.conversation.progress import chat as progress
    from relay.features.conversation.progress import keeper
    from relay.features.conversation.workspace import chat as workspace
    from relay.features.conversation.workspace import operations

FEATURE = Feature(
    __name__,
    settings=lambda: settings.ConversationSections,
    operations=lambda: [operations, screens, starting],
    envelopes=lambda: screens.HANDLERS,
    chat=lambda: [
        talk.CHAT,
        program_commands.CHAT,
        agent_list.CHAT,
        progress.CHAT,
        starting.CHAT,
        workspace.CHAT,
        screens.CHAT,
    ],
    tasks=lambda: [*keeper.TASKS, *drafts.TASKS, *errands.TASKS, *screens.TASKS],
    prune=lambda: [drafts.prune, errands.prune],
)
