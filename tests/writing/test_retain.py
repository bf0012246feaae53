"""Python's `retain` extracts and writes documents side by side, within its limits, and fails cleanly."""

import asyncio
import itertools
import random
import threading
from datetime import UTC, date, datetime

import pytest

import graphprune
from graphprune import Document, Unit
from graphprune.memory import pipeline
from tests.support import until

pytestmark = pytest.mark.usefixtures("memory")


TEXTS = "SELECT string_agg(text, ', ' ORDER BY text) FROM memory_units"


async def words(chunk):
    return [Unit(chunk, chunk.split())]


def retain(db, documents, extract=words, **options):
    return graphprune.retain(db.dsn, "b", documents, extract=extract, **options)


def documents(count):
    return (Document(f"d{n}", [f"chunk{n}"]) for n in range(count))


async def seen(condition):
    return await asyncio.to_thread(until, condition)


def test_only_changed_chunks_are_extracted_again(db):
    extracted = []

    async def extract(chunk):
        extracted.append(chunk)
        return await words(chunk)

    asyncio.run(retain(db, [Document("d", ["Ada Bob", "Cy"])], extract))
    unit = db("SELECT id FROM memory_units WHERE text = 'Cy'")
    result = asyncio.run(retain(db, [Document("d", ["Cy", "Di"])], extract))

    assert extracted == ["Ada Bob", "Cy", "Di"]
    assert result == graphprune.RetainResult(1, chunks_written=1, chunks_kept=1, chunks_removed=1, units_written=1)
    assert (db(TEXTS), db("SELECT id FROM memory_units WHERE text = 'Cy'")) == ("Cy, Di", unit)
    assert db.rows("SELECT kind, bank, state FROM graphprune.runs") == [("retain", "b", "done")] * 2


def test_writing_again_brings_back_a_unit_that_was_deleted(db):
    document = Document("d", ["Ada", "Bob"])
    asyncio.run(retain(db, [document]))
    db("DELETE FROM memory_units WHERE text = 'Ada'")
    result = asyncio.run(retain(db, [document]))
    assert (result.chunks_kept, result.units_written, db(TEXTS)) == (1, 1, "Ada, Bob")


def test_dates_and_embeddings_are_stored(db):
    async def extract(chunk):
        return [Unit("a", [], date(2026, 3, 1), [0.5, 1e-50]), Unit("b", [], datetime(2026, 3, 1, 9))]

    db(f"ALTER DATABASE {db.conn.info.dbname} SET timezone = 'Asia/Tokyo'")
    asyncio.run(retain(db, documents(1), extract))
    assert db.rows("SELECT event_date, embedding FROM memory_units ORDER BY text") == [
        (datetime(2026, 3, 1, tzinfo=UTC), [0.5, 0]),
        (datetime(2026, 3, 1, 9, tzinfo=UTC), None),
    ]


def test_the_last_version_of_a_document_wins_even_if_it_is_extracted_sooner(db):
    async def extract(chunk):
        await asyncio.sleep(0.2 if chunk == "old" else 0)
        return await words(chunk)

    result = asyncio.run(retain(db, [Document("d", ["old"]), Document("d", ["new"])], extract))
    assert (db(TEXTS), result.documents_replaced, result.replaced_ids) == ("new", 1, ("d",))


def test_a_plain_function_extracts_as_many_chunks_at_once_as_it_is_allowed(db):
    together = threading.Barrier(40)

    def extract(chunk):
        together.wait(60)
        return [Unit(chunk, [], fact_type="experience")]

    asyncio.run(retain(db, documents(40), extract, concurrency=40, attempts=1))
    assert db("SELECT count(*) FROM memory_units WHERE fact_type = 'experience'") == 40


def test_a_plain_function_that_hangs_does_not_hold_up_the_ceiling(db):
    release = threading.Event()
    with pytest.raises(graphprune.WallTimeout):
        asyncio.run(retain(db, documents(1), lambda _: release.wait(), wall_timeout=1))
    release.set()


