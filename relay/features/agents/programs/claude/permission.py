"""Claude Code's permission prompts: what each would allow, and how it is answered."""

import re
from typing import Any

from pydantic import Field

from relay.features.agents.permissions import Ask
from relay.features.questions.api import (
    Action,
    Choices,
    Decision,
    FileEdit,
    MultipleChoice,
    NewFile,
    Plan,
    Rule,
    ShellCommand,
    ToolUse,
)
from relay.protocol.lazy import LazyModel

# What its terminal shows meanwhile, on one line.
PROMPT = re.compile(
    r"(Do you want to (proceed|make|create|overwrite|allow)|Would you like to proceed)"
    r"[^?]*\? (❯ )?1\. Yes|[Tt]ab to amend"
)
# For each tool that the chat can show as what it does, the fields from which that is made.
_ACTIONS = {
    "Bash": (ShellCommand, ("command",)),
    "PowerShell": (ShellCommand, ("command",)),
    "Edit": (FileEdit, ("file_path", "old_string", "new_string")),
    "Write": (NewFile, ("file_path", "content")),
    "ExitPlanMode": (Plan, ("plan",)),
}
# These say nothing while they are off.
_SWITCHES = ("run_in_background", "dangerouslyDisableSandbox", "replace_all")


class _Question(MultipleChoice):
    takes_several: bool = Field(False, alias="multiSelect")


class _Questions(LazyModel):
    questions: list[_Question]


class _Pattern(LazyModel):
    tool: str = Field(alias="toolName")
    content: str | None = Field(None, alias="ruleContent")


class _Suggestion(LazyModel):
    """One of the changes that would spare the user such prompts."""

    type: str
    behavior: str = ""
    rules: list[_Pattern] = []
    directories: list[str] = []
    mode: str = ""

    def for_session(self) -> dict[str, Any] | None:
        """Rebuild it from what a `Rule` can name, and never for the settings file that it names."""
        change: dict[str, Any]
        if (self.type, self.behavior) == ("addRules", "allow") and self.rules:
            rules = [each.model_dump(by_alias=True, exclude_none=True) for each in self.rules]
            change = {"behavior": "allow", "rules": rules}
        elif self.type == "addDirectories" and self.directories:
            change = {"directories": self.directories}
        elif (self.type, self.mode) == ("setMode", "acceptEdits"):
            change = {"mode": self.mode}
        else:
            return None
        return {"type": self.type, **change, "destination": "session"}


class Permission(LazyModel):
    key: str = Field(min_length=1)
    tool_name: str
    tool_input: dict[str, Any]
    suggestions: list[_Suggestion] = []

    def ask(self) -> Ask:
        if self.tool_name == "AskUserQuestion":
            return Ask(self.key, Choices(_Questions.model_validate(self.tool_input).questions))
        fields, actions = self.tool_input, list[Action]()
        make, names = _ACTIONS.get(self.tool_name, (None, ()))
        if make and all(isinstance(fields.get(name), str) for name in names):
            actions = [make(*(fields[name] for name in names))]
            off = [name for name in _SWITCHES if fields.get(name) is False]
            fields = {name: fields[name] for name in fields if name not in (*names, *off)}
        return Ask(self.key, ToolUse(self.tool_name, fields, actions, self._rule()))

    def reply(self, decision: Decision) -> dict[str, Any]:
        if not decision.allow:
            return {"behavior": "deny", "message": decision.message}
        reply: dict[str, Any] = {"behavior": "allow"}
        # A bare allow leaves a plan or a question waiting at the keyboard.
        if decision.answers:
            reply["updatedInput"] = self.tool_input | {"answers": decision.answers}
        elif self.tool_name == "ExitPlanMode":
            reply["updatedInput"] = self.tool_input
        if decision.with_rule:
            reply["updatedPermissions"] = self._changes()
        return reply

    def _changes(self) -> list[dict[str, Any]]:
        return [change for each in self.suggestions if (change := each.for_session())]

    def _rule(self) -> Rule | None:
        if not (changes := self._changes()):
            return None
        patterns = (_Pattern(**each) for change in changes for each in change.get("rules", ()))
        return Rule(
            calls=tuple(f"{p.tool}({p.content})" if p.content else p.tool for p in patterns),
            folders=tuple(each for change in changes for each in change.get("directories", ())),
            edits=any("mode" in change for change in changes),
        )
