"""`retain`: documents go through the caller's extractor and a bounded queue into the database."""

import asyncio
import functools
from collections.abc import (
    AsyncIterable,
    AsyncIterator,
    Coroutine,
    Iterable,
    Iterator,
)
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import psycopg
from psycopg.rows import DictRow
from psycopg.types.json import Jsonb

from graphprune.db.database import ACQUIRE_TIMEOUT, Connection, Database, call, is_transient
from graphprune.errors import Error, RunFailed, as_error, describe
from graphprune.memory.documents import Document
from graphprune.memory.extractor import Extractor, units_of
from graphprune.memory.repeats import Repeats
from graphprune.memory.result import RetainResult
from graphprune.runs.supervisor import Run, Stage, supervise, with_retries
from graphprune.runs.tasks import stop

Documents = Iterable[Document] | AsyncIterable[Document]

WRITERS = 3  # This many keep the server busy while this process prepares the next documents.
POOL_SIZE = WRITERS + 2  # One more connection serves look-ups, and one the run's record.
WRITE_TIMEOUT = 600.0
NOT_INSTALLED = "agent memory is not installed; run graphprune install --memory, or --create for its tables too"
COUNTERS = ("documents_written", "chunks_written", "chunks_kept", "chunks_removed", "units_written")


@dataclass
class Job:
    document: Document
    units: dict[int, list[dict[str, object]]] = field(default_factory=dict)  # The key is the chunk's place.
    written: asyncio.Event = field(default_factory=asyncio.Event)
    # This is set when another writer removed a chunk that this one meant to keep.
    incomplete: bool = False


