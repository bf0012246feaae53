"""A writer's holds against a batch, at each of the batch's steps. Every step waits on a lock, never on time."""

import itertools

import psycopg
import pytest

from graphprune.db.local_server import local_server
from tests import steps
from tests.graphs import attach, graph_of
from tests.support import Cluster, until

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
# A writer that names these first is a bulk writer by the time that it names anything else.
MANY = " ".join(f"o{n}" for n in range(40))
SIZES = pytest.mark.parametrize("others", ["", MANY], ids=["small", "bulk"])

# A batch stops at the step that the setting t.step names.
STOP = "SELECT t.gate() WHERE current_setting('t.step', true) = '%s';"
STEPS = ["unannounced", "announced", "locked", "past the horizons", "tombstones laid", "past the pins", "deleted"]


def add_stops(db):
    announce = STOP % "unannounced" + "SELECT {real};" + STOP % "announced" + "SELECT true"
    steps.stand_in(db, "_announce_deletes_unless_busy", announce)
    for routine, step in zip(
        ["_held_in_bulk", "_lay_tombstones", "_pinned", "_delete_and_save"], STEPS[2:], strict=False
    ):
        steps.stand_in(db, routine, STOP % step + "SELECT {real}")


def stop_at(graph, background, step):
    """Returns a function that lets the batch finish."""
    batch = f"SET t.step = '{step}'; {graph.batch}; {STOP % 'deleted'}"
    finish = steps.start_and_stall(graph.db, background, batch, graph.db.close_gate())
    assert graph.db.at_gate(), f"the batch never came to the step {step}"
    return finish


def race(graph, background, name, step, level="READ COMMITTED", others="", commits_first=False):
    """Writes a use of a due entity while the batch is at that step. Returns whether the writer had to wait."""
    db, writer = graph.db, graph.db.session()
    graph.doom(name)
    finish = stop_at(graph, background, step)
    write = f"BEGIN ISOLATION LEVEL {level};" + graph.using(f"{others} {name}", name) + "COMMIT" * commits_first
    writing = steps.start_writing(db, background, writer, write)
    waited = not writing.done()
    finish()
    try:
        writing.result(), writer.conn.commit()
    except psycopg.errors.SerializationFailure:
        assert level != "READ COMMITTED" and name in graph.saved().split()
        writer("ROLLBACK"), writer(write), writer.conn.commit()
    writer.conn.close()
    return waited


def with_others(db, kind="declared"):
    """Under a declared use, nothing of PostgreSQL's own would keep a used entity."""
    graph = graph_of(db, kind)
    graph.add(MANY)
    return graph


def open_writer(graph, names, level="READ COMMITTED"):
    writer = graph.db.session()
    writer(f"BEGIN ISOLATION LEVEL {level};" + graph.using(names))
    return writer


@pytest.mark.parametrize("kind", ["declared", "deferred"])
@pytest.mark.parametrize("level", LEVELS)
@SIZES
def test_a_use_keeps_its_entity_whatever_step_the_batch_is_at(db, background, kind, level, others):
    graph = with_others(db, kind)
    add_stops(db)
    for n, (step, commits_first) in enumerate(itertools.product(STEPS, [False, True])):
        waited = race(graph, background, f"E{n}", step, level, others, commits_first)
        # At commit, a deferred key's own check waits for the row that the batch has locked.
        waits_from = "announced" if others else "locked" if commits_first and kind == "deferred" else "tombstones laid"
        assert waited == (STEPS.index(step) >= STEPS.index(waits_from)), step
        assert f"E{n}" in graph.used().split() and graph.saved() == "", step
    assert len(graph.settle().split()) == 54


@pytest.mark.parametrize(
    "routine, body, step, level, others",
    [
        ("_pinned", "SELECT ARRAY[]::bigint[]", "announced", LEVELS[0], ""),
        ("_announce_deletes_unless_busy", "SELECT true", "past the pins", LEVELS[0], ""),
        ("_lay_tombstones", "SELECT NULL::void", "past the pins", LEVELS[0], ""),
        ("_wait_for_announced", "SELECT NULL::void", "past the pins", LEVELS[0], MANY),
        ("_held_in_bulk", "SELECT ARRAY[]::bigint[]", "unannounced", LEVELS[0], MANY),
        ("_has_old_snapshot", "SELECT false", "past the pins", LEVELS[1], MANY),
    ],
    ids=["pin", "announcement", "tombstone", "wait for batches", "horizon", "old snapshot"],
)
def test_the_race_is_lost_without_each_guard(db, background, routine, body, step, level, others):
    graph = with_others(db)
    steps.stand_in(db, routine, body), add_stops(db)
    race(graph, background, "E", step, level, others)
    assert graph.saved() == "E" and "E" not in graph.used().split()


def hand_over_between_bulk_writers(graph, level="READ COMMITTED"):
    """D and E get notice beside one bulk writer. The next begins before that one ends, and names E."""
    graph.doom("D E")
    first = open_writer(graph, MANY, level)
    assert graph(graph.batch) == 0
    second = open_writer(graph, f"{MANY} E", level)
    first("COMMIT"), graph.wait("1 second"), graph(graph.batch), second("COMMIT")


