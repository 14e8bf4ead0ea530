"""Building a balance from the user's program or file, and sending it from stock to budget."""

import os
import threading
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path

from relay.errors import RelayError, SettingsError
from relay.features.finance.balance import DAYS, SELF_ONLY
from relay.features.finance.broker.accounts import Account, accounts_of
from relay.features.finance.broker.files import newest_date, rows_in
from relay.features.finance.broker.rows import Reading, TableRow
from relay.features.finance.contract import BUDGET, STOCK, BalanceContract
from relay.features.finance.settings import SELF, balance_settings, ledger_settings
from relay.features.inbox.api import LARGEST, Letter, all_contracts, deliver, wrap
from relay.protocol.text import excerpt
from relay.runtime import Runtime
from relay.system.programs import run_program

_LAST_ACCOUNTS = "balance.last_accounts"
_SUMMED = ("deposit", "eval_amount", "total")


def last_balance_day(day: date) -> date:
    """Return the latest day that a balance may have, up to this one."""
    return day.replace(day=max(allowed for allowed in DAYS if allowed <= day.day))


def build_balance(
    rt: Runtime,
    as_of: date,
    warn: Callable[[str], None],
    *,
    file: Path | None = None,
    force: bool = False,
    rates: Mapping[str, float] | None = None,
    message_id: str | None = None,
    stop: threading.Event | None = None,
) -> Letter:
    """Read the accounts, and return a checked version 2 envelope."""
    given = balance_settings(rt.settings)
    prefixes = given.label_prefixes
    reading = Reading(given.columns, {**given.rates, **(rates or {})}, warn)
    known = {*ledger_settings(rt.settings).owners, *prefixes.values()}
    accounts = accounts_of(_read(rt, as_of, file, reading, stop), prefixes, known, reading)
    _check_distinct(accounts)
    if not force:
        _check_none_is_a_sum(accounts)
    before = rt.db.recall(_LAST_ACCOUNTS, [])
    if not force and (missing := _missing(before, accounts)):
        raise RelayError(
            f"the last balance had {excerpt(', '.join(missing), 200)}, and this one does not, "
            "which would be booked as a loss. Add what is missing, or use --force if it is closed."
        )
    owners: dict[str, list[Account]] = {}
    for account in accounts:
        owners.setdefault(account["owner"], []).append(account)
    for owner in sorted({account["owner"] for account in before} - owners.keys()):
        warn(
            f"{owner} has no account now, so that owner's asset stays as it is in the ledger. "
            "To book it down to nothing, send the account once more, with 0."
        )
    names = sorted(owners, key=lambda owner: owner != SELF)
    payload = {
        "as_of": as_of.isoformat(),
        "owner_scope": SELF_ONLY if names == [SELF] else "_and_".join(names),
        "accounts": accounts,
        "by_owner": {owner: _sums(owners[owner]) for owner in names},
        "totals": _sums(accounts),
        **({"exchange_rates": reading.rates_used} if reading.rates_used else {}),
    }
    topic = BalanceContract.name
    return wrap(rt, all_contracts(rt), STOCK, BUDGET, topic, payload, message_id=message_id)


def send_balance(rt: Runtime, envelope: Letter) -> str | None:
    """Deliver a balance, and return the other device that it is queued for, if any."""
    keys = ("owner", "label", "account_no")
    accounts = [{key: account[key] for key in keys} for account in envelope.payload["accounts"]]
    with rt.db.transaction():
        rt.db.remember(_LAST_ACCOUNTS, accounts)
        return deliver(rt, envelope)


def _read(
    rt: Runtime, as_of: date, file: Path | None, reading: Reading, stop: threading.Event | None
) -> list[TableRow]:
    given = balance_settings(rt.settings)
    if file := file or given.file:
        what = str(file)
        try:
            with file.open("rb") as opened:
                data, changed = opened.read(LARGEST + 1), os.fstat(opened.fileno()).st_mtime
        except OSError as error:
            raise RelayError(f"{file} cannot be read: {error.strerror}. Check the path.") from None
        rows = rows_in(data, what, reading, is_json=file.suffix.lower() == ".json")
        saved = rt.settings.local_time(changed).date()
        days = [newest_date(reading.dated), newest_date([file.name]), saved]
    elif given.command:
        what, day = "the output of balance.command", {"BALANCE_AS_OF": as_of.isoformat()}
        done = run_program(
            rt.settings, rt.environ, given.command, timeout=given.timeout, extra_env=day, stop=stop
        )
        if done.code != 0:
            raise RelayError(f"balance.command {done.problem()}")
        rows = rows_in(done.stdout + b"\n" * done.truncated, what, reading, is_json=True)
        days = [newest_date(reading.dated)]
    else:
        raise SettingsError(
            "there is no source. Set balance.command or balance.file, or use --file."
        )
    dated = min(filter(None, days), default=as_of)
    if (dated.year * 12 + dated.month + 1, dated.day) <= (as_of.year * 12 + as_of.month, as_of.day):
        reading.warn(f"{what} is dated {dated}, a month or more before {as_of}. Is it the latest?")
    return rows


def _sums(accounts: list[Account]) -> dict[str, int]:
    return {name: sum(account[name] for account in accounts) for name in _SUMMED}


def _check_distinct(accounts: list[Account]) -> None:
    seen = set()
    for account in accounts:
        key = (account["owner"], account["label"], account["account_no"])
        if key in seen:
            raise RelayError(
                f"{excerpt(account['label'])} is there twice, which would be booked as a gain. "
                "Remove one, or give each a label or an account_no (계좌번호) of its own."
            )
        seen.add(key)


def _check_none_is_a_sum(accounts: list[Account]) -> None:
    """A row of totals under a name that relay does not know would double the balance."""
    sums, funded = _sums(accounts), [account for account in accounts if account["total"]]
    if len(funded) == 2 and funded[0]["owner"] != funded[1]["owner"]:
        return  # Two owners may well have equal balances.
    for account in reversed(funded):
        numbered = any(map(str.isdigit, account["account_no"]))
        if not numbered and all(account[name] * 2 == sums[name] for name in _SUMMED):
            raise RelayError(
                f"{excerpt(account['label'])} equals all the other accounts together. If it is "
                "their total, remove it or name it 합계. If it is an account, use --force."
            )


def _missing(before: list[Account], now: list[Account]) -> list[str]:
    """Return the earlier accounts that none of the same owner matches, by label or by number."""
    for keys in (("label", "account_no"), ("account_no",), ("label",)):
        pool: dict[tuple[str, ...], list[Account]] = {}
        for account in now:
            pool.setdefault(tuple(account[key] for key in ("owner", *keys)), []).append(account)
        unmatched = []
        for account in before:
            identity = tuple(account[key] for key in ("owner", *keys))
            if any(identity[1:]) and pool.get(identity):
                pool[identity].pop()
            else:
                unmatched.append(account)
        before, now = unmatched, [account for rest in pool.values() for account in rest]
    return [f"{account['label']} ({account['owner']})" for account in before]
