"""The same interleaving of several transactions on two databases. One has a collector with no grace, and one no
graphprune. Each statement runs until it ends or waits for a lock, so both sides see the same schedule."""

import random
from collections import Counter

import psycopg
import pytest

from tests import steps
from tests.graphs import attach
from tests.support import until

TAGS = 400
TABLES = f"""
    CREATE TABLE tag (id integer PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE tagging (item integer, tag_id integer REFERENCES tag DEFERRABLE INITIALLY DEFERRED);
    CREATE TABLE pin (item integer, tag_id integer);
    CREATE TABLE draft (item integer, names text[]);
    CREATE INDEX ON tagging (tag_id); CREATE INDEX ON pin (tag_id);
    INSERT INTO tag SELECT n, n FROM generate_series(1, {TAGS}) n;
    INSERT INTO pin SELECT 0, id FROM tag
"""
# Each takes its rows in order, and a transaction has at most one of the last two. So none deadlocks by itself.
NAMING = [
    "INSERT INTO tagging SELECT {item}, unnest({ids})",
    "INSERT INTO pin SELECT {item}, unnest({ids})",
    "INSERT INTO draft VALUES ({item}, {ids}::text[])",
    "INSERT INTO tag SELECT n, n FROM unnest({ids}) n ON CONFLICT DO NOTHING",
]
LOCKING = [
    "INSERT INTO tag SELECT n, n FROM unnest({ids}) n ON CONFLICT (name) DO UPDATE SET name = excluded.name",
    "SELECT FROM tag WHERE id = ANY ({ids}) ORDER BY id FOR UPDATE",
]
USES = "SELECT item, tag_id FROM tagging UNION ALL TABLE pin UNION ALL SELECT item, unnest(names)::integer FROM draft"


class Side:
    def __init__(self, db, background):
        db(TABLES)
        self.db, self.background, self.writers = db, background, [db.session() for _ in range(3)]

    def play(self, statements, between):
        """Each writer names its tags. Then each locks some and commits. Returns what became of each statement."""
        seen = []
        for writer, (naming, _) in zip(self.writers, statements, strict=True):
            seen.append(self._start(writer, "BEGIN;" + naming))
            between()
        for writer, (_, locking) in zip(self.writers, statements, strict=True):
            seen.append(self._start(writer, locking + "; COMMIT"))
            until(seen[-1][1].done)
            between()
        return [(waited, self._outcome(future)) for waited, future in seen]

    def _start(self, writer, statement):
        future = steps.start_writing(self.db, self.background, writer, statement)
        waited = not future.done()
        if waited:
            self.db("SELECT pg_cancel_backend(%s)", writer.pid)
        return waited, future

    @staticmethod
    def _outcome(future):
        error = future.exception()
        return error.sqlstate if isinstance(error, psycopg.Error) else error


@pytest.mark.parametrize("seed", [0, 1])
def test_no_transaction_of_hundreds_of_entities_waits_or_deadlocks_where_it_would_not_alone(db, bare, background, seed):
    rng, seen = random.Random(seed), Counter()
    ours, plain = Side(db, background), Side(bare, background)
    graph = attach(db, uses=["pin.tag_id", "draft.names=name"], grace="0")

    def ids():
        return f"ARRAY{sorted(rng.sample(range(1, TAGS + 1), rng.choice([3, 40, 300])))}"

    def collect():
        """There is always garbage, which no writer names."""
        seen["made"] += 1
        db("INSERT INTO tag VALUES (%s, %s::text)", -seen["made"], -seen["made"])
        db("SELECT graphprune.enqueue(%s, keys => ARRAY[%s::text]), t.pass('1 hour')", graph, -seen["made"])
        seen["collected"] += db("SELECT orphan_entities_pruned FROM graphprune.prune_batch(%s)", graph)

    for item in range(1, 13):
        statements = [[rng.choice(kind).format(item=item, ids=ids()) for kind in (NAMING, LOCKING)] for _ in range(3)]
        assert ours.play(statements, collect) == plain.play(statements, lambda: None), statements
        assert sorted(db.rows(USES)) == sorted(bare.rows(USES))
    assert seen["collected"] > 50
