"""Transactions of the host's behave as they would without graphprune."""

import psycopg
import pytest

from tests.support import until
from tests.survival.site import DEFERRED

LEVELS = ["REPEATABLE READ", "SERIALIZABLE"]


def test_a_batch_leaves_deferred_keys_deferred(g):
    g(DEFERRED)
    g.add("G"), g.release("G"), g.wait()
    g("BEGIN; SELECT graphprune.prune_batch({graph}); INSERT INTO {schema}.pins VALUES ({N})")
    g.create("N"), g("COMMIT")
    assert g.entities() == "N"


def test_a_batch_leaves_the_settings_of_its_transaction_alone(g):
    settings = "SELECT jsonb_object_agg(name, setting) FROM pg_settings"
    g.add("G"), g.release("G"), g.wait()
    g("BEGIN")
    before = g(settings)
    g("SELECT graphprune.prune_batch({graph})"), g.add("N"), g.release("N")
    assert (g.entities(), g(settings)) == ("N", before)


@pytest.mark.parametrize("level", LEVELS)
def test_a_writer_whose_snapshot_is_older_than_a_batch_and_an_install_succeeds(g, level):
    g.add("A G S"), g.release("S"), g.settle(), g.release("G")
    writer = g.db.session()
    writer(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    g("SELECT t.pass('8 days')"), g.settle(), g("SELECT graphprune.attach({graph})")
    g.write("M N", writer), g.add("S", writer), g.release("A", writer), g("TRUNCATE {schema}.pins; COMMIT", writer)
    assert g.settle() == "M S"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.usefixtures("memory")
def test_a_writer_whose_snapshot_is_older_than_the_graph_is_captured(g, level):
    g.add("A G"), g("SELECT graphprune.detach({graph})")
    writer = g.db.session()
    writer(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    g("SELECT graphprune.attach('app'), graphprune.attach_table('blog.tag', uses => ARRAY['drafts.tag_ids'])")
    assert g.settle() == "A G"
    g.release("G", writer), writer("COMMIT")
    assert g.settle() == "A"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "use", ["INSERT INTO {schema}.pins VALUES ({G})", "INSERT INTO {drafts} VALUES (ARRAY[{G}::{type}])"]
)
def test_a_writer_that_still_sees_a_collected_entity_is_told_to_try_again(g, level, use):
    g.create("G"), g("SELECT graphprune.enqueue({graph}, keys => ARRAY[{G}])")
    writer = g.db.session()
    writer(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    assert g.settle() == ""
    with pytest.raises(psycopg.errors.SerializationFailure):
        g(use, writer)
    g(f"ROLLBACK; BEGIN ISOLATION LEVEL {level}; {use}; COMMIT", writer)
    assert g.settle() == "G"


@pytest.mark.parametrize("level", LEVELS)
def test_no_declared_use_is_left_dangling_by_a_writer_that_never_saw_its_entity(g, level):
    writer = g.db.session()
    writer(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
    g.add("G")
    g("INSERT INTO {drafts} VALUES (ARRAY[{G}::{type}])", writer), writer("COMMIT")
    g.release("G")
    assert g.settle() == "G"


@pytest.mark.parametrize(
    "migration, write",
    [
        ("SELECT", "DELETE FROM {schema}.pins WHERE pinned = KEY"),
        ("SELECT", "INSERT INTO {entities} (id, bank_id, {label}) VALUES (NEW, 'b', NEW)"),
        ("SELECT", "INSERT INTO {drafts} VALUES (ARRAY[KEY::{type}])"),
        ("ALTER TABLE {schema}.pins RENAME pinned TO renamed", "DELETE FROM {schema}.pins WHERE renamed = KEY"),
    ],
    ids=["delete", "new entity", "declared use", "delete after a migration"],
)
def test_serializable_writers_of_different_rows_do_not_conflict_in_our_tables(g, migration, write):
    """Each writer's keys are on index pages of their own, and the same writes succeed with no graph."""
    key = "lpad(to_hex(%s), 32, '0')::uuid" if g.family == "schema" else "%s"
    g(f"""
        INSERT INTO {{entities}} (id, bank_id, {{label}})
        SELECT {key % "i"}, 'b', i FROM generate_series(10, 20000, 10) i;
        INSERT INTO {{schema}}.pins SELECT id FROM {{entities}} WHERE {{label}}::integer % 20 = 0;
        ANALYZE {{entities}}, {{schema}}.pins;
        SELECT t.forget(); {migration}
    """)

    def race(start):
        writers = {g.db.session(): start, g.db.session(): start + 15000}
        for writer, at in writers.items():
            writer("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off")
            keys = {"KEY": at, "NEW": at + 1}
            statement = write
            for name, number in keys.items():
                statement = statement.replace(name, key % number)
            g(statement, writer)
        for writer in writers:
            assert writer.conn.execute("COMMIT").statusmessage == "COMMIT"

    race(1000)
    g("SELECT graphprune.detach({graph})")
    race(1100)


def test_uninstall_lets_writers_pass_while_it_waits_for_a_long_transaction(g):
    long = g.db.session()
    long("BEGIN"), g.add("L", long)
    uninstalling = g.db.start("uninstall", "--graph", g.name)
    until(lambda: g("SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND NOT granted"))
    g.write("A B")  # would wait for ever behind a plain DROP TRIGGER
    assert uninstalling.popen.poll() is None
    long("COMMIT")
    assert uninstalling.popen.wait() == 0


def test_uninstall_blocks_nobody_while_it_hands_the_backlog_back(app):
    app("""
        CREATE TABLE app.entity_maintenance_queue (bank_id text, entity_id uuid, PRIMARY KEY (bank_id, entity_id));
        CREATE TRIGGER gate BEFORE INSERT ON app.entity_maintenance_queue EXECUTE FUNCTION t.at_gate();
        SELECT graphprune.attach('app')
    """)
    app.add("G"), app.release("G")
    open_gate = app.db.close_gate()
    uninstall = app.db.start("uninstall", "--schema=app")
    until(app.db.at_gate)
    app("SET lock_timeout = '1 ms'"), app.write("A B")
    open_gate()
    assert uninstall.popen.wait() == 0
    assert app("SELECT array_agg(entity_id) = ARRAY[{G}::uuid] FROM app.entity_maintenance_queue")


def test_a_batch_after_an_interrupted_uninstall_deletes_nothing_and_uninstall_can_be_repeated(g):
    g.add("G"), g.release("G")
    g("SELECT graphprune._begin_to_detach({graph})")
    assert g.is_stopped() and g.faults() and g.entities() == "G"
    assert g.db.json("uninstall", "--all")["removed"]
    g.write("M N")
