"""The two ways in which a cluster can lose a row and one server cannot.

Each is made certain, and is run once more without graphprune's guard, to show that the row would then be lost.
"""

import random
import threading
from contextlib import suppress

import psycopg
import pytest

from tests.citus.cluster import crash_coordinator, ids, move_shard, on_workers, signal, sweep_now
from tests.hosts.support import collect, problems
from tests.steps import stall_before, stand_in, start_and_stall
from tests.support import until

BATCH = "SELECT orphan_entities_pruned FROM graphprune.prune_batch('app.tag')"
# Each worker's COMMIT or PREPARE runs this trigger, and so waits until the sequence is drawn from.
GATE_ON_A_WORKER = """
    DO $do$
    DECLARE
        shard regclass;
    BEGIN
        SET LOCAL citus.enable_ddl_propagation = off;
        SET LOCAL citus.enable_manual_changes_to_shards = on;
        SET LOCAL citus.override_table_visibility = off;
        CREATE SEQUENCE app.opened;
        CREATE FUNCTION app.gate() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
            'BEGIN WHILE NOT (SELECT is_called FROM app.opened) LOOP PERFORM pg_sleep(0.02); END LOOP;
            RETURN NULL; END';
        IF to_regclass('{shard}') IS NOT NULL THEN
            CREATE CONSTRAINT TRIGGER gate AFTER DELETE ON {shard} INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION app.gate();
        END IF;
    END
    $do$
"""
BUSY_ON_A_WORKER = "SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}' AND {condition}"


@pytest.fixture(params=[True, False], ids=["guarded", "unguarded"])
def is_guarded(request, swept, changed_routines):
    """Only the tag (1,2) is unused, and it is due."""
    swept("DELETE FROM tag WHERE id > 1 AND (tenant, id) <> (1, 2)")
    collect(swept)
    swept("SELECT t.pass('2 hours')")
    if not request.param:
        stand_in(swept, "_guard_shards", "SELECT")
    return request.param


def is_live_or_saved(db):
    db.superuser("SELECT recover_prepared_transactions()")
    return 2 in ids(db) or db("SELECT count(*) FROM graphprune.deleted") == 1


def test_a_shard_cannot_move_from_under_a_batchs_locks(swept, is_guarded, background):
    finish = start_and_stall(swept, background, BATCH, stall_before(swept, "_delete_orphans"))
    assert swept.at_gate()
    mover, writer = swept.session(swept.admin_dsn), swept.session()
    moving = background(move_shard, mover, 1, "block_writes")
    until(lambda: moving.done() or swept.is_blocked(mover))
    writing = background(writer, "INSERT INTO post_tag VALUES (1, 2, 7)")
    until(lambda: writing.done() or swept.is_blocked(writer))
    assert finish() == 1
    moving.result()

    assert swept("SELECT count(*) FROM post_tag WHERE post = 7") == 0
    if is_guarded:
        assert isinstance(writing.exception(), psycopg.errors.ForeignKeyViolation)
    else:
        assert writing.exception() is None, "the use was committed, and is lost"


def test_a_row_is_live_or_saved_if_the_coordinator_crashes_while_a_worker_commits(swept, is_guarded, background):
    def count(condition):
        question = BUSY_ON_A_WORKER.format(role=swept.conn.info.user, condition=condition)
        return sum(map(int, on_workers(swept, question)))

    shard = swept("SELECT shard_name('tag', get_shard_id_for_distribution_column('tag', 1))")
    on_workers(swept, GATE_ON_A_WORKER.format(shard=shard))
    collector = swept.session()
    batch = background(collector, BATCH)
    until(lambda: batch.done() or count("wait_event = 'PgSleep' AND query ~* '^(COMMIT|PREPARE)'"))
    assert not batch.done(), batch.result()

    crash_coordinator(swept, swept.session(swept.admin_dsn), collector.pid)
    on_workers(swept, "SELECT nextval('app.opened')")
    until(lambda: not count("state <> 'idle'"))
    assert is_live_or_saved(swept) == is_guarded


