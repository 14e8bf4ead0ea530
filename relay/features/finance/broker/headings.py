"""What a column's heading, or a key in JSON, stands for."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from relay.errors import RelayError
from relay.features.finance.money import CURRENCY, KRW, currencies_in
from relay.protocol.text import excerpt, normalized

# The currency of a column that says 외화, and not which.
FOREIGN = "외화"
_VALUE = "(평가금액|평가액|평가|잔고|잔액|금액)"
_PRODUCT = (
    "(해외|미국|일본|중국|홍콩)(주식|증권)?|펀드|수익증권|채권|els|dls|금현물|금융상품|랩|신탁"
)
_CASH = "cma|rp|mmf|mmw|발행어음"
# The first match counts. Each is tried on a heading without its spaces, marks and currency.
_MEANINGS = {
    "label": "label|account(name)?|계좌명?",
    "owner": "owner|소유자",
    "holder": "holder|예금주명?|명의자?|명의인|고객명|성명|이름|계좌주|소유주|가입자명?",
    "account_no": "account(no|number)|계좌번호",
    "holding": "종목명?|종목코드|종목번호|상품명|symbol|ticker",
    "currency": "currency(code)?|ccy|통화(코드|구분|명)?|화폐",
    "date": "asof|date|(기준|조회|평가)(일|일자|일시)|날짜|일자",
    "position_count": "positioncount|종목수",
    "deposit": "deposit|총?예수금(잔액|잔고|총액|총금액)?",
    "settled_deposit": "d2(추정)?예수금|(추정)?예수금d2|d2deposit|depositd2|가수도정산금액",
    "other_cash": f"({_CASH})+{_VALUE}?",
    "eval_amount": "evalamount|(국내)?(주식|유가|유가증권|잔고)?(평가액|평가금액?)"
    "|평가금액합계금액",
    "all_holdings": "총(평가액|평가금액?)|(평가액|평가금액)(합계|총액)",
    "other_holdings": f"({_PRODUCT}){_VALUE}?",
    "loan": "loan|margin(loan)?"
    "|총?(신용|담보|예탁담보|증권담보)?(융자|대출)(금|금액|잔고|잔액|금잔액)?",
    "total": "total|총자산(금액|평가액)?|자산(합계|총액)",
    "net_total": "net(total|assets?|worth)|(추정)?(순자산|예탁자산)(금액|총액|평가액|평가금액)?",
    "ignore": ".*(매입|매수금|원금|손익|수익[금률율]|가능|대용|수수료|전일|단가|평균).*"
    "|.*(수익|이익|손실|[률율]|비중|현재가|종가|수량|주수|번호|코드|세금|일|일자)|순번|연번|no|id"
    "|.*(cost|profit|pnl|return|price|quantity|qty|percent).*|(exchange|fx)?rate|gain|loss"
    "|positions|holdings|익일정산금액|.*(매도금액|제비용금액|자동상환금액|자동상환여부|증감액)",
}
AMOUNTS = (
    *("deposit", "settled_deposit", "other_cash"),
    *("eval_amount", "all_holdings", "other_holdings"),
    *("loan", "total", "net_total"),
)
# Several columns may mean these. Their amounts add up, and of their texts the first counts.
_REPEATABLE = (
    *("other_cash", "other_holdings", "loan"),
    *("holding", "holder", "currency", "date", "ignore", None),
)
_BESIDE = {"deposit": "other_cash", "eval_amount": "other_holdings"}
# These are not added to the worth, but cost plus gain gives the valuation.
_CLUES = {
    "cost": "총?(매입|매수)(금액|금|액|원금|원가)(합계(금액)?)?",
    "gain": "총?(평가)?손익(금액|금|액)?(합계(금액)?)?",
}
_KOREA_INVESTMENT = re.compile(
    "예수금총금액|(가수도|익일)정산금액|유가평가금액|(매입금액|평가금액|평가손익)합계금액"
)

Columns = Mapping[str, str]


@dataclass(frozen=True)
class Column:
    """`field` is None if relay does not know the heading. `stem` is the heading, made plain."""

    heading: str
    stem: str
    field: str | None
    currency: str | None
    # Whether it says 외화, and whether it says 환산: money held abroad may be shown in won.
    abroad: bool
    converted: bool

    @property
    def clue(self) -> str | None:
        return next((name for name, form in _CLUES.items() if re.fullmatch(form, self.stem)), None)


def column_of(heading: str, mapped: Columns) -> Column:
    """Read one heading. `mapped` is `[balance.columns]`, which outranks what relay knows."""
    column = _known(heading[:100])
    for name, field in mapped.items():
        if _plain(name) == _plain(column.heading):
            return replace(column, stem=_plain(name), field=field, abroad=False)
    return column


def are_headings(cells: Sequence[str], mapped: Columns) -> bool:
    """Whether a row names an account and an amount."""
    if len(cells) < 2:
        return False
    fields = {column_of(cell, mapped).field for cell in cells if cell}
    return bool(fields & {"label", "account_no"} and fields & set(AMOUNTS))


def columns_of(headings: Sequence[str], mapped: Columns, where: str) -> list[Column]:
    """Read a row of headings, so that no money is counted twice."""
    columns = [column_of(heading, mapped) for heading in headings]
    columns = [replace(column, field=_field_among(column, columns)) for column in columns]
    seen: dict[object, Column] = {}
    for column in columns:
        key = (column.stem, column.currency) if column.field in _REPEATABLE else column.field
        if key in seen and (column.field in AMOUNTS or column.field not in _REPEATABLE):
            raise RelayError(
                f"{where}: two columns mean {column.field}: {excerpt(seen[key].heading)} and "
                f"{excerpt(column.heading)}. Keep one, or say what each is in [balance.columns]."
            )
        seen[key] = column
    return columns


def are_korea_investments(columns: Sequence[Column]) -> bool:
    """Whether 총평가금액 stands beside that broker's own headings. There it includes the cash."""
    stems = [column.stem for column in columns]
    return "총평가금액" in stems and any(map(_KOREA_INVESTMENT.fullmatch, stems))


