"""Cost at one size and at ten times that size, counted in pages."""

import pytest

from tests.cost.filling import quickly

TAKE_TURN = "SELECT bank FROM graphprune._take_turn('00000000-0000-0000-0000-000000000001', 'public', %s, false, '{}')"
STEP = "SELECT graphprune._step('00000000-0000-0000-0000-000000000001', 1000, NULL, 60, '{}')"


def pages(db, statement, *arguments):
    """All that the statement touches, the catalog included."""
    (plan,) = db("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) " + statement % tuple(f"'{a}'" for a in arguments))
    return plan["Plan"]["Shared Hit Blocks"] + plan["Plan"]["Shared Read Blocks"]


def warm_pages(db, *statements):
    """On a connection that has planned them before, which is then rolled back."""
    for _ in range(2):
        db("BEGIN")
        touched = sum(pages(db, statement) for statement in statements)
        db("ROLLBACK")
    return touched


def batches(db, bank=None):
    """The pages of each batch, until nothing is due."""
    touched = []
    while db("SELECT sum(due) FROM graphprune.status"):
        touched.append(pages(db, f"SELECT graphprune.prune_batch('public', {bank!r})".replace("None", "NULL")))
    return touched


@pytest.fixture
def growth(cluster):
    """How many times more `measure(db, size)` gives at ten times the size."""

    def compare(measure, size):
        costs = []
        for n in (size, 10 * size):
            with cluster.database(memory=True) as db:
                db("SELECT t.unit('warm', 'W X'), t.drop('warm'), t.collect(), t.forget()")
                costs.append(measure(db, n))
        return [large / small for small, large in zip(*costs, strict=True)]

    return compare


@pytest.mark.parametrize(
    "edits",
    [
        "FOR i IN 1..{n} LOOP PERFORM t.post('u', 'e' || i), t.unpost('u', 'e' || i); END LOOP",
        "PERFORM t.post('u', 'e' || i) FROM generate_series(1, {n}) i; "
        "FOR i IN 1..{n} LOOP PERFORM t.unpost('u', 'e' || i); END LOOP",
    ],
    ids=["tagged again and again", "wide, and emptied one by one"],
)
def test_a_unit_that_is_edited_often_costs_its_edits_and_no_batch_more(growth, edits):
    def measure(db, n):
        db(f"SELECT t.star('e', {n}, 'H'), t.unit('u', 'H'), t.forget(); DO $$ BEGIN {edits.format(n=n)}; END $$")
        db("SELECT t.pair('e1', 'e2'); DELETE FROM graphprune._doubted_pairs")
        touched = batches(db)
        assert db("SELECT t.garbage()") == 0
        return sum(touched), max(touched)

    total, longest = growth(measure, 450)
    assert total < 15 and longest < 4


def test_a_turn_costs_the_same_with_many_banks(growth):
    def measure(db, n):
        db(f"""
            INSERT INTO entities SELECT t.id('e' || i), 'b' || i, 'e' FROM generate_series(1, {n}) i;
            SELECT t.forget(), graphprune.enqueue('public', ARRAY(SELECT id FROM entities));
            INSERT INTO entities SELECT t.id('n' || i), 'waiting' || i, 'e' FROM generate_series(1, {n}) i
        """)
        db("SELECT graphprune._run_batch(id, 'prune', NULL, 100000, p_turn => true) FROM graphprune._attached")
        db("VACUUM")
        assert db("SELECT count(*) FROM graphprune.status") == 2 * n
        touched = warm_pages(db, "SELECT graphprune._graphs_with_work(NULL)", TAKE_TURN % "'b5'", STEP)
        assert (db(TAKE_TURN, "b5"), db(STEP)["counters"]["orphan_entities_pruned"]) == ("b50", 1)
        return [touched]

    assert growth(measure, 500)[0] < 1.5


