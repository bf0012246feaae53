"""Collecting costs what was changed and not what is stored, counted in pages and not in time."""

import pytest

from tests.cost.filling import quickly

# Every way that statistics go wrong: none, from when the tables were tiny, from when they were emptied.
STATISTICS = {
    "fresh": ("", "ANALYZE"),
    "none": ("", ""),
    "from a tiny graph": ("SELECT t.unit('x1', 'X1 X2'), t.unit('x2', 'X3 X4'); ANALYZE", ""),
    "from one hub": ("SELECT t.star('x', 50, 'X'); DELETE FROM unit_entities WHERE unit_id = entity_id; ANALYZE", ""),
    "from empty tables": ("SELECT t.star('x', 500, 'X'); DELETE FROM entities; ANALYZE", ""),
}
TABLES = ["entities", "unit_entities", "entity_cooccurrences"]


def prepare(db):
    for table in TABLES:
        db(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
    # Hosts have narrower indexes too, which look cheaper to a misinformed planner.
    db("""CREATE INDEX ON unit_entities (entity_id); CREATE INDEX ON unit_entities (unit_id);
        CREATE INDEX ON entity_cooccurrences (entity_id_1); CREATE INDEX ON entities (bank_id)""")


def cost(db, change, graph="public"):
    """The pages of host tables that collecting touches, and its sequential scans of them."""
    db("SELECT t.forget();" + change)
    counts = """
        SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int,
            sum(pg_stat_get_xact_numscans(oid)) FILTER (WHERE relkind = 'r')
        FROM pg_class WHERE relnamespace = 'public'::regnamespace
    """
    collector = db.session()
    collector("BEGIN"), collector("SELECT t.collect(graph => %s)", graph)
    ((pages, scans),) = collector.rows(counts)
    collector("COMMIT")
    assert pages > 0
    return pages, scans


@pytest.mark.parametrize("statistics", STATISTICS)
def test_a_delete_costs_the_same_at_any_hub(cluster, statistics):
    before, after = STATISTICS[statistics]
    pages = []
    for degree in (2_000, 100_000):
        with cluster.database(memory=True) as db:
            prepare(db)
            db(before)
            # One hub sorts before its partners and one after. Of these seven pairs, only H-S survives.
            quickly(db, f"SELECT t.star('e', {degree}, 'H'), t.star('f', {degree // 2}, 'z')")
            db("SELECT t.unit('u1', 'H O R S'), t.unit('u2', 'R'), t.unit('u3', 'H S'), t.unit('u4', 'R z');" + after)
            pairs = db("SELECT count(*) FROM entity_cooccurrences")
            touched, scans = cost(db, "SELECT t.drop('u1', 'u4')")
            assert scans == 0
            assert db("SELECT count(*) FROM entity_cooccurrences") == pairs - 6
            pages.append(touched)
    assert pages[1] < 1.5 * pages[0]


@pytest.mark.usefixtures("memory")
def test_a_candidate_that_is_only_ever_second_needs_no_scan_of_a_million_pairs(db):
    prepare(db)
    db("SELECT t.star('e', 1415), t.unit('z', 'z')")
    quickly(
        db,
        """INSERT INTO entity_cooccurrences SELECT a.id, b.id FROM entities a, entities b
        WHERE a.id < b.id AND (b.id <> t.id('z') OR a.id < t.id('e1000')) ORDER BY 1, 2; ANALYZE""",
    )
    pages, scans = cost(db, "SELECT graphprune.enqueue('public', ARRAY[t.id('z')])")
    assert db("SELECT count(*) FROM entity_cooccurrences WHERE entity_id_2 = t.id('z')") == 0
    assert db("SELECT count(*) FROM entity_cooccurrences") > 1_000_000
    assert (scans, pages < 200) == (0, True)


@pytest.mark.usefixtures("memory")
def test_an_open_snapshot_slows_the_queue_only_until_a_vacuum(db):
    def pages_of_an_idle_batch():
        db("SELECT t.collect()")
        return db("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT t.collect()")[0]["Plan"]["Shared Hit Blocks"]

    quickly(db, "SELECT t.star('e', 200000), t.unit('keep', 'A B')")
    db("INSERT INTO unit_entities SELECT t.id('keep'), id FROM entities WHERE id > t.id('e') AND id < t.id('e2')")
    survivors = db("SELECT count(*) FROM unit_entities WHERE unit_id = t.id('keep')")
    at_first = pages_of_an_idle_batch()

    reader = db.session()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM entities LIMIT 1")
    db("DELETE FROM unit_entities WHERE unit_id = entity_id")
    assert db.json("run")["entities_examined"] == 200_000
    assert db("SELECT count(*) FROM entities") == survivors
    assert pages_of_an_idle_batch() > 10 * at_first

    reader("COMMIT"), db("VACUUM graphprune._lost_postings, graphprune._unused_entities")
    assert pages_of_an_idle_batch() < 2 * at_first


@pytest.mark.parametrize("statistics", ["", "ANALYZE"])
def test_a_table_graphs_delete_costs_the_same_at_any_hub(cluster, statistics):
    pages = []
    for degree in (2_000, 20_000):
        with cluster.database() as db:
            db(f"""
                CREATE TABLE tag (id int PRIMARY KEY);
                CREATE TABLE post_tag (post int, tag int REFERENCES tag, PRIMARY KEY (post, tag));
                CREATE INDEX ON post_tag (tag);
                INSERT INTO tag SELECT generate_series(0, {degree} / 10);
                INSERT INTO post_tag SELECT generate_series(1, {degree}), 0; {statistics};
                SELECT graphprune.attach_table('tag'); UPDATE graphprune.graphs SET grace = '0';
                INSERT INTO post_tag VALUES (1, 1)
            """)
            touched, scans = cost(db, "DELETE FROM post_tag WHERE post = 1", "public.tag")
            assert (scans, db("SELECT array_agg(key) FROM graphprune.deleted")) == (0, ["1"])
            pages.append(touched)
    assert pages[1] < 1.5 * pages[0]
