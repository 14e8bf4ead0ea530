"""All the SQL of agents: this device's own, their runs, and what the peers tell of theirs."""

import json
from functools import cache

from pydantic import TypeAdapter

from relay.features.agents.model import Agent
from relay.features.agents.runs import Run
from relay.protocol.times import DAY
from relay.runtime import Runtime

_JSON = ("background", "trail")


@cache
def _codec() -> TypeAdapter[Agent]:
    return TypeAdapter(Agent)


@cache
def _run_codec() -> TypeAdapter[Run]:
    return TypeAdapter(Run)


# Agents


def get(rt: Runtime, name: str) -> Agent | None:
    return next(iter(_agents(rt, "WHERE name = ?", name)), None)


def current(rt: Runtime, seen: Agent) -> Agent | None:
    """Return an agent as it now stands, unless another program or conversation has its name."""
    agent = get(rt, seen.name)
    return agent if agent and agent.seat == seen.seat else None


def every(rt: Runtime) -> list[Agent]:
    """Return the agents that run, and those that keep their names, the last to change first."""
    return _agents(rt, "ORDER BY since DESC")


def running(rt: Runtime) -> list[Agent]:
    return _agents(rt, "WHERE running")


def attended(rt: Runtime) -> list[Agent]:
    """Return those that run, and those that have gone with orders which can yet be stopped."""
    return _agents(rt, "WHERE running OR name IN (SELECT agent FROM runs WHERE stage != 'over')")


def save(rt: Runtime, agent: Agent) -> None:
    row = {"name": agent.name, "running": agent.is_running, "since": agent.standing.since}
    rt.db.insert(
        "agents", row | {"record": _codec().dump_json(agent).decode()}, on_conflict="REPLACE"
    )


def delete(rt: Runtime, name: str) -> None:
    sql = """
        DELETE FROM agents WHERE name = ? AND NOT running
          AND name NOT IN (SELECT agent FROM runs WHERE stage != 'over')"""
    rt.db.execute(sql, (name,))


def _agents(rt: Runtime, clauses: str, *parameters: object) -> list[Agent]:
    rows = rt.db.all(f"SELECT record FROM agents {clauses}", parameters)
    return [_codec().validate_json(row["record"]) for row in rows]


# Runs


def live_runs(rt: Runtime, agent: str | None = None) -> list[Run]:
    """Return the runs of one agent, or of all, that are not over, oldest first."""
    clauses = "INDEXED BY one_live_run WHERE stage != 'over' AND agent = coalesce(?, agent)"
    return _runs(rt, clauses, agent)


def save_run(rt: Runtime, run: Run) -> None:
    row = _run_codec().dump_python(run, mode="json")
    row |= {name: json.dumps(row[name]) for name in _JSON}
    row["order_id"] = row.pop("order")
    if run.id is not None:
        assignments = ", ".join(f"{name} = :{name}" for name in row)
        rt.db.execute(f"UPDATE runs SET {assignments} WHERE id = :id", row)
        return
    # An order that is sent afresh may go to another agent than the last time.
    earlier = (
        "UPDATE runs SET stage = 'over' WHERE order_id = ? AND attempt < ? AND stage != 'over'"
    )
    rt.db.execute(earlier, (run.order, run.attempt))
    rt.db.insert("runs", row)


def last_run(rt: Runtime, order: str) -> Run | None:
    """Return an order's newest run on this device, even if it is over."""
    return next(reversed(_runs(rt, "WHERE order_id = ?", order)), None)


def conversations_of(rt: Runtime, agent: str, thread: str, besides: str) -> set[str]:
    """Return the conversations in which an agent has worked on the other orders of a thread."""
    sql = """
        SELECT DISTINCT conversation FROM runs
        WHERE agent = ?1 AND order_id != ?3 AND order_id IN (
            SELECT ?2 UNION SELECT id FROM messages WHERE re = ?2 AND type != '결과')"""
    return {row["conversation"] for row in rt.db.all(sql, (agent, thread, besides))}


def move_runs(rt: Runtime, conversation: str, to: str) -> None:
    rt.db.execute("UPDATE runs SET conversation = ? WHERE conversation = ?", (to, conversation))


def has_run(rt: Runtime, order: str, attempt: int) -> bool:
    sql = "SELECT 1 FROM runs WHERE order_id = ? AND attempt = ?"
    return bool(rt.db.value(sql, (order, attempt)))


def delete_runs(rt: Runtime) -> None:
    """A run is kept for as long as its order is."""
    rt.db.execute("DELETE FROM runs WHERE order_id NOT IN (SELECT id FROM messages)")
    sql = "DELETE FROM sightings WHERE told_at < ? AND subject NOT IN (SELECT id FROM messages)"
    rt.db.execute(sql, (rt.now() - DAY,))


def _runs(rt: Runtime, clauses: str, *parameters: object) -> list[Run]:
    runs = []
    for row in rt.db.all(f"SELECT * FROM runs {clauses} ORDER BY id", parameters):
        row |= {name: json.loads(row[name]) for name in _JSON} | {"order": row.pop("order_id")}
        runs.append(_run_codec().validate_python(row))
    return runs


# Sightings


def save_sighting(rt: Runtime, subject: str, address: str, told_at: float, record: str) -> None:
    """Keep what an agent's device tells of some work, unless newer news has overtaken it."""
    sql = """
        INSERT INTO sightings VALUES (?1, ?2, ?3, ?4)
        ON CONFLICT DO UPDATE SET told_at = ?3, record = ?4 WHERE told_at <= ?3"""
    rt.db.execute(sql, (subject, address, told_at, record))


def sightings(rt: Runtime, subject: str) -> list[str]:
    sql = "SELECT record FROM sightings WHERE subject = ?"
    return [row["record"] for row in rt.db.all(sql, (subject,))]


def sightings_of(rt: Runtime, address: str, since: float) -> list[str]:
    sql = "SELECT record FROM sightings WHERE address = ? AND told_at >= ?"
    return [row["record"] for row in rt.db.all(sql, (address, since))]


# Rosters


def save_roster(rt: Runtime, device: str, told_at: float, roster: str) -> None:
    """Keep a peer's roster, unless a newer one has overtaken it."""
    sql = """
        INSERT INTO rosters VALUES (?1, ?2, ?3)
        ON CONFLICT DO UPDATE SET told_at = ?2, roster = ?3 WHERE told_at <= ?2"""
    rt.db.execute(sql, (device, told_at, roster))


def rosters(rt: Runtime) -> dict[str, str]:
    return {row["device"]: row["roster"] for row in rt.db.all("SELECT * FROM rosters")}