def test_a_row_is_live_or_saved_if_the_coordinator_crashes_just_after_a_batch(swept, is_guarded):
    admin = swept.session(swept.admin_dsn)
    admin("CHECKPOINT")
    # With this process stopped, a commit that does not wait for the disk stays in memory.
    wal_writer = admin("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'")
    signal(admin, "STOP", wal_writer)
    try:
        assert swept(f"SET LOCAL synchronous_commit = off; {BATCH}") == 1
    finally:
        crash_coordinator(swept, admin, wal_writer)
    assert 2 not in ids(swept)
    assert is_live_or_saved(swept) == is_guarded


def test_a_row_is_live_or_saved_if_a_worker_crashes_during_a_batch(swept, changed_routines, background):
    collect(swept)
    swept("SELECT t.pass('2 hours')")
    finish = start_and_stall(swept, background, BATCH, stall_before(swept, "_requeue_entities"))
    assert swept.at_gate()
    crash = (
        "DO $$ BEGIN EXECUTE format('COPY (SELECT WHERE false) TO PROGRAM ''kill -KILL %s''', pg_backend_pid()); END $$"
    )
    assert not swept.superuser("SELECT bool_or(success) FROM run_command_on_workers(%s)", crash)
    with pytest.raises(psycopg.Error):
        finish()

    until(lambda: swept.superuser("SELECT bool_and(success) FROM run_command_on_workers('SELECT 1')"), seconds=120)
    swept.reconnect()
    assert (ids(swept), swept("SELECT count(*) FROM graphprune.deleted")) == ({1: 8, 2: 8, 3: 8}, 0)
    sweep_now(swept)
    assert (ids(swept), swept("SELECT count(*) FROM graphprune.deleted")) == ({1: 8}, 16)


def write(session, number, stop):
    """Adds and removes uses of a few tags, which are so often unused. Returns the uses that should be there."""
    chance, uses, post = random.Random(number), [], number * 10**9
    while not stop.wait(0.01):
        if len(uses) > 20:
            use = uses.pop(chance.randrange(len(uses)))
            gone = session("DELETE FROM post_tag WHERE (tenant, tag_id, post) = (%s, %s, %s) RETURNING true", *use)
            assert gone, f"the use {use} was lost"
        use = (chance.randint(1, 8), chance.randint(2, 20), post := post + 1)
        with suppress(psycopg.errors.ForeignKeyViolation):
            session("INSERT INTO tag VALUES (%s, %s) ON CONFLICT DO NOTHING", *use[:2])
            session("INSERT INTO post_tag VALUES (%s, %s, %s)", *use)
            uses.append(use)
    return uses


@pytest.mark.timeout(1200)
def test_no_use_is_lost_and_no_garbage_stays_through_twenty_shard_moves(swept, background):
    swept("UPDATE graphprune.graphs SET grace = '0', sweep = '0'")
    last_delete = "SELECT max(deleted_at) FROM graphprune.deleted"
    collectors = [swept.worker("--batch-size=5"), swept.worker("--batch-size=5")]
    mover, stop = swept.session(swept.admin_dsn), threading.Event()
    writers = [background(write, swept.session(), number, stop) for number in (1, 2, 3)]
    try:
        for move in range(20):
            move_shard(mover, move % 8 + 1, "force_logical" if move % 2 else "block_writes")
            moved_at = swept("SELECT now()")
            until(
                lambda at=moved_at: (swept(last_delete) or at) > at or any(writer.done() for writer in writers),
                seconds=60,
            )
    finally:
        stop.set()
    uses = {use for writer in writers for use in writer.result()}

    until(lambda: swept("SELECT orphan_entities FROM graphprune.audit('app.tag')") == 0, seconds=60)
    assert all(collector.popen.poll() is None for collector in collectors)
    assert set(swept.rows("SELECT * FROM post_tag WHERE tag_id > 1")) == uses
    assert set(swept.rows("SELECT tenant, id FROM tag WHERE id > 1")) == {use[:2] for use in uses}
    assert problems(swept) == []