def test_a_turn_and_an_idle_poll_cost_the_same_with_many_graphs(growth):
    def measure(db, n):
        db(f"""DO $$ BEGIN FOR i IN 1..{n} LOOP
            EXECUTE format('CREATE SCHEMA g%1$s; CREATE TABLE g%1$s.tag (id int PRIMARY KEY);
                CREATE TABLE g%1$s.post (tag int PRIMARY KEY REFERENCES g%1$s.tag)', i);
            PERFORM graphprune.attach_table('g' || i || '.tag'); COMMIT; END LOOP; END $$""")
        db("VACUUM ANALYZE"), db("BEGIN")
        assert db.rows("SELECT graphprune._graphs_with_work(NULL)") == []
        db("SELECT graphprune._patrol_graphs(NULL, NULL, '{}')")
        assert db("SELECT pg_current_xact_id_if_assigned()") is None
        db("COMMIT")
        poll = warm_pages(
            db, "SELECT graphprune._graphs_with_work(NULL)", "SELECT graphprune._patrol_graphs(NULL, NULL, '{}')"
        )
        db("SELECT t.unit('u', 'A'), t.forget(), t.drop('u'), t.collect('another')")
        return poll, warm_pages(db, TAKE_TURN % "NULL", STEP)

    assert max(growth(measure, 10)) < 1.5


def test_a_deleted_banks_postings_are_read_once_and_cost_other_banks_nothing_after(growth):
    def measure(db, n):
        quickly(db, f"SELECT t.star('e', {n}, 'H', 'gone'), t.unit('u1', 'A B'), t.unit('u2', 'C D')")
        db("DELETE FROM entities WHERE bank_id = 'gone'; SELECT t.drop('u1'), t.collect('b')")
        assert db("SELECT t.queue()") == ""
        db("VACUUM"), db("SELECT t.drop('u2')")
        return [warm_pages(db, "SELECT t.collect('b')")]

    assert growth(measure, 1000)[0] < 1.5


@pytest.mark.usefixtures("memory")
def test_what_an_archive_keeps_leaves_the_queue(db):
    db("""
        CREATE TABLE invalidated_memory_units (entity_ids uuid[]); SELECT graphprune.attach('public');
        SELECT t.star('e', 3000); INSERT INTO invalidated_memory_units SELECT ARRAY[id] FROM entities;
        DELETE FROM memory_units; SELECT t.pass('2 hours'), t.collect()
    """)
    assert (db("SELECT count(*) FROM entities"), db("SELECT t.queue()")) == (3000, "")


def test_status_reads_no_more_of_a_longer_queue_and_estimates_it(growth):
    def measure(db, n):
        db(f"""
            INSERT INTO graphprune._lost_postings (graph_id, state, reason, size, unit_id, entity_ids)
            SELECT id, 'fresh', 'forgotten', 5, id, array_fill(id, '{{12}}')
            FROM graphprune._attached, generate_series(1, {n})
        """)
        ((due, estimated),) = db.rows("SELECT due, estimated FROM graphprune.status")
        assert estimated and due == pytest.approx(5 * n, rel=0.15)
        return [pages(db, "SELECT * FROM graphprune.status"), pages(db, "SELECT * FROM graphprune.problems")]

    assert max(growth(measure, 105_000)) < 1.5


@pytest.mark.usefixtures("memory")
def test_a_batch_does_not_scan_a_large_unindexed_table_again_and_again(db):
    db("""
        CREATE TABLE notes (entity uuid REFERENCES entities, filler char(500) DEFAULT '');
        INSERT INTO notes SELECT FROM generate_series(1, 20000);
        SELECT t.star('e', 30); DELETE FROM memory_units
    """)
    db("BEGIN")
    scans = "SELECT pg_stat_get_xact_numscans('notes'::regclass)"
    before = db(scans)
    assert db("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public')") == 1
    assert db(scans) - before == 2  # ours, and the key's
    db("COMMIT"), db("SELECT t.collect()")
    assert db("SELECT t.graph()") == "|"


def test_a_truncate_costs_the_same_with_a_long_queue(growth):
    def measure(db, n):
        db("TRUNCATE unit_entities")
        db(f"SELECT t.star('e', {n}); DELETE FROM memory_units")
        touched = """
            SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class
            WHERE relnamespace = 'graphprune'::regnamespace
        """
        db("BEGIN")
        before = db(touched)
        db("TRUNCATE entities CASCADE")
        return [db(touched) - before]

    assert growth(measure, 1000)[0] < 1.5
