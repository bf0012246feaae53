"""Detaching graphs, and removing graphprune."""

from collections.abc import Sequence

from graphprune.db.database import Database
from graphprune.results import Report

DDL_TIMEOUT = 300.0  # The routines give up on their locks after 30 s, so this only ends one that is stuck.


async def uninstall(db: Database, graphs: Sequence[str], everything: bool) -> Report:
    if everything:
        await db.call("SELECT graphprune._begin_uninstall()", timeout=DDL_TIMEOUT)
    detached = [await _detach(db, graph) for graph in graphs]
    if everything:
        await db.call("SELECT graphprune._drop_stray_triggers()", timeout=DDL_TIMEOUT)
        await db.call("DROP SCHEMA graphprune, graphprune_private CASCADE", timeout=DDL_TIMEOUT)
    return {
        "detached": list(graphs),
        "handed_back": [graph["graph"] for graph in detached if graph["hindsight"]],
        "saved_erased": sum(graph["erased"] for graph in detached),
        "graphs": detached,
        "removed": everything,
    }


async def _detach(db: Database, graph: str) -> Report:
    """The steps of graphprune.detach, in separate transactions, so that only the first locks the tables."""
    (known,) = await db.call("SELECT * FROM graphprune._begin_detach(%s)", [graph], timeout=DDL_TIMEOUT)
    kept, more = 0, known["hindsight"]
    while more:
        (done,) = await db.call("SELECT * FROM graphprune._continue_detach(%s)", [known["id"]], timeout=DDL_TIMEOUT)
        kept, more = kept + done["kept"], done["more"]
    (left,) = await db.call("SELECT * FROM graphprune._finish_detach(%s)", [known["id"]], timeout=DDL_TIMEOUT)
    return {"graph": graph, "hindsight": known["hindsight"], "kept": kept, **left}
