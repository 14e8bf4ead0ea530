"""What a check of `relay doctor` finds."""

from typing import Literal

from pydantic import BaseModel


class Finding(BaseModel):
    """`warn` is worth mending though relay works. `skip` could not be checked, and says why."""

    name: str
    status: Literal["ok", "warn", "fail", "skip"]
    text: str
    fix: str | None = None
    seconds: float | None = None

    def line(self) -> str:
        status = self.status.upper() if self.status in ("warn", "fail") else self.status
        took = "" if self.seconds is None else f" ({self.seconds * 1000:,.0f} ms)"
        said = " ".join(f"{self.text}{took} {self.fix or ''}".splitlines()).strip()
        return f"{status:<5} {self.name:<21} {said}"


def ok(name: str, text: str, seconds: float | None = None) -> Finding:
    return Finding(name=name, status="ok", text=text, seconds=seconds and round(seconds, 3))


def warn(name: str, text: str, fix: str) -> Finding:
    return Finding(name=name, status="warn", text=text, fix=fix)


def fail(name: str, problem: object, fix: str | None = None) -> Finding:
    """relay's errors end with their next step, so one needs no `fix` of its own."""
    return Finding(name=name, status="fail", text=str(problem), fix=fix)


def skip(name: str, text: str) -> Finding:
    return Finding(name=name, status="skip", text=text)