class Retention(Run):
    """One run of the pipeline. Its first failure, in either half, stops every task."""

    def __init__(
        self,
        db: Database,
        graph: str,
        bank: str,
        extract: Extractor,
        concurrency: int | asyncio.Semaphore = 4,
        attempts: int = 3,
    ) -> None:
        super().__init__(db, "retain", graph, bank, "read")
        if attempts < 1 or (isinstance(concurrency, int) and concurrency < 1):
            raise Error("concurrency and attempts must be 1 or more")
        self.extract, self.attempts = extract, attempts
        self.permits = asyncio.Semaphore(concurrency) if isinstance(concurrency, int) else concurrency
        in_flight = 2 * concurrency + 8 if isinstance(concurrency, int) else 32
        self.room = asyncio.Semaphore(in_flight)
        self.extracted: asyncio.Queue[Job] = asyncio.Queue(WRITERS)
        self.unwritten: dict[str, Job] = {}
        self.repeats = Repeats()
        self.extractions: dict[Stage, None] = {}  # This and `writes` serve as ordered sets, oldest first.
        self.writes: dict[Stage, None] = {}
        self.tasks: set[asyncio.Task[None]] = set()
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def current_stage(self) -> Stage:
        return next(iter(self.extractions or self.writes), self.stage)

    @property
    def result(self) -> RetainResult:
        counters = {name: self.counters[name] for name in COUNTERS}
        return RetainResult(**counters, documents_replaced=self.repeats.count, replaced_ids=tuple(self.repeats.ids))

    def on_written(self, document: Document) -> None:
        """A subclass may override this, which is called after each document's commit."""

    async def load(self, documents: Documents) -> None:
        try:
            async with self.db.connection() as conn:
                if await call(conn, "SELECT 1 WHERE pg_catalog.to_regproc('graphprune.write_document') IS NULL"):
                    raise Error(NOT_INSTALLED)
                await self.publish(conn)
                # Asking about an empty document fails now if the tables are not built-in, before any extraction.
                await call(conn, "SELECT graphprune.missing_chunks(%s, %s, '-', '{}')", [self.graph, self.bank])
            self._spawn(self._read(documents))
            for _ in range(WRITERS):
                self._spawn(self._write_all())
            await self.ended
        finally:
            with closing(self.repeats):
                await stop(*self.tasks)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._on_done)
        if self.ended.done():
            task.cancel()
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self.tasks.discard(task)
        error = Error("the extractor or the source was cancelled") if task.cancelled() else task.exception()
        if error and not self.ended.done():
            self.ended.set_exception(error)

    async def _read(self, documents: Documents) -> None:
        try:
            async for document in _each(documents):
                await self.room.acquire()
                if earlier := self.unwritten.get(document.id):
                    await earlier.written.wait()  # Of two documents with one id, the later must be written last.
                job = self.unwritten[document.id] = Job(document)
                self._spawn(self._prepare(job))
        except Exception as error:
            raise RunFailed(describe(error), "read") from error
        for job in list(self.unwritten.values()):
            await job.written.wait()
        self.stage.enter("write")
        self.ended.set_result(None)

    async def _prepare(self, job: Job) -> None:
        await self.find_units(job)
        await self.extracted.put(job)

    async def find_units(self, job: Job) -> None:
        """Extract the chunks that are not stored yet."""

        async def look_up(conn: Connection) -> list[DictRow]:
            query = "SELECT unnest(graphprune.missing_chunks(%s, %s, %s, %s)) - 1 AS place"
            return await call(conn, query, [self.graph, self.bank, job.document.id, list(job.document.chunks)])

        with _listed(self.writes, job) as stage:
            missing = await with_retries(stage, "lookup", self.attempts, self.db.connection, look_up, is_transient)
        await self._extract_all(job, [row["place"] for row in missing])

    async def _extract_all(self, job: Job, places: Iterable[int]) -> None:
        await asyncio.gather(*[self._spawn(self._extract(job, place)) for place in places])

    async def _extract(self, job: Job, place: int) -> None:
        async def attempt(_: None) -> list[dict[str, object]]:
            return [unit.as_json() for unit in await units_of(self.extract, job.document.chunks[place])]

        with _listed(self.extractions, job) as stage:
            job.units[place] = await with_retries(
                stage, "extract", self.attempts, lambda: self.permits, attempt, lambda _: True
            )

    async def _write_all(self) -> None:
        while True:
            job = await self.extracted.get()
            with _listed(self.writes, job) as stage:
                write = functools.partial(self._write, job)
                counts = await with_retries(stage, "write", self.attempts, self.db.connection, write, is_transient)
            self.counters.update(counts, documents_written=1)
            self.repeats.note(job.document.id)
            self.on_written(job.document)
            del self.unwritten[job.document.id]
            job.written.set()
            self.room.release()

    async def _write(self, job: Job, conn: Connection) -> DictRow:
        texts = job.document.chunks
        if job.incomplete:
            await self._extract_all(job, set(range(len(texts))) - set(job.units))
        chunks = [{"text": text, "units": job.units.get(place)} for place, text in enumerate(texts)]
        query = "SELECT * FROM graphprune.write_document(%s, %s, %s, %s)"
        try:
            arguments = [self.graph, self.bank, job.document.id, Jsonb(chunks)]
            return (await call(conn, query, arguments, timeout=WRITE_TIMEOUT))[0]
        except psycopg.errors.SerializationFailure:
            job.incomplete = True
            raise


@contextmanager
def _listed(stages: dict[Stage, None], job: Job) -> Iterator[Stage]:
    stage = Stage("", job.document.id)
    stages[stage] = None
    try:
        yield stage
    finally:
        del stages[stage]


async def _each(documents: Documents) -> AsyncIterator[Document]:
    if isinstance(documents, AsyncIterable):
        async for document in documents:
            yield document
    else:
        for document in documents:
            yield document


async def retain(
    dsn: str,
    bank: str,
    documents: Documents,
    *,
    extract: Extractor,
    schema: str = "public",
    concurrency: int | asyncio.Semaphore = 4,
    attempts: int = 3,
    wall_timeout: float = 3600,
    acquire_timeout: float = ACQUIRE_TIMEOUT,
) -> RetainResult:
    """Write documents into a graph's built-in tables, each in one transaction.

    `extract` is called only for chunks that are not stored yet, at most `concurrency` at a time.
    One that is not async runs in threads.
    On RunFailed, the documents written so far stay, and running again is safe.
    """
    with as_error():
        async with Database(dsn, POOL_SIZE, acquire_timeout, wall_timeout) as db:
            run = Retention(db, schema, bank, extract, concurrency, attempts)
            await supervise(run, run.load(documents), wall_timeout)
    return run.result
