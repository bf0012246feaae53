"""`status`: the backlog, the runs and the problems."""

from collections.abc import Sequence

from graphprune.db.database import Database
from graphprune.results import Report

_CHOSEN = "(%s::text[] IS NULL OR graph = ANY (%s))"

# Every run that is in flight is listed, and the latest ten of each other state.
_RUNS = f"""
    SELECT (run).*
    FROM (
        SELECT run, row_number() OVER (PARTITION BY state ORDER BY started_at DESC) AS place
        FROM graphprune.runs run WHERE {_CHOSEN}
    ) ranked
    WHERE place <= 10 OR (run).state = 'running'
    ORDER BY (run).started_at DESC
"""
_UNATTACHED = "SELECT graphprune._hook_discover(true) AS name EXCEPT SELECT name FROM graphprune.graphs ORDER BY 1"


async def status(db: Database, graphs: Sequence[str] | None) -> Report:
    chosen = [await db.graphs(graphs) if graphs else None] * 2
    banks = await db.rows(f"SELECT * FROM graphprune.status WHERE {_CHOSEN} ORDER BY graph, bank", chosen)
    return {
        **{name: sum(bank[name] for bank in banks) for name in ("due", "waiting", "saved")},
        "oldest_due_seconds": max((bank["oldest_due_seconds"] for bank in banks), default=0),
        "banks": banks,
        "problems": await db.rows(f"SELECT * FROM graphprune.problems WHERE {_CHOSEN} ORDER BY graph", chosen),
        "runs": await db.rows(_RUNS, chosen),
        "unattached": [] if graphs else [row["name"] for row in await db.rows(_UNATTACHED)],
    }
