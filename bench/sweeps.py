"""Measures how many rows workers sweep in a second, on a throwaway server or on the Citus cluster that --dsn names."""

import argparse
import subprocess
import sys
import time
from contextlib import ExitStack
from typing import Any

import psycopg

from graphprune.admin.install import install
from graphprune.db.local_server import local_server

Connection = psycopg.Connection[Any]

TAGS_PER_TENANT = 1000
UNUSED_ONE_IN = 100
TABLES = """
    CREATE SCHEMA sweeps; SET search_path = sweeps;
    CREATE TABLE tenant (tenant integer);
    CREATE TABLE tag (tenant integer, id bigint, name text);
    CREATE TABLE post_tag (tenant integer, tag_id bigint)
"""
TAGS = f"SELECT tenant, id, 'tag ' || id FROM tenant, generate_series(1, {TAGS_PER_TENANT}) id"
# The tenants are numbered from 0, so the one that the sweep has come to says how far it is. NULL: it has ended.
PROGRESS = """
    SELECT CASE WHEN tried_at IS NULL THEN coalesce(substring(next_key[1] FROM '[0-9]+')::integer, 0) END,
        (SELECT count(*) FROM graphprune._unused_entities)
    FROM graphprune._rescans
"""


def value(conn: Connection, query: str) -> Any:
    return conn.execute(query).fetchall()[0][0]


def fill(conn: Connection, tenants: int, on_citus: bool) -> None:
    conn.execute(TABLES)
    if on_citus:
        conn.execute(
            "SELECT create_distributed_table(t, 'tenant') FROM unnest('{tenant, tag, post_tag}'::regclass[]) t"
        )
    for statement in (
        f"INSERT INTO tenant SELECT generate_series(0, {tenants - 1})",
        f"INSERT INTO tag {TAGS}",
        f"INSERT INTO post_tag SELECT tenant, id FROM tag WHERE id % {UNUSED_ONE_IN} <> 0",
        "ALTER TABLE tag ADD PRIMARY KEY (tenant, id)",
        "CREATE INDEX ON post_tag (tenant, tag_id)",
        "ALTER TABLE post_tag ADD FOREIGN KEY (tenant, tag_id) REFERENCES tag NOT VALID",
        "VACUUM ANALYZE tag, post_tag",
    ):
        conn.execute(statement)


def sweep(conn: Connection, dsn: str, tenants: int, collectors: int, seconds: float) -> float:
    """Rows in a second, until the table is done or the time is up. A row counts once all garbage before it is gone."""
    conn.execute(f"INSERT INTO tag {TAGS} WHERE id % {UNUSED_ONE_IN} = 0 ON CONFLICT DO NOTHING")
    conn.execute("SELECT graphprune.attach_table('sweeps.tag', sweep => '1 day')")
    conn.execute("UPDATE graphprune.graphs SET grace = '0', paused = true")
    with ExitStack() as running:
        for _ in range(collectors):
            command = [sys.executable, "-m", "graphprune", "worker", "--poll=0.05", "--dsn", dsn]
            worker = running.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            running.callback(worker.terminate)
        connected = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'graphprune'"
        give_up_at = time.monotonic() + 60
        while value(conn, connected) < collectors:
            if time.monotonic() > give_up_at:
                raise SystemExit("graphprune worker did not connect")
            time.sleep(0.1)

        conn.execute("UPDATE graphprune.graphs SET paused = false")
        began, rows, elapsed = time.monotonic(), 0, 0.0
        while rows < tenants * TAGS_PER_TENANT and elapsed < seconds:
            time.sleep(0.1)
            ((tenant, waiting),) = conn.execute(PROGRESS).fetchall()
            rows = (tenants if tenant is None else tenant) * TAGS_PER_TENANT - waiting * UNUSED_ONE_IN
            elapsed = time.monotonic() - began
    if value(conn, "SELECT count(*) FROM graphprune.deleted") < rows // UNUSED_ONE_IN:
        raise SystemExit("the sweep left garbage behind")
    conn.execute("SELECT graphprune.detach('sweeps.tag')")
    return rows / elapsed


def measure(dsn: str, sizes: list[int], seconds: float) -> None:
    with psycopg.connect(dsn, autocommit=True) as conn:
        if value(conn, "SELECT coalesce(to_regnamespace('graphprune'), to_regnamespace('sweeps'))"):
            raise SystemExit("that database is in use; name an empty one")
        on_citus = value(conn, "SELECT to_regclass('pg_dist_partition') IS NOT NULL")
        install(conn)
        try:
            print("| rows | one worker | two workers |\n| --- | --- | --- |")
            for rows in sizes:
                tenants = rows // TAGS_PER_TENANT
                fill(conn, tenants, on_citus)
                rates = [sweep(conn, dsn, tenants, collectors, seconds) for collectors in (1, 2)]
                print(f"| {rows:,} | {rates[0]:,.0f} | {rates[1]:,.0f} |", flush=True)
                conn.execute("DROP SCHEMA sweeps CASCADE")
        finally:
            conn.execute("DROP SCHEMA IF EXISTS sweeps, graphprune, graphprune_private CASCADE")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.sweeps", description=__doc__)
    parser.add_argument("--dsn", help="an empty database, as a role that may create schemas in it")
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--seconds", type=float, default=15, help="the longest that one measure takes")
    options = parser.parse_args()
    with ExitStack() as servers:
        dsn = options.dsn or servers.enter_context(local_server({"shared_buffers": "512MB", "max_wal_size": "4GB"})).dsn
        measure(dsn, options.rows, options.seconds)


if __name__ == "__main__":
    main()
