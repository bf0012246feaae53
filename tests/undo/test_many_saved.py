"""Listing, restoring, rescuing and expiring cost the same however much is saved. Guarded by pages and not by time."""

import pytest

from tests.graphs import graph_of

PAGES = """
    SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::integer FROM pg_class
    WHERE relnamespace = 'graphprune_private'::regnamespace
"""
STORED = "SELECT count(*) FROM graphprune_private._saved_rows"


def save(db, graph, keys, age):
    db(
        """INSERT INTO graphprune_private._saved_rows (graph_id, layout_id, key, part, reason, deleted_at, "row")
        SELECT g.id, layout, i, 'entity', 'lost_use', now() - %s::interval + i * interval '1 us',
            jsonb_build_object('id', i::text, 'name', 'n' || i)
        FROM graphprune._attached g, graphprune._layout_to_save_in(g, NULL) layout,
            generate_series(%s::integer, %s::integer) i
        WHERE g.name = %s""",
        *(age, keys.start, keys.stop - 1, graph),
    )


def pages(db, query):
    with db.session().conn as conn, conn.transaction(force_rollback=True):
        conn.execute(query)
        return conn.execute(PAGES).fetchone()[0]


@pytest.mark.parametrize("statistics", ["none", "fresh", "from one row"])
@pytest.mark.usefixtures("memory")
def test_nothing_reads_more_for_ten_times_as_many_saved_rows(db, statistics):
    tags = graph_of(db, "declared")
    db("ALTER TABLE graphprune_private._saved_rows SET (autovacuum_enabled = off)")
    tags.bury("A"), tags.collect()
    if statistics == "from one row":
        db("ANALYZE")
    work = {
        "the command's listing": "SELECT * FROM graphprune._list_saved(ARRAY['public.tag'], 100)",
        "the same, of another graph": "SELECT * FROM graphprune._list_saved(ARRAY['public'], 100)",
        "the view's newest": "SELECT * FROM graphprune.deleted ORDER BY deleted_at DESC LIMIT 100",
        "a restore by key": "SELECT graphprune.restore('public.tag', '{65}')",
        "a restore by time": "SELECT graphprune.restore('public.tag', since => now() - interval '1 hour')",
        "a rescue": tags.using("A"),
        "a use of a key that was never saved": tags.using("B"),
        "an insert": tags.adding("A") + tags.adding("B"),
        "a batch with nothing to expire": tags.batch,
        "a worker's look": "SELECT graphprune._graphs_with_work(NULL)",
    }
    if statistics == "from one row":
        del work["the view's newest"]  # a user's own query, whose plan no routine can pin
    costs = []
    for keys in (range(1_000, 5_000), range(5_000, 41_000)):
        save(db, tags.name, keys, "1 day")
        if statistics == "fresh":
            db("ANALYZE graphprune_private._saved_rows")
        costs.append({what: pages(db, query) for what, query in work.items()})
    assert {
        what: (few, costs[1][what]) for what, few in costs[0].items() if not 0 < costs[1][what] <= 2 * few + 10
    } == {}


def test_a_batch_expires_a_slice_at_a_cost_that_does_not_follow_the_rest(tags, db):
    costs = []
    for keys in (range(12_000), range(12_000, 60_000)):
        save(db, tags.name, keys, "8 days")
        costs.append(pages(db, tags.batch))
    assert costs[1] < 1.2 * costs[0]
    db(tags.batch)
    assert db(STORED) == 50_000
    db("CALL graphprune.drain()")
    assert db(STORED) == 0


@pytest.mark.parametrize("statistics", ["", "ANALYZE", "VACUUM ANALYZE"])
def test_status_reads_a_graphs_saved_rows_once_however_many_other_graphs_there_are(tags, db, statistics):
    db("ALTER TABLE graphprune_private._saved_rows SET (autovacuum_enabled = off)")
    save(db, tags.name, range(20_000), "1 day")
    db(statistics and statistics + " graphprune_private._saved_rows")
    alone = pages(db, "TABLE graphprune.status")
    for n in range(4):
        db(f"""CREATE TABLE word{n} (id integer PRIMARY KEY);
            CREATE TABLE said{n} (w{n} integer UNIQUE REFERENCES word{n});
            SELECT graphprune.attach_table('word{n}')""")
    assert 0 < pages(db, "TABLE graphprune.status") < alone + 50
