"""What graphprune adds to a host's smallest writes: one statement and its commit, sent by a client."""

import statistics
import time
from dataclasses import dataclass
from typing import Any

import psycopg

TAGS = 10_000
WIDE_ROWS = 100

# Tag n is used by the item n. Each wide row has 20 kB of text that does not compress.
_TABLES = f"""
    CREATE SCHEMA {{schema}};
    SET search_path = {{schema}};
    CREATE TABLE tag (id integer PRIMARY KEY, name text NOT NULL UNIQUE, counter integer NOT NULL DEFAULT 0);
    CREATE TABLE tagging (
        id integer PRIMARY KEY,
        tag_id integer NOT NULL REFERENCES tag DEFERRABLE INITIALLY DEFERRED,
        counter integer NOT NULL DEFAULT 0,
        body text
    );
    CREATE INDEX ON tagging (tag_id);
    INSERT INTO tag SELECT n, 'tag ' || n FROM generate_series(1, {TAGS}) n;
    INSERT INTO tagging SELECT n, n FROM generate_series(1, {TAGS}) n;
    UPDATE tagging SET body = (SELECT string_agg(md5(id || ' ' || part), '') FROM generate_series(1, 640) part)
    WHERE id <= {WIDE_ROWS};
    RESET search_path;
"""

# Each is run with n = 0, 1, 2 and so on. The deletes take back the inserts before them.
STATEMENTS = {
    "insert a use": f"INSERT INTO {{schema}}.tagging (id, tag_id) VALUES ({TAGS + 1} + %(n)s, 1 + mod(%(n)s, {TAGS}))",
    "delete a use": f"DELETE FROM {{schema}}.tagging WHERE id = {TAGS + 1} + %(n)s",
    "insert a tag": f"INSERT INTO {{schema}}.tag (id, name) VALUES ({TAGS + 1} + %(n)s, 'new ' || %(n)s)",
    "update a tag": f"UPDATE {{schema}}.tag SET counter = counter + 1 WHERE id = 1 + mod(%(n)s, {TAGS})",
    "update another column of a 20 kB row of a using table": (
        f"UPDATE {{schema}}.tagging SET counter = counter + 1 WHERE id = 1 + mod(%(n)s, {WIDE_ROWS})"
    ),
}


@dataclass(frozen=True)
class Cost:
    """The median seconds of one write."""

    plain: float
    attached: float

    @property
    def ratio(self) -> float:
        return self.attached / self.plain


def measure(conn: psycopg.Connection[Any], repeats: int = 2000) -> dict[str, Cost]:
    """Times each of STATEMENTS on a table graph with a deferred key, and on the same tables without graphprune.

    The connection is in autocommit mode, in a database that has graphprune's routines. The two sides take turns on
    it, so both meet the same load. No commit waits for the disk, which would hide the triggers' share.
    """
    for schema in ("plain", "attached"):
        conn.execute(_TABLES.format(schema=schema))
        conn.execute(f"VACUUM ANALYZE {schema}.tag, {schema}.tagging")
    conn.execute("SELECT graphprune.attach_table('attached.tag')")
    conn.execute("SET synchronous_commit = off")
    costs = {case: _time_both_sides(conn, statement, repeats) for case, statement in STATEMENTS.items()}
    conn.execute("RESET synchronous_commit")
    conn.execute("SELECT graphprune.detach('attached.tag'); DROP SCHEMA plain, attached CASCADE")
    return costs


def _time_both_sides(conn: psycopg.Connection[Any], statement: str, repeats: int) -> Cost:
    seconds: dict[str, list[float]] = {"plain": [], "attached": []}
    turns = [(statement.format(schema=schema), times) for schema, times in seconds.items()]
    cursor = conn.cursor()
    for n in range(repeats):
        turns.reverse()
        for query, times in turns:
            started = time.perf_counter()
            cursor.execute(query, {"n": n})
            times.append(time.perf_counter() - started)
            if cursor.rowcount != 1:
                raise SystemExit(f"{query} wrote {cursor.rowcount} rows, and not one")
    return Cost(statistics.median(seconds["plain"]), statistics.median(seconds["attached"]))
