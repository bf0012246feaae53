"""What status and metrics say about saved rows, and what a monitor may not see of them."""

import subprocess
from datetime import timedelta

import psycopg
import pytest

from graphprune.db.local_server import find_programs
from harness.embedded import free_port
from tests.support import cli, metrics_of, until

# The grants that version 0.1 documented for a monitor.
RECIPE = r"""
    GRANT USAGE ON SCHEMA graphprune TO monitor;
    GRANT SELECT ON ALL TABLES IN SCHEMA graphprune TO monitor;
    SELECT format('GRANT EXECUTE ON ROUTINE %s TO monitor', oid::regprocedure)
    FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace AND NOT prosecdef \gexec
"""


def test_status_says_when_waiting_work_falls_due_and_how_much_is_saved(graph, db):
    graph.bury("A B")
    graph.doom("C", ago="20 minutes")
    query = "SELECT sum(saved), sum(due), min(next_due_at) - now() FROM graphprune.status WHERE graph = %s"
    for grace in (60, 600):
        graph.set(grace=f"{grace} minutes")
        ((saved, due, wait),) = db.rows(query, graph.name)
        assert (saved, due) == (2, 0) and grace - 25 < wait / timedelta(minutes=1) <= grace - 20
    assert db.json("status", "--graph", graph.name)["saved"] == 2


def test_status_says_what_a_finished_run_did_and_not_its_last_stage(graph, db):
    graph.doom("A B")
    db("CALL graphprune.drain(%s)", graph.name)
    shown = db.cli("status").stdout
    assert "pruned 2 orphans (2 saved)" in shown and "attempt=" not in shown


def test_metrics_count_saved_restored_and_rescued_entities(tags, db):
    names = [f"e{n}" for n in range(130)]
    tags.doom(" ".join(names))
    port = free_port()
    worker = db.worker("--metrics-port", port)

    until(lambda: metrics_of(port, tags.name).get("entities_saved_total") == 130)
    assert tags.restore(" ".join(names[:120])) == []
    db(tags.using("e120") + tags.using("e121"))
    tags.enqueue("e0")
    until(lambda: db("SELECT count(*) FROM graphprune.deleted") == 9)
    # A round of the last look adds the counts up.
    db(f"SELECT graphprune.resume('{tags.name}')")
    until(lambda: db("SELECT count(*) FROM graphprune._returns") == 1)
    wanted = {"saved": 9, "entities_restored_total": 120, "entities_rescued_total": 2}
    assert metrics_of(port, tags.name).items() >= wanted.items(), worker.log


@pytest.mark.parametrize("grant", ["monitor", "writer", "the recipe"])
def test_a_monitor_sees_how_much_is_saved_and_none_of_it(tags, schema, db, cluster, grant):
    for graph in (tags, schema):
        graph.doom("A")
        graph.note("A", "the secret")
        graph.collect()
    tags.set(keep="note IS NULL")
    db("ANALYZE")
    with cluster.stranger(db) as (name, dsn):
        if grant == "the recipe":
            script = RECIPE.replace("monitor", name)
            subprocess.run(
                [find_programs() / "psql", "-Xqv", "ON_ERROR_STOP=1", db.dsn], input=script, text=True, check=True
            )
        else:
            db("SELECT graphprune.grant_rights(%s, %s)", name, grant)
        db.json("install")
        monitor = db.session(dsn)
        assert monitor("SELECT sum(saved) FROM graphprune.status") == 2
        assert cli("status", "--check", "--dsn", dsn).returncode == 0

        for query in [
            "TABLE graphprune.deleted",
            "DELETE FROM graphprune.deleted",
            "TABLE graphprune.saved_rows",
            "DELETE FROM graphprune.saved_rows",
            "TABLE graphprune_private._saved_rows",
            "SELECT graphprune._list_saved(ARRAY['public.tag'], 1)",
            "SELECT graphprune.restore('public.tag', '{65}')",
            "SELECT graphprune.unused('public.tag')",
            "UPDATE graphprune.graphs SET undo_window = '0'",
        ]:
            with pytest.raises(psycopg.Error, match="permission denied"):
                monitor(query)
        readable = monitor("""SELECT array_agg(oid::regclass::text) FROM pg_class
            WHERE relnamespace = 'graphprune'::regnamespace AND relkind IN ('r', 'v')
              AND relname NOT IN ('deleted', 'saved_rows', 'outbox') AND has_table_privilege(oid, 'SELECT')""")
        assert "graphprune.status" in readable
        for table in [*readable, "pg_stats"]:
            assert monitor(f"SELECT count(*) FROM {table} r WHERE r::text LIKE '%the secret%'") == 0, table
        as_owner = "SELECT proname FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE')"
        assert monitor.rows(as_owner) == [("_graphs_awaiting_last_look",)]  # which gives only the ids of graphs

        refused = cli("deleted", "--dsn", dsn)
        assert refused.returncode == 1 and "Traceback" not in refused.stderr
        monitor.conn.close()


def test_a_role_that_may_read_all_data_can_dump_saved_rows(tags, db, cluster, pg_dump):
    tags.doom("A")
    tags.note("A", "the secret")
    tags.collect()
    with cluster.stranger(db) as (name, dsn):
        db.superuser(f"GRANT pg_read_all_data TO {name}")
        done = subprocess.run([pg_dump, dsn], capture_output=True, text=True)
    assert done.returncode == 0 and "the secret" in done.stdout, done.stderr
