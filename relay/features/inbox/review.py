"""The contract `improvement_review`: an agent changed its workspace, and asks for a review."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from relay.features.inbox.contracts import Contract, Priority
from relay.features.inbox.folders import root_of
from relay.features.inbox.letters import Invalid, Payload, read_payload
from relay.features.inbox.settings import inbox_settings
from relay.protocol.text import excerpt
from relay.settings.model import Settings
from relay.store.files import real_path

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ChangeType = Literal[
    "script_update", "new_skill", "config_update", "doc_update", "scheduled_job", "other"
]


class Evidence(Payload):
    command: str | None = None
    exit_code: int | None = None
    output_excerpt: str | None = None


class Concern(Payload):
    area: Text
    question: Text


class Review(Payload):
    change_type: ChangeType
    changed_paths: list[Annotated[Text, Field(max_length=4096)]] = Field(min_length=1)
    summary: Text
    rationale: Text
    self_review_notes: str | None = None
    test_evidence: Evidence | None = None
    concerns: list[Concern] | None = None
    priority: Priority | None = None


class ReviewContract(Contract):
    name = "improvement_review"
    senders = ("main", "stock", "budget")
    receivers = ("cody",)
    versions = (1,)
    purpose = "Have a change to an agent's own workspace reviewed."
    trigger = "After the change."
    retention = "7 days, then the trash"
    done_clears_days = 7

    def __init__(self, settings: Settings) -> None:
        self._home = settings.paths.home
        self._workspace = real_path(inbox_settings(settings).workspace or root_of(settings).parent)

    def check_payload(self, payload: dict[str, Any], version: int) -> None:
        for path in read_payload(Review, payload).changed_paths:
            if not self._is_inside(path):
                raise Invalid(
                    f"payload.changed_paths: {excerpt(path, 200)!r} leads out of the workspace, "
                    f"{self._workspace}. Correct the path, or set inbox.workspace."
                )

    def schema(self, version: int) -> dict[str, Any]:
        return Review.model_json_schema()

    def _is_inside(self, path: str) -> bool:
        if "\0" in path:
            return False
        # Whoever reviews it would read `~` as the home, not as a folder of that name.
        first, _, rest = path.partition("/")
        full = self._home / rest if first == "~" else self._workspace / path
        return real_path(full).is_relative_to(self._workspace)
