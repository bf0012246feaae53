"""`audit`: all garbage, by a full read. It leaves nothing behind, and agent memory needs no install for it."""

from collections.abc import Sequence
from typing import Any

import psycopg

from graphprune.db.database import GRAPHS_MEANT
from graphprune.db.migrate import applied, on_trial
from graphprune.errors import Error, describe
from graphprune.results import Report

_TOTALS = ("orphan_entities", "stale_cooccurrences", "kept_entities")
_COUNT = "SELECT graphprune._count_garbage(%(graph)s, %(bank)s)"
_LIST = """
    SELECT jsonb_build_object('graph', %(graph)s::text) || to_jsonb(u)
    FROM graphprune.unused(%(graph)s, %(bank)s, %(limit)s) u
"""


def audit(
    conn: psycopg.Connection[Any], graphs: Sequence[str] | None = None, bank: str | None = None, limit: int = 0
) -> Report:
    """Count the garbage of the named graphs, or of all. With a limit, also list up to that many unused entities."""
    installed = bool(applied(conn))
    banks: list[Report] = []
    entities: list[Report] = []
    errors = []
    with on_trial(conn, memory=True):
        named = [name for (name,) in conn.execute(GRAPHS_MEANT, [list(graphs or ())])]
        for graph in dict.fromkeys(named or _all_graphs(conn, installed)):
            arguments = {"graph": graph, "bank": bank, "limit": limit - len(entities)}
            try:
                # Rolling back frees this graph's tables, which would otherwise stay locked while the next is read.
                with conn.transaction(force_rollback=True):
                    banks += [row for (row,) in conn.execute(_COUNT, arguments)]
                    if len(entities) < limit:
                        entities += [row for (row,) in conn.execute(_LIST, arguments)]
            except psycopg.Error as error:
                errors.append(describe(error))
    if errors and not banks:
        return {"errors": errors}
    totals = {name: sum(row[name] for row in banks) for name in _TOTALS}
    return totals | {"banks": banks, "errors": errors} | ({"entities": entities} if limit else {})


def _all_graphs(conn: psycopg.Connection[Any], installed: bool) -> list[str]:
    """The attached graphs or, while there are none, the schemas that `install --all` would attach."""
    graphs = conn.execute("SELECT graphprune._select_graphs(NULL)").fetchall()
    graphs = graphs or conn.execute("SELECT graphprune._hook_discover(true) ORDER BY 1").fetchall()
    if not graphs and not installed:
        raise Error(
            "graphprune is not installed, and finds no graph by itself; "
            "run graphprune survey, or count one table's unused rows with graphprune attach TABLE --dry-run"
        )
    return [name for (name,) in graphs]
