"""The settlement in words: a Markdown report, and a summary for the phone."""

import re
from dataclasses import dataclass
from datetime import date

from relay.features.finance.model import BalanceSheet, Reconciled
from relay.features.finance.money import signed, won
from relay.protocol.text import excerpt

MANY_FAILED = 5
_MOVERS = 3


@dataclass(frozen=True)
class Finding:
    """One owner's balance of one day. `booked` is the sum of all the entries made for it."""

    as_of: date
    owner: str
    result: Reconciled
    booked: int

    @property
    def outcome(self) -> str:
        # After a crash or a retry the owner is found aligned, and the entry must still show.
        if self.booked and self.result.status in ("journaled", "aligned"):
            return f"journaled {signed(self.booked)}"
        difference = self.result.difference
        return self.result.status + ("" if difference is None else f" {signed(difference)}")


@dataclass(frozen=True)
class Statement:
    """All that a settlement has to say."""

    as_of: date
    sheet: BalanceSheet
    previous: tuple[date, BalanceSheet] | None
    findings: list[Finding]
    failed: int
    # Whether a balance of this month has come, and whether one would be taken on arrival.
    arrived: bool
    watched: bool

    @property
    def title(self) -> str:
        return f"{self.as_of.year}년 {self.as_of.month}월 결산 ({self.as_of})"

    def markdown(self) -> str:
        """Return the report."""
        worth = [f"- 자산: {won(sum(self.sheet.assets.values()))}"]
        worth += [f"- 부채: {won(sum(self.sheet.liabilities.values()))}"]
        reconciled = [*map(_described, self.findings), *self._absence()]
        if self.failed:
            reconciled.append(f"실패한 envelope: {self.failed:,}건")
        parts = [
            f"# {self.title}",
            *self._warning(),
            "## 순자산",
            "\n".join([f"- {self._net_worth()}", *worth]),
            "## 자산별 변동",
            self._table(),
            "## 인박스 reconcile",
            "\n".join(f"- {text}" for text in reconciled),
        ]
        return "\n\n".join(parts) + "\n"

    def summary(self) -> str:
        """Return a few lines, of which exactly one is about reconciling."""
        newest = {finding.owner: finding for finding in self.findings}
        owners = [f"{excerpt(owner, 20)} {finding.outcome}" for owner, finding in newest.items()]
        movers = [
            f"{excerpt(name, 20)} {signed(change)}"
            for name, _, change in self._changes()[:_MOVERS]
            if change
        ]
        return "\n".join(
            [
                *self._warning(),
                self._net_worth(),
                f"reconcile: {', '.join([*owners, *self._absence()])}",
                *([f"주요 변동: {', '.join(movers)}"] if movers else []),
            ]
        )

    def _net_worth(self) -> str:
        change = "비교할 지난달 스냅샷 없음"
        if self.previous is not None:
            day, sheet = self.previous
            change = f"{day} 대비 {signed(self.sheet.net_worth - sheet.net_worth)}"
        return f"순자산: {won(self.sheet.net_worth)} ({change})"

    def _changes(self) -> list[tuple[str, int, int | None]]:
        """Return each asset with its balance and its change, the largest change first."""
        now = self.sheet.assets
        if self.previous is None:
            return [(name, now[name], None) for name in sorted(now, key=lambda name: -now[name])]
        before = self.previous[1].assets
        changes = {name: now.get(name, 0) - before.get(name, 0) for name in now | before}
        names = sorted(changes, key=lambda name: (-abs(changes[name]), name))
        return [(name, now.get(name, 0), changes[name]) for name in names]

    def _table(self) -> str:
        rows = [
            f"| {_escaped(name)} | {won(amount)} | {'-' if change is None else signed(change)} |"
            for name, amount, change in self._changes()
        ]
        return "\n".join(["| 자산 | 잔액 | 변동 |", "|---|--:|--:|", *rows])

    def _warning(self) -> list[str]:
        if self.failed < MANY_FAILED:
            return []
        return [
            f"⚠️ failed/에 envelope {self.failed:,}건이 쌓여 있습니다: `relay inbox list budget`"
        ]

    def _absence(self) -> list[str]:
        if self.arrived:
            return []
        then = (
            "도착하면 바로 반영합니다"
            if self.watched
            else "도착하면 `relay settle`을 다시 실행하세요"
        )
        return [f"{self.as_of.month}월 잔고 미도착 (no balance arrived). {then}."]


def _described(finding: Finding) -> str:
    result = finding.result
    names = f"{finding.as_of} {_escaped(finding.owner)} → {_escaped(result.account)}"
    detail = f" {_escaped(result.detail, 600)}" if result.detail else ""
    return f"{names}: {finding.outcome} (잔고 {won(result.total)}){detail}"


def _escaped(text: str, width: int = 200) -> str:
    """Keep a name from becoming markup. An underscore inside a word is none."""
    return re.sub(r"([\\`*\[\]<>|~&]|(?<!\w)_|_(?!\w))", r"\\\1", excerpt(text, width))
