"""The settlement in Korean: a Markdown report, and a summary for the phone."""

import re
from dataclasses import dataclass
from datetime import date

from relay.features.finance.model import BalanceSheet, Cause, Reconciled, Status
from relay.features.finance.money import signed, won
from relay.protocol.text import excerpt

MANY_FAILED = 5
_MOVERS = 3
_OVERTAKEN = "> ⚠️ 이 보고서를 쓴 뒤 장부가 바뀌었습니다."
_NOTE = re.compile(f"^{_OVERTAKEN}.*\n\n?", re.MULTILINE)
_STATUSES: dict[Status, str] = {
    "skipped": "건너뜀",
    "aligned": "일치",
    "rejected": "거부됨",
    "journaled": "반영됨",
    "journal_failed": "기록 실패",
    "superseded": "미반영",
    "voided": "취소됨",
}
_RETRY = "`relay inbox retry`를 실행하세요."
_EXPLANATIONS: dict[Status | Cause, str] = {
    "skipped": "그날 장부에 이 계정이 없습니다. 계정을 연 뒤 잔고를 다시 보내세요.",
    "rejected": f"차액이 한도를 넘습니다. 맞는 금액이면 `ledger.rejected_over`를 올린 뒤 {_RETRY}",
    "superseded": "이후 날짜의 결산이 끝나 반영하지 않았습니다.",
    "voided": "이날의 분개를 취소했습니다. 맞는 잔고를 다시 보내세요.",
    "journal_failed": f"분개를 기록하지 못했습니다. 장부를 확인한 뒤 {_RETRY}",
    "refused": f"장부가 분개를 거절했습니다. 섹션과 계정 이름을 확인한 뒤 {_RETRY}",
    "key": f"후잉이 키를 거절했습니다. 새 키를 설정한 뒤 {_RETRY}",
    "blocked": f"요청이 후잉에 닿기 전에 차단되었습니다. 프록시나 VPN을 확인한 뒤 {_RETRY}",
    "quota": f"후잉의 오늘 호출 한도를 다 썼습니다. 내일 {_RETRY}",
    "rate_limit": f"후잉의 분당 호출 한도에 걸렸습니다. 잠시 뒤 {_RETRY}",
    "account": f"손익을 기록할 계정이 없거나 쓸 수 없습니다. 계정을 확인한 뒤 {_RETRY}",
    "unreachable": f"후잉에 연결하지 못했습니다. 연결을 확인한 뒤 {_RETRY}",
    "unknown": f"분개가 기록되었는지 알 수 없습니다. 장부를 확인하고 잠시 뒤 {_RETRY}",
}


@dataclass(frozen=True)
class OwnerBalance:
    """One owner's balance of one day. `booked` is the net of that day's gains and losses."""

    as_of: date
    owner: str
    result: Reconciled
    booked: int

    @property
    def outcome(self) -> tuple[Status, int | None]:
        """The status and the amount as they stand now, after any retry, correction or offset."""
        status, difference = self.result.status, self.result.difference
        if status in ("journaled", "voided") or (status == "aligned" and self.booked):
            return "journaled" if status == "aligned" else status, self.booked
        return status, difference

    def words(self, *, korean: bool = True) -> str:
        status, amount = self.outcome
        name = _STATUSES[status] if korean else status
        return name if amount is None else f"{name} {signed(amount)}"


@dataclass(frozen=True)
class Comparison:
    """Last month's settlement, and the gain that has been booked since."""

    day: date
    sheet: BalanceSheet
    gain: int


