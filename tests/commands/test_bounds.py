"""Each fault is provoked for real, ends, and names its cause and stage."""

import asyncio
import os
import signal
import socket
import time
from contextlib import asynccontextmanager, contextmanager

import psutil
import pytest

import graphprune
from graphprune.collect.collection import Limits
from graphprune.collect.drain import drain
from graphprune.db.database import Database
from graphprune.errors import describe
from graphprune.runs.supervisor import Stage, with_retries
from tests.support import until

pytestmark = pytest.mark.usefixtures("memory")


ORPHAN = "SELECT t.unit('u', 'E'), t.drop('u')"
LAST_RUN = "SELECT state, stage, error FROM graphprune.runs LIMIT 1"


def sleeping_trigger(db, when="true"):
    db(f"""
        CREATE FUNCTION sleep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); RETURN OLD; END';
        CREATE TRIGGER sleep BEFORE DELETE ON entities FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION sleep()
    """)


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_the_ceiling_cancels_on_the_server_and_leaves_nothing_behind(db):
    db(ORPHAN), sleeping_trigger(db)

    async def run():
        with pytest.raises(graphprune.WallTimeout, match=r"ceiling of 1 s .*stage prune.attempt=1/3"):
            await graphprune.run_async(db.dsn, wall_timeout=1)
        return len(asyncio.all_tasks())

    assert asyncio.run(run()) == 1
    until(lambda: db.clients() == 0, 5)
    ((state, stage, error),) = db.rows(LAST_RUN)
    assert (state, stage) == ("failed", "prune.attempt=1/3") and "ceiling" in error

    db("DROP TRIGGER sleep ON entities")
    assert graphprune.run(db.dsn, wall_timeout=0).prune.orphan_entities_pruned == 1


@pytest.mark.parametrize("whole_server", [False, True])
def test_the_ceiling_holds_when_the_server_never_answers(server, background, whole_server):
    _, db = server
    db(ORPHAN), db.close_gate("entities")
    run = background(graphprune.run, db.dsn, wall_timeout=2)
    backend = psutil.Process(until(db.at_gate))
    stopped = [backend.parent(), *backend.parent().children()] if whole_server else [backend]
    with (
        frozen(*(process.pid for process in stopped)),
        pytest.raises(graphprune.WallTimeout, match=r"prune\.attempt=1/3"),
    ):
        run.result(30)


def test_with_no_ceiling_a_frozen_backend_is_still_given_up(server, background):
    _, db = server
    db(ORPHAN), db.close_gate("entities")
    run = background(graphprune.run, db.dsn, budget=1, wall_timeout=0, batch_timeout=2)
    with frozen(until(db.at_gate)), pytest.raises(graphprune.RunFailed, match="did not answer"):
        run.result(30)


def test_the_ceiling_holds_while_connecting():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(graphprune.WallTimeout, match="stage connect"):
        graphprune.run(f"host=127.0.0.1 port={silent.getsockname()[1]}", wall_timeout=0.3)


def test_a_locked_table_is_reported_as_that_after_three_attempts(db):
    db(ORPHAN), db.session()("BEGIN; LOCK unit_entities")
    with pytest.raises(graphprune.RunFailed, match=r'lock on relation "public.unit_entities".*attempt=3/3') as failure:
        graphprune.run(db.dsn)
    assert not isinstance(failure.value, graphprune.WallTimeout)


def test_the_operators_statement_timeout_is_kept_and_reported_as_that(db):
    db("SELECT t.star('e', 5); DELETE FROM memory_units"), sleeping_trigger(db)
    db(f"ALTER DATABASE {db.conn.info.dbname} SET statement_timeout = 500")
    db.json("run", "--batch-timeout=600", status=1)
    ((state, stage, error),) = db.rows(LAST_RUN)
    assert (state, stage) == ("failed", "prune.attempt=3/3") and "statement timeout" in error and "ceiling" not in error


def test_a_batch_that_times_out_is_never_tried_at_that_size_again(db):
    db("""
        SELECT t.star('e', 64); DELETE FROM memory_units;
        CREATE SEQUENCE smallest_slow START 1000;
        CREATE SEQUENCE repeats;
        CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE n bigint := (SELECT count(*) FROM gone);
        BEGIN
            PERFORM nextval('public.repeats') FROM public.smallest_slow WHERE n >= last_value;
            PERFORM setval('public.smallest_slow', n), pg_sleep(600) WHERE n > 10;
            RETURN NULL;
        END $$;
        CREATE TRIGGER slow AFTER DELETE ON entities REFERENCING OLD TABLE gone EXECUTE FUNCTION slow()
    """)
    assert db.json("run", "--batch-timeout=1")["orphan_entities_pruned"] == 64
    assert db.rows("SELECT s.last_value, r.is_called FROM smallest_slow s, repeats r") == [(16, False)]


