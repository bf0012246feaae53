"""What a write reads does not grow with what it leaves alone. Cost is counted in pages, never in time."""

import pytest

from tests.graphs import attach, graph_of

PAGES = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE oid >= 16384"


def pages(db, statement):
    """The pages that it asks for outside the catalog, in a transaction that is rolled back."""
    db("BEGIN")
    before = db(PAGES)
    db(statement + "; SET CONSTRAINTS ALL IMMEDIATE")
    after = db(PAGES)
    db("ROLLBACK")
    return after - before


@pytest.mark.parametrize("kind", ["deferred", "array"])
def test_a_large_value_beside_what_is_written_is_not_read(db, kind):
    graph = graph_of(db, kind)
    graph.add("A"), graph.create("B")
    for table in ("tag", "tagged"):
        db(f"""
            ALTER TABLE {table} ADD counter integer DEFAULT 0, ADD body text, ALTER body SET STORAGE EXTERNAL;
            UPDATE {table} SET body = repeat('x', 5000000) WHERE {"name = 'A'" if table == "tag" else "true"}
        """)
    assert pages(db, "SELECT md5(body) FROM tagged") > 600
    assert pages(db, "UPDATE tagged SET counter = counter + 1") < 30
    assert pages(db, "UPDATE tag SET counter = counter + 1") < 30
    assert pages(db, f"UPDATE tagged SET tag_id = {graph.value('B')}") < 60


@pytest.mark.parametrize("key", ["(tenant, id)", "(id), UNIQUE (tenant, id)"])
def test_a_foreign_key_of_two_columns_is_followed_by_its_index(db, key):
    db(f"""
        CREATE TABLE tag (tenant integer, id integer, PRIMARY KEY {key});
        CREATE TABLE tagged (tenant integer, tag_id integer, FOREIGN KEY (tenant, tag_id) REFERENCES tag (tenant, id));
        CREATE INDEX ON tagged (tenant, tag_id);
        INSERT INTO tag SELECT 1, generate_series(1, 20000);
        ANALYZE tag
    """)
    insert = "INSERT INTO tagged SELECT 1, n * 40 FROM generate_series(1, 500) n"
    without = pages(db, insert)
    attach(db)
    assert pages(db, insert) < 3 * without


def test_changing_a_text_key_reads_no_queue_and_conflicts_with_no_other_change(db):
    db("""
        CREATE TABLE tag (name text PRIMARY KEY);
        CREATE TABLE tagged (tag text REFERENCES tag ON UPDATE CASCADE);
        CREATE INDEX ON tagged (tag);
        INSERT INTO tag SELECT generate_series(10000, 19999)
    """)
    graph = attach(db)
    db("INSERT INTO tagged TABLE tag; DELETE FROM tagged; ANALYZE tag; SELECT t.pass('30 minutes')")
    db("SELECT t.collect(graph => %s)", graph)
    assert db("SELECT sum(size) FROM graphprune._queued") == 10000
    rename = "UPDATE tag SET name = name || 'x' WHERE name = '%s'"
    assert pages(db, rename % 15000) < 60

    writers = {db.session(): 11000, db.session(): 19000}
    for writer, name in writers.items():
        writer("BEGIN ISOLATION LEVEL SERIALIZABLE;" + rename % name)
    assert [writer.conn.execute("COMMIT").statusmessage for writer in writers] == ["COMMIT", "COMMIT"]


def test_a_new_entity_is_not_compared_with_every_saved_row(db):
    graph = graph_of(db, "immediate")
    db("VACUUM ANALYZE graphprune_private._saved_rows")
    for n in range(8):
        graph.create(f"w{n}")
    db("INSERT INTO tag SELECT n, n, repeat('x', 400) FROM generate_series(1000, 3000) n")
    graph("SELECT graphprune.enqueue({graph}, keys => ARRAY(SELECT generate_series(1000, 3000)::text))")
    graph.collect()
    assert len(graph.saved().split()) == 2001
    db("VACUUM tag")
    assert pages(db, graph.adding("N")) < 40


def test_no_write_is_planned_again_for_each_row(db):
    """The statistics make a generic plan look costly, and the planner would then rather plan at each call."""
    db("""
        CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE, path text UNIQUE);
        CREATE TABLE tagged (tag_id integer, name text);
        CREATE INDEX ON tagged (tag_id); CREATE INDEX ON tagged (name);
        INSERT INTO tag SELECT n, n, n FROM generate_series(1, 10000) n;
        INSERT INTO tagged SELECT generate_series(1, 1000);
        SELECT graphprune.attach_table(
            'tag', uses => '{tagged.tag_id, tagged.name=name}', outbox => 'path', grace => '0');
        SELECT graphprune.rescan('public.tag'), t.collect(graph => 'public.tag');
        ANALYZE
    """)
    assert db("SELECT count(*) FROM graphprune.deleted") == 9000
    plans = []
    db.conn.add_notice_handler(plans.append)
    for write in [
        "INSERT INTO tagged VALUES (n, n)",
        "UPDATE tagged SET tag_id = n + 1 WHERE tag_id = n",
        "DELETE FROM tagged WHERE tag_id = n",
        "INSERT INTO tag VALUES (-n, -n, -n)",
        "INSERT INTO tag VALUES (-n, -n) ON CONFLICT DO NOTHING",
        "UPDATE tag SET name = 'x' || n, path = 'x' || n WHERE id = n",
    ]:
        loop = f"DO $$BEGIN FOR n IN 1 .. 100 LOOP {write}; END LOOP; END$$"
        plans.clear()
        db(f"SET debug_print_plan = on; SET client_min_messages = log; {loop}; RESET ALL")
        assert 0 < len(plans) < 100, write
