"""Writers and collectors side by side in a schema graph. Every step waits on a lock, never on time."""

import psycopg
import pytest

from tests.support import until

pytestmark = pytest.mark.usefixtures("memory")


PRUNE = "SELECT stale_cooccurrences_pruned FROM graphprune.prune_batch('public')"
UPSERT = """
    INSERT INTO entity_cooccurrences VALUES (t.id(%s), t.id(%s))
    ON CONFLICT (entity_id_1, entity_id_2) DO UPDATE SET entity_id_1 = excluded.entity_id_1
"""


def test_a_walk_that_finds_its_first_end_busy_gets_the_rarer_end_next_time(db):
    db("SELECT t.star('e', 300, 'H'), t.unit('own', 'H'), t.unit('own2', 'H')")
    db("DELETE FROM unit_entities WHERE entity_id = t.id('H') AND unit_id < t.id('own')")
    db.session()("BEGIN; SELECT t.unit('w', 'H')")
    db("SELECT t.collect(), t.pass('1 second'), t.collect()")
    assert db("SELECT t.garbage()") == 0


def test_a_delete_that_is_open_during_a_run_is_found_by_the_next(db):
    db("SELECT t.unit('u', 'E'), graphprune.enqueue('public', ARRAY[t.id('E')])")
    writer = db.session()
    writer("BEGIN; SELECT t.unpost('u', 'E')")
    db(PRUNE)
    assert db("SELECT t.graph()") == "E |"
    writer("COMMIT")
    db(PRUNE)
    assert db("SELECT t.graph()") == "|"