@pytest.mark.parametrize("level", LEVELS)
def test_bulk_writers_that_overlap_keep_what_they_name_and_do_not_stop_collection(db, level):
    graph = with_others(db)
    hand_over_between_bulk_writers(graph, level)
    assert (graph.saved(), "E" in graph.used().split()) == ("D", True)


def test_that_race_is_lost_if_a_writer_locks_no_notice(db):
    graph = with_others(db)
    steps.stand_in(db, "_take_horizon", "SELECT {real}; SELECT set_config('graphprune.horizons', $1 || '!', true)")
    hand_over_between_bulk_writers(graph)
    assert graph.saved() == "D E"


@pytest.mark.parametrize("heeds_the_number", [True, False])
def test_a_notice_that_came_after_a_bulk_writer_is_not_acted_on_while_that_is_open(db, heeds_the_number):
    graph = with_others(db)
    graph.doom("E")
    open_writer(graph, f"{MANY} E"), graph(graph.batch)
    if not heeds_the_number:
        db("UPDATE graphprune_private._notices SET number = 0")
    graph.wait("1 second"), graph(graph.batch)
    assert graph.saved() == ("" if heeds_the_number else "E")


def test_a_bulk_writer_waits_for_the_batch_that_is_deleting_under_a_notice_and_rescues(db, background):
    graph = with_others(db)
    graph.doom("E")
    first = open_writer(graph, MANY)
    graph(graph.batch)
    second = open_writer(graph, MANY)
    first("COMMIT"), graph.wait("1 second")
    finish = steps.before_the_delete(db, background, graph.batch, "tag")
    writing = steps.start_writing(db, background, second, graph.using("E") + "COMMIT")
    assert not writing.done() and finish() == 1
    writing.result()
    assert (graph.saved(), "E" in graph.used().split()) == ("", True)


def test_a_batch_behind_a_bulk_writer_that_is_waiting_leaves_its_entities_for_later(db, background):
    graph = with_others(db)
    graph.doom("D")
    earlier = db.session()
    assert earlier("BEGIN;" + graph.batch) == 1
    writing = steps.start_writing(db, background, db.session(), graph.using(MANY))
    graph.create("E"), graph.enqueue("E")
    assert graph(graph.batch) == 0
    earlier("COMMIT"), writing.result()
    graph.collect("1 second")
    assert graph.saved() == "D E"


def test_a_transaction_of_32_entities_delays_only_those_and_a_larger_one_takes_two_locks_more(db):
    graph = with_others(db, "deferred")
    graph.doom("D")
    writer = open_writer(graph, " ".join(MANY.split()[:32] * 2))
    locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = %s"
    assert (db(locks, writer.pid), graph(graph.batch)) == (32, 1)
    writer(graph.using(MANY))
    assert (db(locks, writer.pid), len(db.rows("SELECT id FROM tag FOR UPDATE SKIP LOCKED"))) == (34, 40)


@SIZES
def test_a_hold_that_a_savepoint_undid_is_taken_again(db, others):
    graph, writer = with_others(db), db.session()
    graph.doom("D E")
    writer("BEGIN; SAVEPOINT s;" + graph.using(f"{others} D E") + "ROLLBACK TO s;" + graph.using("E"))
    graph.collect()
    assert graph.saved() == "D"
    writer("SAVEPOINT s;" + graph.using(f"{others} D") + "RELEASE s")
    graph.enqueue("D E"), graph(graph.batch), writer("COMMIT")
    assert graph.saved() == "" and {"D", "E"} <= set(graph.used().split())


def test_a_prepared_transaction_keeps_its_holds_through_a_crash():
    with local_server({"max_prepared_transactions": "2"}) as server, Cluster(server.dsn).database() as db:
        graph = with_others(db)
        graph.doom("D E F")
        open_writer(graph, "E")("PREPARE TRANSACTION 'small'")
        open_writer(graph, f"{MANY} F")("PREPARE TRANSACTION 'bulk'")
        graph.collect()
        server.stop("immediate"), server.start(), db.reconnect()
        graph.collect("1 minute"), graph.collect("1 minute")
        assert graph.saved() == ""
        db("COMMIT PREPARED 'bulk'"), graph.collect("1 minute")
        assert graph.saved() == "D"
        db("COMMIT PREPARED 'small'")
        assert {"E", "F"} <= set(graph.used().split())


@SIZES
def test_an_old_snapshot_is_not_told_to_retry_for_an_entity_that_a_batch_locked_and_kept(db, others):
    graph, writer = with_others(db, "json"), db.session()
    graph.add("E"), graph.enqueue("E")
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    graph.collect()
    writer(graph.using(f"{others} E") + "COMMIT")
    assert graph.used().split().count("E") == 2