@dataclass(frozen=True)
class Statement:
    """All that a settlement has to say."""

    as_of: date
    sheet: BalanceSheet
    previous: Comparison | None
    balances: list[OwnerBalance]
    failed: int
    # Whether a balance of this month has come, and whether one would be taken on arrival.
    arrived: bool
    watched: bool

    @property
    def title(self) -> str:
        return title_of(self.as_of)

    def markdown(self) -> str:
        worth = [*self._net_worth(), f"자산: {won(sum(self.sheet.assets.values()))}"]
        worth.append(f"부채: {won(sum(self.sheet.liabilities.values()))}")
        reconciled = [*map(_described, self.balances), *self._rates(), *self._absence()]
        if self.failed:
            reconciled.append(f"처리하지 못한 메시지: {self.failed:,}건")
        parts = [
            f"# {self.title}",
            *self._warning(),
            "## 순자산",
            "\n".join(f"- {text}" for text in worth),
            "## 자산 계정별 변동",
            self._table(),
            "## 인박스 reconcile",
            "\n".join(f"- {text}" for text in reconciled),
        ]
        return "\n\n".join(parts) + "\n"

    def summary(self) -> str:
        """Return a few lines, of which exactly one is about reconciling."""
        newest = {balance.owner: balance for balance in self.balances}
        owners = [f"{excerpt(owner, 20)} {balance.words()}" for owner, balance in newest.items()]
        movers = [
            f"{excerpt(name, 20)} {signed(change)}"
            for name, _, change in self._changes()[:_MOVERS]
            if change
        ]
        return "\n".join(
            [
                *self._warning(),
                *self._net_worth(),
                f"reconcile: {', '.join([*owners, *self._absence()])}",
                *([f"주요 변동: {', '.join(movers)}"] if movers else []),
                *self._rates(),
            ]
        )

    def marked(self, saved: str) -> str:
        """Return a saved report, with today's figures under its title if it gives others."""
        text = _NOTE.sub("", saved)
        if all(figures in text for figures in self._net_worth()):
            return text
        title, gap, rest = text.partition("\n\n")
        return f"{title}{gap}{_OVERTAKEN} {self.correction()}\n\n{rest}"

    def correction(self) -> str:
        again = f"`relay settle --as-of {self.as_of}` 명령으로 다시 쓸 수 있습니다."
        return f"지금은 {', '.join(self._net_worth())}입니다. {again}"

    def _net_worth(self) -> list[str]:
        worth = f"순자산: {won(self.sheet.net_worth)}"
        if self.previous is None:
            return [f"{worth} (비교할 지난달 스냅샷 없음)"]
        change, gain = self.sheet.net_worth - self.previous.sheet.net_worth, self.previous.gain
        return [
            f"{worth} ({self.previous.day} 대비 {signed(change)})",
            f"평가손익: {signed(gain)}, 그 밖의 입출금: {signed(change - gain)}",
        ]

    def _changes(self) -> list[tuple[str, int, int | None]]:
        """Return each asset with its balance and its change, the largest change first."""
        now = self.sheet.assets
        if self.previous is None:
            return [(name, now[name], None) for name in sorted(now, key=lambda name: -now[name])]
        before = self.previous.sheet.assets
        changes = {name: now.get(name, 0) - before.get(name, 0) for name in now | before}
        names = sorted(changes, key=lambda name: (-abs(changes[name]), name))
        return [(name, now.get(name, 0), changes[name]) for name in names]

    def _table(self) -> str:
        rows = [
            f"| {_escaped(name)} | {won(amount)} | {'-' if change is None else signed(change)} |"
            for name, amount, change in self._changes()
        ]
        return "\n".join(["| 자산 | 잔액 | 변동 |", "|---|--:|--:|", *rows])

    def _rates(self) -> list[str]:
        used = {(one.as_of, *rate) for one in self.balances for rate in one.result.rates.items()}
        return [f"{day} 적용 환율: 1 {code} = {rate:,.10g}원" for day, code, rate in sorted(used)]

    def _warning(self) -> list[str]:
        if self.failed < MANY_FAILED:
            return []
        return [f"⚠️ 처리하지 못한 메시지가 {self.failed:,}건 있습니다: `relay inbox list budget`"]

    def _absence(self) -> list[str]:
        if self.arrived:
            return []
        then = (
            "도착하면 바로 반영합니다"
            if self.watched
            else "도착하면 `relay settle`을 다시 실행하세요"
        )
        return [f"{self.as_of.month}월 잔고 미도착. {then}."]


def is_marked(report: str) -> bool:
    return _OVERTAKEN in report


def title_of(day: date) -> str:
    return f"{day.year}년 {day.month}월 결산 ({day})"


def _described(balance: OwnerBalance) -> str:
    result = balance.result
    names = f"{balance.as_of} {_escaped(balance.owner)} → {_escaped(result.account)}"
    parts = [f"{names}: {balance.words()} (잔고 {won(result.total)})"]
    if explanation := _EXPLANATIONS.get(result.cause or result.status):
        parts.append(explanation)
    if result.status == "journaled" and result.settled_later:
        parts.append(f"정정한 차액은 {result.settled_later}에 상쇄되어 그날의 잔고는 그대로입니다.")
    if result.by_hand:
        entries = (
            f"{entry.day} 차변 {_escaped(entry.debit)}, 대변 {_escaped(entry.credit)} "
            f"{won(entry.amount)}"
            for entry in result.by_hand
        )
        parts.append(f"후잉에 직접 입력하세요: {'; '.join(entries)}.")
    return " ".join(parts)


def _escaped(text: str) -> str:
    """Keep a name from becoming markup. An underscore inside a word is none."""
    return re.sub(r"([\\`*\[\]<>|~&]|(?<!\w)_|_(?!\w))", r"\\\1", excerpt(text, 200))
