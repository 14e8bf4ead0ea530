"""What each other device has last told the page, by subject."""

from typing import NamedTuple

from relay.protocol.times import DAY, MINUTE
from relay.runtime import Runtime
from relay.sync import peers

ORDERS, MACHINERY = "orders", "machinery"
_CONVERSATIONS_LAST = 7 * DAY


class Heard(NamedTuple):
    device: str
    at: float
    gist: str
    body: str


def save(rt: Runtime, subject: str, heard: Heard) -> None:
    """Keep news, unless newer has overtaken it."""
    sql = """
        INSERT INTO heard VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO UPDATE SET at = ?3, gist = ?4, body = ?5 WHERE at <= ?3"""
    rt.db.execute(sql, (subject, *heard))


def heard(rt: Runtime, subject: str) -> list[Heard]:
    """Return what the present devices have told of a subject, the newest last.

    One that has been wiped since does not know that it must take its news back.
    """
    sql = "SELECT device, at, gist, body FROM heard WHERE subject = ? ORDER BY at"
    told = (Heard(**row) for row in rt.db.all(sql, (subject,)))
    return [
        news
        for news in told
        if news.device in rt.settings.peers
        if (seen := peers.load(rt.db, news.device).presence) and news.at > seen.first_run - MINUTE
    ]


def prune(rt: Runtime) -> None:
    sql = "DELETE FROM heard WHERE at < ? AND subject NOT IN (?, ?)"
    rt.db.execute(sql, (rt.now() - _CONVERSATIONS_LAST, ORDERS, MACHINERY))