def test_a_plain_function_that_fails_fails_the_run(db):
    with pytest.raises(graphprune.RunFailed, match=r"StopIteration.*document 'd0'"):
        asyncio.run(retain(db, documents(1), lambda _: next(iter([])), attempts=1))


@pytest.mark.parametrize("chunks, cause", [(["c"] * 100_001, "100,000 chunks"), (["c" * 2**20] * 65, "64 MiB")])
def test_a_document_past_a_limit_is_refused_as_it_is_made(chunks, cause):
    with pytest.raises(graphprune.InvalidDocument, match=cause):
        Document("d", chunks)


def test_a_chunk_that_another_writer_removes_meanwhile_is_extracted_after_all(db):
    async def extract(chunk):
        db("DELETE FROM documents")
        return await words(chunk)

    asyncio.run(retain(db, [Document("d", ["kept"])]))
    asyncio.run(retain(db, [Document("d", ["kept", "new"])], extract))
    assert db(TEXTS) == "kept, new"


def test_a_shared_semaphore_bounds_all_calls_and_the_source_is_not_read_far_ahead(db):
    active, most, read = 0, 0, itertools.count(1)

    async def extract(chunk):
        nonlocal active, most
        active += 1
        most = max(most, active)
        await asyncio.sleep(0.002)
        active -= 1
        return await words(chunk)

    async def source(prefix):
        for n in range(150):
            assert next(read) - db("SELECT count(*) FROM documents") <= 2 * 33
            yield Document(f"{prefix}{n}", ["x", "y"])

    async def both():
        permits = asyncio.Semaphore(3)
        await asyncio.gather(*(retain(db, source(prefix), extract, concurrency=permits) for prefix in "pq"))

    asyncio.run(both())
    assert (most, db("SELECT count(*) FROM memory_units")) == (3, 600)


def test_the_stage_tells_queued_from_working(db):
    async def watch():
        permits, finish = asyncio.Semaphore(0), asyncio.Event()

        async def extract(chunk):
            await finish.wait()
            return []

        task = asyncio.create_task(retain(db, documents(3), extract, concurrency=permits, attempts=5))
        await seen(lambda: db("SELECT stage FROM graphprune.runs") == "extract.queued")
        permits.release()
        await seen(lambda: db("SELECT stage FROM graphprune.runs") == "extract.attempt=1/5")
        finish.set()
        return await task

    assert asyncio.run(watch()).documents_written == 3


async def database_fails(db, stuck):
    db("ALTER TABLE documents ADD CHECK (id <> 'd2')")

    async def extract(chunk):
        await (stuck.reached(2) if chunk == "chunk2" else stuck.hang())
        return []

    return extract, r"check constraint.*stage write.attempt=1/3, document 'd2'"


async def extractor_fails(db, stuck):
    db("CREATE TRIGGER gate BEFORE INSERT ON chunks EXECUTE FUNCTION t.at_gate()"), db.close_gate()

    async def extract(chunk):
        if chunk == "chunk1":
            await stuck.hang()
        if chunk == "chunk2":
            await stuck.reached(1), await seen(db.at_gate)
            raise TimeoutError
        return []

    return extract, r"^TimeoutError \(stage extract.attempt=3/3, document 'd2'\)$"


class Stuck:
    """Extractions that never end by themselves."""

    count = 0

    async def hang(self):
        self.count += 1
        await asyncio.Event().wait()

    async def reached(self, count):
        await seen(lambda: self.count >= count)


async def tasks_left_after(fault, db):
    permits = asyncio.Semaphore(3)
    extract, message = await fault(db, Stuck())
    with pytest.raises(graphprune.RunFailed, match=message) as failure:
        await retain(db, documents(3), extract, concurrency=permits)
    assert not isinstance(failure.value, graphprune.WallTimeout)
    return len(asyncio.all_tasks()) - 1, permits._value


@pytest.mark.parametrize("fault", [database_fails, extractor_fails])
def test_a_failure_in_either_half_leaves_no_task_permit_or_connection(db, fault):
    assert asyncio.run(tasks_left_after(fault, db)) == (0, 3)
    until(lambda: db.clients() == 0, 5)
    assert db("SELECT state FROM graphprune.runs") == "failed"


