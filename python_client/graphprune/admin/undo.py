"""Listing and restoring saved entities."""

from collections.abc import Sequence

from graphprune.db.database import Database
from graphprune.errors import printable
from graphprune.results import Report


async def deleted(db: Database, graphs: Sequence[str], limit: int) -> Report:
    return {"entities": await db.rows("SELECT * FROM graphprune._list_saved(%s, %s)", [list(graphs), limit])}


async def restore(db: Database, graph: str, keys: Sequence[str] | None, seconds: float | None) -> Report:
    rows = await db.call(
        "SELECT * FROM graphprune.restore(%s, %s, now() - make_interval(secs => %s))",
        [graph, keys and list(keys), seconds],
        timeout=0,
    )
    return {
        "graph": graph,
        "restored": [row["key"] for row in rows if row["error"] is None],
        "errors": [printable(f"key {row['key']} did not come back: {row['error']}") for row in rows if row["error"]],
    }
