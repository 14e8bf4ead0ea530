"""Settings of the owner's chat with agents."""

from relay.settings.fields import Arguments, Sections, Timeout


class ConversationSections(Sections):
    transcribe: Arguments | None = None
    transcribe_timeout: Timeout = 120