@pytest.mark.parametrize("fault", [database_fails, extractor_fails])
def test_tasks_are_left_once_the_cancellation_is_taken_out(db, fault, monkeypatch):
    monkeypatch.setattr(pipeline, "stop", lambda *_: asyncio.sleep(0))
    tasks, permits = asyncio.run(tasks_left_after(fault, db))
    assert tasks > 0 and permits < 3


def test_the_ceiling_names_the_oldest_extraction_even_if_it_resists(db):
    async def extract(chunk):
        if chunk == "chunk1":
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                await asyncio.Event().wait()
        return await words(chunk)

    async def run():
        with pytest.raises(graphprune.WallTimeout, match=r"stage extract.attempt=1/3, document 'd1'"):
            await retain(db, documents(3), extract, wall_timeout=1.5)
        return len(asyncio.all_tasks())

    assert asyncio.run(run()) == 1
    assert db.rows("SELECT state, stage FROM graphprune.runs") == [("failed", "extract.attempt=1/3")]
    assert db(TEXTS) == "chunk0, chunk2"


def test_cancelling_the_caller_cancels_everything(db):
    async def run():
        stuck = Stuck()
        task = asyncio.create_task(retain(db, documents(9), lambda _: stuck.hang()))
        await stuck.reached(4)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled(), len(asyncio.all_tasks())

    assert asyncio.run(run()) == (True, 1)
    assert db("SELECT state FROM graphprune.runs") == "cancelled"


def test_retries_have_one_budget_and_give_up_their_permit(db):
    calls = []

    async def extract(chunk):
        calls.append(chunk)
        if chunk == "bad":
            raise ValueError("no")
        return []

    with pytest.raises(graphprune.RunFailed, match="ValueError: no"):
        asyncio.run(retain(db, [Document("d", ["bad", "good"])], extract, concurrency=1, attempts=2))
    assert calls == ["bad", "good", "bad"]
    assert db("SELECT count(*) FROM documents") == 0


@pytest.mark.parametrize("outcome", [None, ["text"], asyncio.CancelledError()])
def test_an_extractor_that_misbehaves_fails_the_run(db, outcome):
    async def extract(chunk):
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    with pytest.raises(graphprune.RunFailed, match="extractor"):
        asyncio.run(retain(db, documents(1), extract, attempts=1))


def test_a_hosts_tables_are_refused_before_any_extraction(db):
    db("ALTER TABLE documents RENAME CONSTRAINT graphprune_documents_pkey TO hosts_own")
    with pytest.raises(graphprune.RunFailed, match="belong to a host"):
        asyncio.run(retain(db, documents(1), None))


def test_eight_writers_with_names_in_opposite_orders_beside_a_worker(db):
    """With a single attempt, one deadlock or foreign-key error would fail its call."""
    db("UPDATE graphprune.graphs SET grace = '0'")
    worker = db.start("worker", "--poll=0.01")
    until(lambda: "working with" in worker.log)
    names = ["İzmir", "izmir", "Ada", "ada ", "Zoë", "_x", *(f"n{n}" for n in range(60))]

    async def write(number):
        rng = random.Random(number)

        async def extract(chunk):
            chosen = sorted(rng.sample(names, 6), reverse=number % 2 == 1)
            return [Unit(chunk, chosen[:3], date(2026, 1, 1)), Unit(chunk, chosen[3:], date(2026, 1, 1))]

        await retain(db, (Document(f"d{(number + n) % 6}", [f"{number}.{n}"]) for n in range(40)), extract, attempts=1)

    async def everyone():
        await asyncio.gather(*map(write, range(8)))

    asyncio.run(everyone())
    until(lambda: db("SELECT t.garbage()") == 0)
    assert db("SELECT count(*) FROM memory_units") == 12
    assert db("SELECT sum((counters ->> 'orphan_entities_pruned')::int) FROM graphprune.runs") > 0