def test_a_tombstone_stays_for_as_long_as_a_snapshot_needs_it(db):
    graph, writer = graph_of(db, "declared"), db.session()
    graph.doom("E"), writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"), graph.collect()
    names = (f"F{n}" for n in itertools.count())

    def tombstones_after_another_batch():
        graph.doom(next(names)), graph(graph.batch)
        return db("SELECT count(*) FROM graphprune_private._tombstones")

    assert tombstones_after_another_batch() == 2
    with pytest.raises(psycopg.errors.SerializationFailure):
        writer(graph.using("E"))
    writer("ROLLBACK")
    until(lambda: tombstones_after_another_batch() == 1)


def test_a_row_is_held_even_before_it_exists(db):
    graph = graph_of(db, "declared")
    writer = open_writer(graph, "E")
    graph.doom("D E")
    assert graph.collect() == "E"
    writer("COMMIT")


@pytest.mark.parametrize(
    "type, stored, written",
    [
        ("date", "'2026-01-02'", "'January 2, 2026'"),
        ("numeric", "1.50", "1.5"),
        ("text COLLATE any_accent", "'café'", "'CAFE'"),
        ("money", "1", "1"),
    ],
)
def test_a_name_that_only_its_type_can_compare_is_held_alone_and_rescued(db, type, stored, written):
    db(f"""CREATE COLLATION any_accent (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
        CREATE TABLE tag (id integer PRIMARY KEY, name {type} UNIQUE); INSERT INTO tag VALUES (1, {stored}), (2, NULL);
        CREATE TABLE tagged (name {type} UNIQUE REFERENCES tag (name) DEFERRABLE INITIALLY DEFERRED)""")
    collect = "SELECT graphprune.enqueue('public.tag', keys => '{1, 2}'), t.collect(graph => 'public.tag')"
    attach(db)
    writer = db.session()
    writer(f"BEGIN; INSERT INTO tagged VALUES ({written})"), db(collect)
    assert db.rows("SELECT id FROM tag") == [(1,)]
    writer("ROLLBACK"), db("SELECT t.pass('1 minute');" + collect)
    assert db.rows("SELECT id FROM tag") == []
    writer(f"INSERT INTO tagged VALUES ({written})")
    assert db.rows("SELECT id FROM tag") == [(1,)]


def test_a_batch_in_the_writers_own_transaction_does_not_hide_behind_its_pin(db):
    graph = graph_of(db, "deferred")
    graph.doom("E")
    db("BEGIN; INSERT INTO tag (id, name) VALUES (1, 'E') ON CONFLICT DO NOTHING; SELECT t.pass('2 hours')")
    assert graph.collect() == ""
    db(graph.using("E") + "COMMIT")
    assert graph.used() == "E"


def test_entities_that_share_a_pin_are_each_waited_for(db, background):
    db("""
        CREATE TABLE tag (name text PRIMARY KEY);
        CREATE TABLE tagged (tag text REFERENCES tag DEFERRABLE INITIALLY DEFERRED);
        CREATE INDEX ON tagged (tag);
        INSERT INTO tag VALUES ('a'), ('A')
    """)
    db("SELECT graphprune.enqueue(%s, keys => '{a}')", attach(db))
    finish = steps.before_the_delete(db, background, "SELECT graphprune.prune_batch('public.tag')", "tag")
    writer = db.session()
    writing = steps.start_writing(db, background, writer, "BEGIN; INSERT INTO tagged VALUES ('A'), ('a')")
    finish(), writing.result(), writer("COMMIT")
    assert db("SELECT count(*) FROM tag") == 2


@pytest.mark.parametrize(
    "situation", ["beside a batch", "after a find-or-create", "after a table's rename", "after a column's rename"]
)
def test_transactions_that_tag_and_then_lock_the_tag_do_not_deadlock(db, background, situation):
    graph, one, two = graph_of(db, "deferred"), db.session(), db.session()
    graph.create("E")
    write = "BEGIN;"
    if situation == "beside a batch":
        graph.doom("D")
        assert db.session()("BEGIN;" + graph.batch) == 1
    elif situation == "after a find-or-create":
        write += "INSERT INTO tag VALUES (1, 'E') ON CONFLICT DO NOTHING;"
    elif situation == "after a table's rename":
        db("ALTER TABLE tag RENAME TO label")
        graph = graph.changed(entities="label")
    else:
        db("ALTER TABLE tagged RENAME tag_id TO label_id")
        graph = graph.changed(column="label_id")

    one(write + graph.using("E")), two(write + graph.using("E"))
    lock = f"SELECT FROM {graph.table} WHERE name = 'E' FOR UPDATE"
    one(lock + " NOWAIT")
    second = steps.start_writing(db, background, two, lock + "; COMMIT")
    one("COMMIT"), second.result()
    assert graph.used() == "E E"


def test_a_pin_holds_after_the_attached_table_is_renamed(db):
    graph, writer = graph_of(db, "deferred"), db.session()
    graph.doom("D E")
    db("ALTER TABLE tag RENAME TO label")
    graph = graph.changed(entities="label")
    writer("BEGIN;" + graph.using("E"))
    assert graph.collect() == "E"
