"""Writers that do not wait for each other, or fail each other, without graphprune do not with it. No collector runs."""

import pytest

from tests import steps
from tests.graphs import JOINS, USES, attach, graph_of
from tests.references.tables import Table

MANY = [f"n{n:02}" for n in range(42)]
IMPATIENT = "SET lock_timeout = '1 ms';"


def test_bulk_upserts_of_sorted_names_do_not_deadlock_on_the_two_that_they_share(db, background):
    graph, one, two = graph_of(db, "deferred"), db.session(), db.session()
    graph.create(" ".join([*(f"{own}{n}" for own in "ab" for n in range(40)), "y", "z"]))
    upsert = "INSERT INTO tag SELECT -id, name FROM tag WHERE name ~ '%s' ORDER BY name ON CONFLICT (name) DO %s;"
    update = "UPDATE SET name = excluded.name"
    # Each writer has met both shared names before either goes on to update them, as in one statement each.
    one("BEGIN;" + upsert % ("^a", update) + upsert % ("^[yz]", "NOTHING"))
    two("BEGIN;" + upsert % ("^b", update) + upsert % ("^[yz]", "NOTHING"))
    one(IMPATIENT + upsert % ("^[yz]", update))
    second = steps.start_writing(db, background, two, upsert % ("^[yz]", update) + "COMMIT")
    one("COMMIT"), second.result()
    assert len(graph.entities().split()) == 82


@pytest.mark.parametrize("kind", [kind for kind in USES + JOINS if kind not in ("immediate", "two_columns")])
@pytest.mark.parametrize("count", [1, 33])
def test_transactions_that_write_uses_and_then_lock_the_tags_in_order_do_not_deadlock(db, background, kind, count):
    graph, one, two = graph_of(db, kind), db.session(), db.session()
    names = " ".join(MANY[:count])
    graph.create(names)
    one("BEGIN;" + graph.using(names)), two("BEGIN;" + graph.using(names))
    one(IMPATIENT + "SELECT FROM tag ORDER BY id FOR UPDATE")
    second = steps.start_writing(db, background, two, "SELECT FROM tag ORDER BY id FOR UPDATE; COMMIT")
    one("COMMIT"), second.result()
    assert len(graph.used().split()) == 2 * count


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
@pytest.mark.parametrize("rows", [1, 50])
def test_old_snapshots_that_insert_different_entities_with_one_file_neither_wait_nor_fail(db, level, rows):
    db("""CREATE TABLE kind (id integer PRIMARY KEY); INSERT INTO kind SELECT generate_series(1, 100);
        CREATE TABLE blob (id integer PRIMARY KEY, name text UNIQUE, path text, kind integer);
        CREATE INDEX ON blob (path); CREATE INDEX ON blob (kind); CREATE TABLE post (names text[])""")
    Table(db, "blob").attach("--outbox path --uses post.names=name"), attach(db, "kind", uses=["blob.kind"])
    writers = [db.session(), db.session()]
    for first in (0, 1):
        for n, writer in enumerate(writers):
            insert = (
                f"INSERT INTO blob SELECT 4 * i + {2 * first + n}, NULL, 'same', i FROM generate_series(1, {rows}) i"
            )
            writer(f"BEGIN ISOLATION LEVEL {level};" * (not first) + IMPATIENT + insert)
    assert [writer.conn.execute("COMMIT").statusmessage for writer in writers] == ["COMMIT", "COMMIT"]


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_deletes_memory_does_not_grow_with_its_rows(db, partitioned):
    rows = 10_000 if partitioned else 100_000
    db(f"""CREATE TABLE chunk (id integer PRIMARY KEY) {"PARTITION BY RANGE (id)" * partitioned};
        {"CREATE TABLE all_chunks PARTITION OF chunk DEFAULT;" * partitioned}
        CREATE TABLE entity (id integer PRIMARY KEY, chunk integer UNIQUE);
        INSERT INTO chunk SELECT generate_series(1, {4 * rows});
        CREATE TABLE t.most (bytes bigint); INSERT INTO t.most VALUES (0)""")
    attach(db, "entity", sources=["chunk=chunk.id"])
    # The memory is read while the statement's last keys are being queued.
    measure = (
        "UPDATE t.most SET bytes = (SELECT sum(total_bytes) FROM pg_backend_memory_contexts) WHERE '%s' = ANY ($3);"
    )
    steps.stand_in(db, "_on_sources_lost", measure % rows + measure % (4 * rows) + "SELECT {real}")
    db.superuser("ALTER FUNCTION graphprune._on_sources_lost OWNER TO CURRENT_USER")
    db.superuser("ALTER FUNCTION graphprune._on_sources_lost SECURITY DEFINER")
    most = [
        db.session()(f"SET work_mem = '64 kB'; DELETE FROM chunk WHERE id <= {last}; TABLE t.most")
        for last in (rows, 4 * rows)
    ]
    assert 0 < most[1] < most[0] + (100_000 if partitioned else 2_000_000)
    assert db("SELECT sum(size) FROM graphprune._lost_sources") == 4 * rows