@pytest.mark.parametrize("isolation", ["READ COMMITTED", "REPEATABLE READ"])
def test_writers_never_wait_for_each_other(db, isolation):
    db("SELECT t.unit('u1', 'A B'), t.unit('u2', 'A B')")
    one, two = db.session(), db.session()
    for writer in (one, two):
        writer(f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = 1")
    for writer, unit, entity in [(one, "u1", "A"), (two, "u2", "B"), (one, "u1", "B"), (two, "u2", "A")]:
        writer("SELECT t.unpost(%s, %s)", unit, entity)
    one("COMMIT"), two("COMMIT"), db(PRUNE)
    assert db("SELECT t.graph()") == "|"


def test_two_open_deletes_in_one_unit_lose_no_pair_between_them(db):
    db("SELECT t.unit('u', 'A B'), t.unit('a', 'A'), t.unit('b', 'B')")
    one, two = db.session(), db.session()
    one("BEGIN; SELECT t.unpost('u', 'A')"), two("BEGIN; SELECT t.unpost('u', 'B')")
    one("COMMIT"), two("COMMIT"), db("SELECT t.collect(size => 1)")
    assert db("SELECT t.graph()") == "A B |"


@pytest.mark.parametrize("held, other", [("B", "C"), ("C", "B")])
@pytest.mark.parametrize("orphan", [False, True])
def test_a_writer_is_never_deadlocked(db, background, held, other, orphan):
    db("SELECT t.unit('b', 'B'), t.unit('c', 'C'), t.unit('u1', 'A B'), t.unit('u2', 'A C'), t.drop('u1', 'u2')")
    if not orphan:
        db("SELECT t.unit('a', 'A'), t.unit('a2', 'A')")
    release = db.close_gate("entity_cooccurrences")
    writer = db.session()
    writer("BEGIN"), writer(UPSERT, "A", held)
    collector = background(db.session(), PRUNE)
    until(db.at_gate)
    writing = background(writer, UPSERT, "A", other)
    until(lambda: db.is_blocked(writer))
    release()
    collector.result(), writing.result(), writer("COMMIT")
    assert db("SELECT t.graph()") == "A B C | A-B A-C"
    db("SELECT t.pass('2 hours'), t.collect()")
    assert db("SELECT t.garbage()") == 0


def test_two_collectors_share_a_backlog_without_waiting(db):
    db("SELECT t.star('e', 200); DELETE FROM memory_units")
    first = db.session()
    first("BEGIN")
    assert first("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public', batch_size => 50)") == 50
    assert db("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public', batch_size => 50)") == 50
    first("ROLLBACK"), db("SELECT t.collect()")
    assert db("SELECT t.graph()") == "|"


@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_the_collector_refuses_a_snapshot_that_cannot_be_renewed(db, isolation):
    with pytest.raises(psycopg.errors.InvalidTransactionState, match="no fresh snapshot"):
        db(f"BEGIN ISOLATION LEVEL {isolation}; {PRUNE}")


def test_a_writer_whose_snapshot_is_older_than_the_attach_is_captured(db):
    db("SELECT graphprune.detach('public'), t.unit('u', 'E')")
    writer = db.session()
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db("SELECT graphprune.attach('public')")
    writer("SELECT t.drop('u'); COMMIT"), db(PRUNE)
    assert db("SELECT t.graph()") == "|"


def test_a_serializable_writer_reads_no_entity_through_the_trigger(db):
    db("SELECT t.unit('u', 'E')")
    writer = db.session()
    writer("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT t.unpost('u', 'E')")
    assert writer("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation = 'entities'::regclass") == 0
    writer("COMMIT"), db("SELECT t.collect('b')")
    assert db("SELECT t.graph()") == "|"


def test_a_delete_does_not_wait_for_a_lock_on_entities(db):
    db("SELECT t.unit('u', 'E'), t.forget()")
    db.session()("BEGIN; LOCK entities")
    db("SET lock_timeout = 1; SELECT t.drop('u')")
    assert db("SELECT t.queue()") == "postings fresh u: E"


def test_writers_need_no_grant(db, cluster):
    with cluster.stranger(db) as (name, dsn):
        db(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {name}; GRANT USAGE ON SCHEMA t TO {name}")
        db.session(dsn)("SELECT t.unit('u', 'A B'), t.drop('u'); TRUNCATE memory_links")
    db(PRUNE)
    assert db("SELECT t.graph()") == "|"


def test_a_neighbour_deleted_after_it_was_chosen(db, background):
    db("SELECT t.timeline(9, 2), t.drop('u5')")
    collector, writer = db.session(), db.session()
    collector("BEGIN; SELECT graphprune.relink_batch('public')")
    assert collector("SELECT t.links('u4')") == "u2 u3"
    deleting = background(writer, "SELECT t.drop('u2')")
    until(lambda: db.is_blocked(writer))
    collector("COMMIT"), deleting.result(), db("CALL graphprune.drain()")
    assert db("SELECT t.links('u4')") == "u3 u6"


@pytest.mark.parametrize("end, links", [("COMMIT", "u3 u6"), ("ROLLBACK", "u2 u3")])
def test_a_neighbour_that_is_being_deleted(db, end, links):
    db("SELECT t.timeline(9, 2), t.drop('u5')")
    writer = db.session()
    writer("BEGIN; SELECT t.drop('u2')")
    db("CALL graphprune.drain()")
    writer(end), db("SELECT t.pass('1 second')"), db("CALL graphprune.drain()")
    assert db("SELECT t.links('u4')") == links


def test_two_collectors_do_not_fill_a_unit_past_its_cap(db):
    db("SELECT t.timeline(9, 2), t.drop('u5')")
    first = db.session()
    first("BEGIN; SELECT graphprune.relink_batch('public')")
    db("""INSERT INTO memory_units (bank_id, text, event_date)
        SELECT 'b', '', event_date FROM memory_units WHERE id = t.id('u4');
        SELECT graphprune._queue_thinned(id, 'b', ARRAY[t.id('u4')]) FROM graphprune._attached""")
    db("SELECT graphprune.relink_batch('public')")
    first("COMMIT"), db("SELECT t.pass('1 second')"), db("CALL graphprune.drain()")
    assert db("SELECT t.links('u4')") == "u2 u3"


def test_a_resolved_entity_is_held_until_commit(db):
    db("SELECT t.unit('u', 'E'), t.unit('w'), t.drop('u')")
    writer = db.session()
    writer("BEGIN; SELECT graphprune.resolve_entities('public', 'b', '{e}')")
    db(PRUNE)
    writer("SELECT t.post('w', 'E'); COMMIT")
    assert db("SELECT t.graph()") == "E |"


@pytest.mark.parametrize("first", [PRUNE, "SELECT graphprune.resolve_entities('public', 'b', '{new}')"])
def test_every_name_gets_an_id_when_someone_else_got_there_first(db, background, first):
    db("SELECT t.unit('u', 'E'), t.drop('u')")
    other, writer = db.session(), db.session()
    other("BEGIN;" + first)
    resolving = background(writer.rows, "SELECT entity_id FROM graphprune.resolve_entities('public', 'b', '{E, NEW}')")
    until(lambda: db.is_blocked(writer))
    other("COMMIT")
    assert sorted(resolving.result()) == db.rows("SELECT id FROM entities ORDER BY id")
    assert len(resolving.result()) == 2