def _field_among(column: Column, columns: list[Column]) -> str | None:
    """Return what a column means, given those beside it."""
    if column.field not in AMOUNTS:
        return column.field
    if column.stem == "평가금액합계금액" and any(
        other.field == column.field and other is not column for other in columns
    ):
        return "ignore"  # Korea Investment gives the same valuation under two names.
    alike = [other for other in columns if other.stem == column.stem and other is not column]
    foreign = column.currency not in (None, KRW)
    by_row = column.currency is None and any(other.field == "currency" for other in columns)
    if any(other.converted and (foreign or (by_row and not other.abroad)) for other in alike):
        return "ignore"  # The broker gives the same money in won too.
    # Cash in another currency is more cash, but a valuation in one may be the same holdings again.
    apart = column.abroad and column.currency == KRW
    if column.field == "deposit":
        apart = column.abroad or foreign
    if apart and any(other.field == column.field and not other.abroad for other in columns):
        home = any(other.currency in (None, KRW) for other in alike)
        return _BESIDE.get(column.field, column.field) if home or column.abroad else column.field
    return column.field


@lru_cache(maxsize=1024)
def _known(heading: str) -> Column:
    text = normalized("NFKC", heading)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)  # depositUsd
    named, converted, abroad = currencies_in(text), "환산" in text, FOREIGN in text
    currency = min(named - {KRW}, default=KRW if named else FOREIGN if abroad else None)
    stem = _plain(re.sub(rf"{FOREIGN}|환산|단위|\b개\b", "", CURRENCY.sub("", text)))
    field = next((name for name, shape in _MEANINGS.items() if re.fullmatch(shape, stem)), None)
    return Column(heading, stem, field, KRW if converted else currency, abroad, converted)


def _plain(heading: str) -> str:
    return re.sub(r"[^\w$€¥£]|_", "", normalized("NFKC", heading).lower())
