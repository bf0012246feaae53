"""`demo`: both kinds of graph, on a throwaway server."""

import functools
import random
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from graphprune.admin.audit import audit
from graphprune.admin.declaration import Declaration, attach
from graphprune.admin.install import install
from graphprune.cli import display
from graphprune.cli.options import Json
from graphprune.cli.session import Session
from graphprune.collect.drain import run_async
from graphprune.db.local_server import local_server
from graphprune.errors import Error
from graphprune.results import Report

Say = Callable[[str], None]

_BLOG = """
    CREATE TABLE tag (id serial PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE post (id integer PRIMARY KEY);
    CREATE TABLE post_tag (
        post_id integer REFERENCES post ON DELETE CASCADE, tag_id integer REFERENCES tag, PRIMARY KEY (tag_id, post_id)
    );
    INSERT INTO tag (name) SELECT 'topic ' || n FROM generate_series(1, 300) n;
    INSERT INTO post SELECT generate_series(1, 300);
    INSERT INTO post_tag SELECT id, unnest(ARRAY[id, 1 + id / 20]) FROM post ON CONFLICT DO NOTHING
"""
_SIZES = """
    SELECT (SELECT count(*) FROM entities), (SELECT count(*) FROM unit_entities),
        (SELECT count(*) FROM entity_cooccurrences)
"""


def demo(as_json: Json = False) -> None:
    """Try it all on a throwaway local server."""
    say = functools.partial(display.say, console=display.err if as_json else display.out)

    async def work() -> Report:
        with local_server({"fsync": "off"}) as server, psycopg.connect(server.dsn, autocommit=True) as conn:
            say(f"Started a throwaway PostgreSQL from {server.programs}.")
            tags = await _table_graph(conn, server.dsn, say)
            report = await _schema_graph(conn, server.dsn, say)
        say("")
        say("Both graphs are clean, and exactly the garbage went. The server is removed again.")
        return report | {"table_graph": tags}

    Session("", as_json).execute(work, lambda _: None)


async def _table_graph(conn: psycopg.Connection[Any], dsn: str, say: Say) -> Report:
    say("")
    conn.execute(_BLOG)
    graph = attach(conn, Declaration("tag"))["graph"]
    say(f"A table graph: attached {graph}, whose 300 tags are used by 300 posts.")
    conn.execute(delete := "DELETE FROM post WHERE id > 270")
    orphans = audit(conn, [graph])["orphan_entities"]
    say(f"Deleted a tenth of the posts with plain SQL: {delete}")

    result = await run_async(dsn, graph=graph, no_grace=True)
    say(f"Audit found {orphans} unused tags. A run with no grace {display.work_done(result.counters)}.")
    if not orphans == result.prune.entities_saved == 30 or audit(conn, [graph])["orphan_entities"]:
        raise Error(f"the demo should have removed 30 tags: {result}")

    conn.execute(write := "INSERT INTO post_tag VALUES (1, 299)")
    say(f"A writer then named a collected tag, and got it back: {write}")
    conn.execute("SELECT graphprune.restore(%s, keys => '{300}')", [graph])
    back = [name for (name,) in conn.execute("SELECT name FROM tag WHERE id > 270 ORDER BY id")]
    say(f"Restored another by its key. Back again: {', '.join(back)}.")
    return {**result.counters, "back": back}


def _chunk(fact: str) -> Report:
    """This stands in for an LLM. It gives each fact five names, of which a few are common and most are rare."""
    rng = random.Random(fact)
    names = [f"topic {int(20_000 ** rng.random())}" for _ in range(5)]
    return {"text": fact, "units": [{"text": fact, "entities": names}]}


def _audited(found: Report) -> str:
    orphans = display.count(found["orphan_entities"], "orphan entity", "orphan entities")
    return f"Audit: {orphans}, {display.count(found['stale_cooccurrences'], 'stale pair')}."


async def _schema_graph(conn: psycopg.Connection[Any], dsn: str, say: Say) -> Report:
    say("")
    install(conn, ["public"], create=True)
    for note in range(500):
        chunks = Jsonb([_chunk(f"fact {note}.{fact}") for fact in range(5)])
        conn.execute("SELECT graphprune.write_document('public', 'demo', %s, %s)", [f"note {note}", chunks])
    say(
        "A schema graph: wrote 500 documents, with {:,} entities, {:,} postings and {:,} pairs.".format(
            *conn.execute(_SIZES).fetchall()[0]
        )
    )

    conn.execute(delete := "DELETE FROM documents WHERE id LIKE '%7'")
    (before,), garbage = conn.execute(_SIZES).fetchall(), audit(conn, ["public"])
    say(f"Deleted a tenth of them with plain SQL: {delete}")
    say(_audited(garbage))

    result = await run_async(dsn, "public")
    (after,), left = conn.execute(_SIZES).fetchall(), audit(conn, ["public"])
    say(f"A run {display.work_done(result.counters)} in {result.seconds:.2f} s.")
    say(_audited(left))

    gone = [old - new for old, new in zip(before, after, strict=True)]
    expected = [garbage["orphan_entities"], 0, garbage["stale_cooccurrences"]]
    if gone != expected or left["orphan_entities"] or left["stale_cooccurrences"]:
        raise Error(
            f"the demo should have removed {expected} entities, postings and pairs, but removed {gone}: {result}"
        )
    return {**result.counters, **{name: left[name] for name in ("orphan_entities", "stale_cooccurrences")}}
