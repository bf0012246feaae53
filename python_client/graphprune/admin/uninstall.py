"""Detaching graphs, and removing graphprune."""

from collections.abc import Sequence

from graphprune.db.database import Database
from graphprune.db.migrate import Connection, is_a_copy, migrate
from graphprune.results import Report

DDL_TIMEOUT = 300.0  # The routines give up on their locks after 30 s, so this only ends one that is stuck.


def take_over_copy(conn: Connection) -> Report:
    """A copy made with pg_dump --schema-only may be of any version, so it first gets the routines that remove it."""
    if is_a_copy(conn):
        migrate(conn, allow_publication=True)
    return {}


async def uninstall(db: Database, graphs: Sequence[str], everything: bool) -> Report:
    if everything:
        await _call(db, "SELECT graphprune._refuse_dependents()")
    detached = [await _detach(db, graph) for graph in graphs]
    if everything:
        # Some belong to no graph, such as those on a copy of its tables. Dropping our schemas would remove them too,
        # but would queue for their tables' locks and make every writer wait behind it.
        await _call(db, "SELECT graphprune._drop_triggers(ARRAY(SELECT id FROM graphprune._our_triggers()))")
        await _call(db, "DROP SCHEMA graphprune, graphprune_private CASCADE")
    return {
        "detached": list(graphs),
        "handed_back": [graph["graph"] for graph in detached if graph["hindsight"]],
        "saved_erased": sum(graph["erased"] for graph in detached),
        "graphs": detached,
        "removed": everything,
    }


async def _detach(db: Database, graph: str) -> Report:
    """The steps of graphprune.detach, in separate transactions, so that only the first locks the tables."""
    (known,) = await _call(db, "SELECT * FROM graphprune._begin_to_detach(%s)", [graph])
    kept, more = 0, known["hands_back"]
    while more:
        (done,) = await _call(db, "SELECT * FROM graphprune._hook_hand_back(%s)", [known["id"]])
        kept, more = kept + done["kept"], done["more"]
    (left,) = await _call(db, "SELECT * FROM graphprune._forget(%s)", [known["id"]])
    return {"graph": graph, "hindsight": known["hands_back"], "kept": kept, **left}


async def _call(db: Database, statement: str, arguments: Sequence[object] = ()) -> list[Report]:
    return await db.call(statement, arguments, timeout=DDL_TIMEOUT)
