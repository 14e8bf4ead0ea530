"""All the SQL of agents: this device's own, the peers' rosters, and the runs of workers."""

from functools import cache

from pydantic import TypeAdapter

from relay.features.agents.model import Agent
from relay.runtime import Runtime


@cache
def _codec() -> TypeAdapter[Agent]:
    return TypeAdapter(Agent)


def get(rt: Runtime, name: str) -> Agent | None:
    return next(iter(_select(rt, "WHERE name = ?", name)), None)


def every(rt: Runtime) -> list[Agent]:
    """Return the agents that run, and those that keep their names, the last to change first."""
    return _select(rt, "ORDER BY since DESC")


def running(rt: Runtime) -> list[Agent]:
    return _select(rt, "WHERE running")


def attended(rt: Runtime) -> list[Agent]:
    """Return those that run, and those that have gone with orders which can yet be stopped."""
    return _select(rt, "WHERE running OR has_orders")


def save(rt: Runtime, agent: Agent) -> None:
    row = {"name": agent.name, "running": agent.is_running, "since": agent.standing.since}
    row |= {"has_orders": bool(agent.standing.orders), "record": _codec().dump_json(agent).decode()}
    rt.db.insert("agents", row, on_conflict="REPLACE")


def delete(rt: Runtime, name: str) -> None:
    rt.db.execute("DELETE FROM agents WHERE name = ? AND NOT running", (name,))


def save_roster(rt: Runtime, device: str, told_at: float, roster: str) -> None:
    """Keep a peer's roster, unless a newer one has overtaken it."""
    sql = """
        INSERT INTO rosters VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET told_at = ?2, roster = ?3 WHERE told_at <= ?2"""
    rt.db.execute(sql, (device, told_at, roster))


def rosters(rt: Runtime) -> dict[str, str]:
    return {row["device"]: row["roster"] for row in rt.db.all("SELECT * FROM rosters")}


def add_run(rt: Runtime, hook: str, message_id: str) -> None:
    rt.db.insert("worker_runs", {"hook": hook, "message_id": message_id}, on_conflict="REPLACE")


def remove_run(rt: Runtime, hook: str) -> None:
    rt.db.execute("DELETE FROM worker_runs WHERE hook = ?", (hook,))


def runs(rt: Runtime) -> dict[str, str]:
    """Return the id of the message that each worker has in hand, by its hook's key."""
    return {row["hook"]: row["message_id"] for row in rt.db.all("SELECT * FROM worker_runs")}


def _select(rt: Runtime, clauses: str, *parameters: object) -> list[Agent]:
    rows = rt.db.all(f"SELECT record FROM agents {clauses}", parameters)
    return [_codec().validate_json(row["record"]) for row in rows]
