"""Listing and restoring saved entities."""

from collections.abc import Sequence

from graphprune.db.database import Database
from graphprune.errors import printable
from graphprune.results import Report


async def deleted(db: Database, graphs: Sequence[str], limit: int) -> Report:
    return {"entities": await db.rows("SELECT * FROM graphprune._list_saved(%s, %s)", [list(graphs), limit])}


async def restore(
    db: Database, graph: str, keys: Sequence[str] | None = None, seconds: float | None = None, wanted: bool = False
) -> Report:
    rows = await db.call(
        "SELECT * FROM graphprune.restore(%s, %s, now() - make_interval(secs => %s), %s)",
        [graph, keys and list(keys), seconds, wanted],
        timeout=0,
    )
    return {
        "graph": graph,
        "restored": [row["key"] for row in rows if row["error"] is None],
        "errors": [printable(f"key {row['key']} did not come back: {row['error']}") for row in rows if row["error"]],
    }


async def restore_wanted(db: Database, graphs: Sequence[str]) -> Report:
    """A row that comes back may be the source that another graph's rows want, so this goes on until none comes."""
    restored: dict[str, list[str]] = {graph: [] for graph in graphs}
    while True:
        reports = [await restore(db, graph, wanted=True) for graph in graphs]
        for report in reports:
            restored[report["graph"]] += report["restored"]
        if not any(report["restored"] for report in reports):
            return {
                "graphs": [{"graph": graph, "restored": keys} for graph, keys in restored.items()],
                "restored": [key for keys in restored.values() for key in keys],
                "errors": [
                    f"{printable(report['graph'])}: {error}" for report in reports for error in report["errors"]
                ],
            }
