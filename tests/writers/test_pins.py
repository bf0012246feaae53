"""A writer's pins against a batch, at each of the batch's steps. Every step waits on a lock, never on time."""

import itertools

import psycopg
import pytest

from tests import steps
from tests.graphs import attach, graph_of

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
MORE_THAN_CAN_BE_PINNED = " ".join(f"o{n}" for n in range(40))

# A batch stops at the step that the setting t.step names.
STOP = "SELECT t.gate() WHERE current_setting('t.step', true) = '%s';"
STEPS_BEFORE_THE_PIN_TEST = ["unannounced", "announced", "locked"]
STEPS = [*STEPS_BEFORE_THE_PIN_TEST, "past the pin", "deleted"]


def add_stops(db):
    steps.stand_in(db, "_announce_deletes", STOP % "unannounced" + "SELECT {real};" + STOP % "announced")
    steps.stand_in(db, "_is_any_pinned", STOP % "locked" + "SELECT {real}")
    steps.stand_in(db, "_delete_and_save", STOP % "past the pin" + "SELECT {real}")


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


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("others", ["", MORE_THAN_CAN_BE_PINNED], ids=["few keys", "many keys"])
def test_a_use_keeps_its_entity_whatever_step_the_batch_is_at(db, background, level, others):
    graph = graph_of(db, "deferred")
    graph.add(MORE_THAN_CAN_BE_PINNED), add_stops(db)
    for n, (step, commits_first) in enumerate(itertools.product(STEPS, [False, True])):
        waited = race(graph, background, f"E{n}", step, level, others, commits_first)
        assert waited == (step not in ("unannounced", "announced")), step
        assert f"E{n}" in graph.used().split() and graph.saved() == "", step
    assert len(graph.settle().split()) == 50


@pytest.mark.parametrize(
    "routine, body, step",
    [("_is_any_pinned", "SELECT false", "announced"), ("_announce_deletes", "SELECT NULL::void", "past the pin")],
)
def test_the_race_is_lost_without_the_pin_test_or_the_announcement(db, background, routine, body, step):
    graph = graph_of(db, "deferred")
    steps.stand_in(db, routine, body), add_stops(db)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        race(graph, background, "E", step)


def test_a_transaction_takes_at_most_32_pins_and_locks_rows_only_after_that(db):
    graph, writer = graph_of(db, "deferred"), db.session()
    graph.create(MORE_THAN_CAN_BE_PINNED)
    writer("BEGIN;" + graph.using(MORE_THAN_CAN_BE_PINNED) * 2)
    assert db("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = %s", writer.pid) == 32
    assert len(db.rows("SELECT id FROM tag FOR UPDATE SKIP LOCKED")) == 32


def test_a_pin_that_a_savepoint_undid_is_taken_again(db):
    graph, writer = graph_of(db, "deferred"), db.session()
    graph.doom("D E")
    writer("BEGIN; SAVEPOINT s;" + graph.using("D E") + "ROLLBACK TO s;" + graph.using("E"))
    assert graph.collect() == "E"
    writer("COMMIT")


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
