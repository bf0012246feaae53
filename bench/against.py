"""Measures the server's processor time for drains, in this checkout and in an earlier commit, taking turns."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from bench.cpu import cpu_time
from bench.lab import Connection
from graphprune.db.local_server import local_server
from harness import graphs, tags

ROOT = Path(__file__).parents[1]
SETTINGS = {"autovacuum": "off", "fsync": "off", "shared_buffers": "1GB", "max_wal_size": "8GB"}
WARM_UPS, SINGLES, FROM_NEW_CONNECTIONS, TENTHS = 10, 200, 40, 3
TAG_TABLES = """
    CREATE TABLE taggit_tag (id serial PRIMARY KEY, name text UNIQUE, slug text UNIQUE);
    CREATE TABLE taggit_taggeditem (
        content_type_id integer, object_id integer, tag_id integer REFERENCES taggit_tag INITIALLY DEFERRED);
    CREATE INDEX ON taggit_taggeditem (object_id);
    CREATE INDEX ON taggit_taggeditem (tag_id)
"""


@dataclass(frozen=True)
class Kind:
    label: str
    graph: str
    needs_memory: bool
    build: Callable[[Connection], None]
    items: Sequence[Any]  # They are deleted in this order.
    delete: str
    rows_left: str


def table_graph(scale: float) -> Kind:
    tagged = tags.zipf(scale)

    def build(conn: Connection) -> None:
        conn.execute(TAG_TABLES)
        tags.load(conn, tagged, content_type_id=1)
        conn.execute("SELECT graphprune.attach_table('taggit_tag'); UPDATE graphprune.graphs SET grace = '0'")

    delete = "DELETE FROM taggit_taggeditem WHERE object_id = ANY (%s::integer[])"
    # Only these items leave a tag unused, so only their drains do the whole of the work.
    uses: dict[str, list[int]] = {}
    for item, names in tagged.items():
        for name in names:
            uses.setdefault(name, []).append(item)
    last_users = {items[0] for items in uses.values() if len(items) == 1}
    order = tags.shuffled(tagged)
    singles = [item for item in order if item in last_users][: WARM_UPS + SINGLES + FROM_NEW_CONNECTIONS]
    order = list(dict.fromkeys(singles + order))
    return Kind("Zipf tags", "public.taggit_tag", False, build, order, delete, "SELECT count(*) FROM taggit_tag")


def schema_graph(scale: float) -> Kind:
    graph = graphs.debian(scale)

    def build(conn: Connection) -> None:
        conn.execute("SELECT graphprune.create_graph('public')")
        graphs.load(conn, graph)
        conn.execute("DELETE FROM graphprune._queued")

    rows_left = "SELECT (SELECT count(*) FROM entities), (SELECT count(*) FROM entity_cooccurrences)"
    delete = "DELETE FROM documents WHERE id = ANY (%s)"
    return Kind("Debian", "public", True, build, graphs.shuffled(graph), delete, rows_left)


def installer(checkout: Path, needs_memory: bool) -> str:
    """Up to 0.3.0, agent memory is always installed."""
    options = ["--memory"] if needs_memory and (checkout / "sql/memory").is_dir() else []
    command = [sys.executable, "-m", "graphprune", "sql", *options]
    environment = {**os.environ, "PYTHONPATH": str(checkout / "python_client")}
    return subprocess.check_output(command, env=environment, text=True)


def connect(dsn: str) -> Connection:
    return psycopg.connect(dsn, autocommit=True, prepare_threshold=None)


def drain(conn: Connection, kind: Kind) -> float:
    with cpu_time(conn) as spent:
        conn.execute(f"CALL graphprune.drain('{kind.graph}')")
        # The kernel adds up a process's time when it sleeps.
        conn.execute("SELECT pg_sleep(0.001)")
    return spent.seconds


def measure(kind: Kind, dsns: Sequence[str]) -> Iterator[tuple[str, list[float]]]:
    """Each case, with its median time in each database."""
    conns, left = [connect(dsn) for dsn in dsns], list(kind.items)

    def case(times: int, size: int, anew: bool = False) -> list[float]:
        spent: list[list[float]] = [[] for _ in conns]
        for turn in range(times):
            deleted, left[:] = left[:size], left[size:]
            for i in range(len(conns))[:: 1 if turn % 2 else -1]:
                conns[i].execute(kind.delete, [deleted])
                conn = connect(dsns[i]) if anew else conns[i]
                spent[i].append(drain(conn, kind))
                if anew:
                    conn.close()
        return [statistics.median(seconds) for seconds in spent]

    case(WARM_UPS, 1)
    yield "one item or document", case(SINGLES, 1)
    yield "the same on a new connection", case(FROM_NEW_CONNECTIONS, 1, anew=True)
    yield "a tenth at once", case(TENTHS, len(kind.items) // 10)
    yield "a fifth at once", case(TENTHS, len(kind.items) // 5)
    if len({conn.execute(kind.rows_left).fetchone() for conn in conns}) > 1:
        raise SystemExit(f"the two versions left different rows of {kind.label}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.against", description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--scale", type=float, default=0.25, help="the share of the full graphs to use")
    options = parser.parse_args()
    with TemporaryDirectory() as earlier, local_server(SETTINGS) as server, connect(server.dsn) as admin:
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        print(f"| graph | delete | {options.commit} | this version | ratio |\n| --- | --- | --- | --- | --- |")
        for kind in (table_graph(options.scale), schema_graph(options.scale)):
            dsns = []
            for name, checkout in (("earlier", Path(earlier)), ("today", ROOT)):
                admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
                admin.execute(f"CREATE DATABASE {name}")
                dsns.append(make_conninfo(server.dsn, dbname=name))
                with connect(dsns[-1]) as conn:
                    conn.execute(installer(checkout, kind.needs_memory))
                    kind.build(conn)
                    conn.execute("VACUUM ANALYZE")
            for label, (before, now) in measure(kind, dsns):
                print(f"| {kind.label} | {label} | {1000 * before:.1f} ms | {1000 * now:.1f} ms | {now / before:.2f} |")


if __name__ == "__main__":
    main()
