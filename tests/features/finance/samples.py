"""Balances, and the books that they meet."""

from tests.features.inbox import samples

MINE, THEIRS = "증권(본인)", "증권(가족)"
OWNERS = f'[ledger.owners]\nself = "{MINE}"\npartner = "{THEIRS}"\n'
OPENING = {MINE: 30_000_000, THEIRS: 9_000_000}


def sums(total):
    return {"deposit": 0, "eval_amount": total, "total": total}


def payload(as_of="2025-07-01", **totals):
    totals = totals or {"self": 31_050_000, "partner": 8_000_000}
    return {
        "as_of": as_of,
        "owner_scope": "family",
        "accounts": [{"label": owner, "owner": owner} | sums(n) for owner, n in totals.items()],
        "by_owner": {owner: sums(total) for owner, total in totals.items()},
        "totals": sums(sum(totals.values())),
    }


def drop(machine, name, content=None, version=2, **options):
    head = {"from": "stock", "to": "budget", "topic": "securities_balance"}
    document = samples.envelope(name, schema_version=version, payload=content or payload(), **head)
    return samples.drop(machine, f"{name}.json", document, "budget", **options)


def process(machine, *options, code=0):
    return samples.process(machine, *options, agent="budget", code=code)


def statuses(machine, *options, code=0):
    """Process budget's inbox, and return every owner's status in turn."""
    results = process(machine, *options, code=code)
    return [owner["status"] for result in results for owner in result["owners"].values()]


def names(machine, folder):
    return samples.names(machine, folder, "budget")


def assets(machine):
    shown = machine.one("ledger", "show", "--json")
    return shown[MINE], shown[THEIRS]


def settle(machine, day, total, *options):
    """Send self's balance for a day, settle that day, and return the report."""
    drop(machine, f"{day}-{total}", payload(day, self=total))
    return machine.ok("settle", "--as-of", day, "--no-send", *options)


def held(machine, day, account=MINE):
    return machine.one("ledger", "show", "--json", "--date", day)[account]


def history(machine):
    """Return each month's net worth, money moved in, and gain."""
    months = machine.rows("ledger", "history", "--json")
    return {row["month"]: (row["net_worth"], row["moved_in"], row["gain"]) for row in months}
