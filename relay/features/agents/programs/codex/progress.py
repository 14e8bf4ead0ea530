"""Codex's to-do lists, usage figures and errors.

Its server and its transcript have the same ones, the first in camelCase and the second in
snake_case.
"""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel, to_snake

from relay.features.agents.events import Doing, Ending, Measured, Planned, Stepped, Todo, Window
from relay.features.agents.programs import reports
from relay.protocol.lazy import LazyModel

_STATES: dict[str, Literal["doing", "done"]] = {"in_progress": "doing", "completed": "done"}
_UNITS = {"d": 1440, "h": 60, "m": 1}
_PASSING = {
    *("server_overloaded", "internal_server_error", "rate_limit_exceeded", "flex_unavailable"),
    *("http_connection_failed", "response_stream_connection_failed"),
    *("response_stream_disconnected", "response_too_many_failed_attempts"),
}


class _EitherCase(LazyModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class _Todo(LazyModel):
    step: str
    status: str


class Plan(LazyModel):
    plan: list[_Todo]

    def planned(self) -> Planned:
        todos = (Todo(each.step, _STATES.get(to_snake(each.status), "open")) for each in self.plan)
        return Planned(tuple(todos))


class _Window(_EitherCase):
    used_percent: float
    window_minutes: int | None = Field(None, alias="windowDurationMins")
    resets_at: float | None = None

    def window(self) -> Window:
        minutes = self.window_minutes or 0
        unit = next(name for name, size in _UNITS.items() if minutes % size == 0)
        name = f"{minutes // _UNITS[unit]}{unit}" if minutes else "usage"
        return Window(name, self.used_percent, self.resets_at)


class Limits(LazyModel):
    primary: _Window | None = None
    secondary: _Window | None = None

    def measured(self) -> Measured:
        return Measured(tuple(w.window() for w in (self.primary, self.secondary) if w) or None)


class _Tokens(_EitherCase):
    total_tokens: int


class TokenUsage(_EitherCase):
    last_token_usage: _Tokens = Field(alias="last")
    model_context_window: int | None = None

    def measured(self) -> Measured:
        used, size = self.last_token_usage.total_tokens, self.model_context_window
        return Measured(context=min(100, round(100 * used / size)) if size else None)


class _Cause(_EitherCase):
    http_status_code: int | None = None


class Failure(_EitherCase):
    message: str
    codex_error_info: str | dict[str, Any] | None = None

    def ending(self) -> Ending:
        info, cause = self.codex_error_info, None
        if isinstance(info, dict):
            info, cause = next(iter(info.items()), ("", None))
        if (kind := to_snake(str(info))) == "usage_limit_exceeded":
            return Ending.LIMITED
        if self.message.startswith("stream disconnected"):  # Its kind is only `other`.
            return Ending.UNAVAILABLE
        # A refused login is reported as a failed connection too, with its status.
        status = _Cause.model_validate(cause).http_status_code if isinstance(cause, dict) else None
        may_pass = status is None or status in (408, 429) or status >= 500
        return Ending.UNAVAILABLE if kind in _PASSING and may_pass else Ending.FAILED


def edited(folder: str, paths: Iterable[str]) -> Stepped:
    files = tuple(reports.within(folder, path) for path in paths)
    return Stepped(Doing.EDIT, ", ".join(files), files)
