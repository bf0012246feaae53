"""Installing and upgrading."""

import json
from collections.abc import Sequence
from pathlib import Path

import psycopg

from graphprune.db.database import GRAPHS_MEANT, SQL
from graphprune.db.migrate import Connection, applied, ddl_transaction, is_half_upgraded, migrate, rows, value
from graphprune.errors import describe, printable
from graphprune.results import Report

UNFINISHED = "the upgrade is not finished, and nothing is collected until it is; run graphprune install again"

_ATTACHED = "SELECT name, (graphprune._graph_named(name)).kind FROM graphprune._select_graphs(NULL) name"
# Whether some schema has the table of pairs, which only agent memory has, or one of these names is a schema's.
_FINDS_MEMORY = """
    SELECT EXISTS (
            SELECT FROM pg_catalog.pg_class
            WHERE relname = 'entity_cooccurrences' AND relkind IN ('r', 'p') AND relpersistence <> 't')
        OR EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = ANY (%s))
"""


def install(
    conn: Connection,
    graphs: Sequence[str] = (),
    *,
    memory: bool = False,
    every: bool = False,
    create: bool = False,
    dimensions: int | None = None,
    allow_publication: bool = False,
    find_schemas: bool = True,
    sql: Path = SQL,
) -> Report:
    """The installer's steps, in short transactions. A named graph that cannot be attached undoes the first.
    After that each graph has its own, so that no graph's writers wait while another's locks are sought."""
    was_installed = bool(applied(conn))
    with ddl_transaction(conn):
        memory = memory or create or (find_schemas and value(conn, _FINDS_MEMORY, list(graphs)))
        migrate(conn, ["load"], sql, memory=memory, allow_publication=allow_publication)
        upgrading = was_installed and is_half_upgraded(conn)
        graphs = [name for (name,) in rows(conn, GRAPHS_MEANT, list(graphs))]
        named, created = _choose(conn, graphs, every, create) if find_schemas else list(graphs), []
        for graph in named:
            create_it = "SELECT graphprune._create_if_missing(%s, %s, %s)"
            if create and value(conn, create_it, graph, dimensions, allow_publication):
                created.append(graph)
            if not every:
                rows(conn, "SELECT FROM graphprune._graph_to_repair(%s)", graph)
        known: dict[str, str] = dict(rows(conn, _ATTACHED))

    asked = dict.fromkeys([*named, *(graph for graph, kind in known.items() if kind == "table")])
    news, errors, is_blocked = {}, [], False
    for graph in asked | dict.fromkeys(known) if upgrading else asked:
        outcome, error = _repair(conn, graph)
        is_blocked |= graph in known and outcome == "blocked"
        if error is None:
            attached = outcome == "repaired" or graph in created
            is_new = graph in created or graph not in known
            news[graph] = {"created": graph in created, "attached": attached, "new": is_new}
        # An upgrade goes on past a graph that was broken before it, and `status` reports that.
        elif graph in asked or outcome != "broken":
            errors.append(error)

    if upgrading and is_blocked:
        errors.append(UNFINISHED)
    else:
        migrate(conn, ["finish"], sql)
    return {
        "graphs": [report_on(conn, graph) | news[graph] for graph in news],
        "upgraded": upgrading and not is_blocked,
        "first": not was_installed,
        "has_schema_graphs": "schema" in known.values(),
        "errors": errors,
    }


def _choose(conn: Connection, graphs: Sequence[str], every: bool, create: bool) -> list[str]:
    if not every and (graphs or create):
        return list(dict.fromkeys(graphs)) or ["public"]
    return [name for (name,) in rows(conn, "SELECT graphprune._hook_discover(%s) ORDER BY 1", every)]


def _repair(conn: Connection, graph: str) -> tuple[str, str | None]:
    """The outcome, as graphprune._try_to_repair names it, and the error if there was one."""
    try:
        with ddl_transaction(conn):
            ((outcome, error),) = rows(conn, "SELECT * FROM graphprune._try_to_repair(%s, '30 seconds')", graph)
        while error is None and value(conn, "SELECT graphprune._hook_adopt(%s)", graph):
            pass
    except psycopg.Error as failure:
        return "blocked", describe(failure)
    return outcome, error and printable(" ".join(error.split()))


def report_on(conn: Connection, graph: str) -> Report:
    """It is fetched as text, because Django's connections leave JSON undecoded."""
    with ddl_transaction(conn):
        report: Report = json.loads(value(conn, "SELECT graphprune._install_report(%s)::text", graph))
    return report