def test_one_slow_candidate_is_set_aside_and_the_rest_go(db):
    db("SELECT t.unit('u', 'A B C D'), t.drop('u')"), sleeping_trigger(db, "OLD.id = t.id('B')")
    assert "too slow" in db.json("run", "--batch-timeout=0.5", status=1)["errors"][0]
    assert db("SELECT t.graph()").split("|")[0] == "B "
    assert "statement timeout" in db("SELECT problem FROM graphprune.problems")


def test_a_worker_gets_past_a_candidate_that_always_reaches_the_ceiling(db):
    (
        db("SELECT t.unit('a', 'A'), t.drop('a'), t.unit('b', 'B'), t.drop('b')"),
        sleeping_trigger(db, "OLD.id = t.id('A')"),
    )
    db.worker("--wall-timeout=0.7", "--slots=1")
    until(lambda: db("SELECT t.graph()") == "A |")
    assert "ceiling" in db("SELECT problem FROM graphprune.problems")


def test_a_failing_candidate_fails_only_the_run_that_met_it(db):
    db("SELECT t.star('e', 50); DELETE FROM memory_units")
    db("CREATE TRIGGER host BEFORE DELETE ON entities FOR EACH ROW EXECUTE FUNCTION t.refuse('e17')")
    report = db.json("run", status=1)
    assert (report["orphan_entities_pruned"], report["queues_drained"]) == (49, True)
    db("SELECT t.pass('-1 hour')"), db.json("run")
    assert "the host says no" in db.json("status", "--check", status=1)["problems"][0]["problem"]


def test_an_exhausted_pool_is_reported_as_that(db):
    async def starved():
        async with Database(db.dsn, size=1, acquire_timeout=0.2) as pool, pool.connection():
            return (await drain(pool, ["public"], None, Limits(60)))[1]

    (failure,) = asyncio.run(starved())
    assert str(failure) == "timed out after 0.2 s waiting for a pooled connection (stage prune.queued)"


def test_an_acquire_timeout_of_0_waits_until_the_ceiling(db):
    async def starved():
        async with Database(db.dsn, size=1, acquire_timeout=0) as pool, pool.connection():
            return (await drain(pool, ["public"], None, Limits(60, wall_timeout=0.5)))[1]

    (failure,) = asyncio.run(starved())
    assert isinstance(failure, graphprune.WallTimeout) and failure.stage == "prune.queued"


def test_a_pool_that_the_server_will_not_fill_says_why(db):
    async def starved():
        async with Database(db.dsn, 3, acquire_timeout=2) as pool, pool.connection(), pool.connection():
            await pool.call("SELECT 1")

    # The limit leaves room for the test's own connection, and for two of the pool's three.
    db(f"ALTER DATABASE {db.conn.info.dbname} CONNECTION LIMIT 3")
    with pytest.raises(graphprune.Error, match=r"pooled connection.*too many connections"):
        asyncio.run(starved())


def test_the_stage_and_its_age_are_readable_while_a_run_works(db):
    db(ORPHAN), db.close_gate("entities")
    run = db.start("run")
    until(db.at_gate)
    assert db.rows(LAST_RUN) == [("running", "prune.attempt=1/3", None)]
    until(lambda: db("SELECT stage_seconds > 0.5 FROM graphprune.runs"))

    run.popen.terminate()
    assert run.popen.wait() == 1 and "interrupted" in run.log
    assert db("SELECT state FROM graphprune.runs") == "cancelled"


def test_retries_back_off_with_jitter_and_without_their_slot(monkeypatch):
    pauses, holding = [], []

    async def sleep(seconds):
        pauses.append((seconds, stage.label, bool(holding)))

    @asynccontextmanager
    async def slot():
        holding.append(time.monotonic())
        try:
            yield
        finally:
            holding.clear()

    async def fail(_):
        raise TimeoutError

    monkeypatch.setattr(asyncio, "sleep", sleep)
    stage = Stage("")
    for _ in range(2):
        with pytest.raises(graphprune.RunFailed, match=r"^TimeoutError \(stage x.attempt=3/3\)$"):
            asyncio.run(with_retries(stage, "x", 3, slot, fail, lambda _: True))
    assert [pause[1:] for pause in pauses] == [("x.backoff", False)] * 4
    assert pauses[0][0] <= pauses[1][0] and len({pause[0] for pause in pauses}) == 4


@pytest.mark.parametrize("error", [TimeoutError(), graphprune.Error(" "), OSError(""), asyncio.CancelledError()])
def test_no_error_message_is_empty(error):
    assert describe(error) == type(error).__name__
