"""What every run has, whether it collects or writes documents.

A run has a ceiling (the time after which it is stopped, whatever it is waiting for), a stage (what it is doing
now), a record in the view graphprune.runs, and one layer of retries.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar
from uuid import uuid4

import psycopg
from psycopg.types.json import Jsonb

from graphprune.db.database import Connection, Database, call
from graphprune.errors import Error, RunFailed, WallTimeout, describe
from graphprune.runs.tasks import stop, within

log = logging.getLogger("graphprune")

BEAT = 0.1  # seconds between looks at whether a run has news
REPORT_PROGRESS_AFTER = 1.0  # seconds between reports while a run enters the same stage again and again
REPORT_ALIVE_AFTER = 5.0  # seconds between reports with no news; the database takes 20 s of silence for death

T = TypeVar("T")
Slot = TypeVar("Slot")


class Stage:
    """What a piece of work is doing, and since when."""

    def __init__(self, label: str, document: str | None = None) -> None:
        self.document = document
        self.enter(label)

    def enter(self, label: str) -> None:
        self.label, self.since = label, time.monotonic()


class Run:
    """A row of graphprune.runs."""

    def __init__(self, db: Database, kind: str, graph: str, bank: str | None, stage: str) -> None:
        self.db, self.kind, self.graph, self.bank = db, kind, graph, bank
        self.id = uuid4()
        self.recording = False  # whether its row may exist, and has yet to be ended
        self.stage = Stage(stage)
        self.counters: Counter[str] = Counter()
        self.candidate_error: str | None = None
        self.failure: RunFailed | None = None
        self.published = ""  # the stage that the database was last told

    def current_stage(self) -> Stage:
        return self.stage

    def announcement(self) -> tuple[str, list[object]]:
        """The statement that begins the run's row if need be, and makes its stage readable from other connections."""
        self.recording, self.published = True, self.current_stage().label
        return "SELECT graphprune._announce(%s, %s, %s, %s, %s, %s, %s)", [
            self.kind,
            self.graph,
            self.bank,
            *self.facts(),
        ]

    async def publish(self, conn: Connection) -> None:
        await call(conn, *self.announcement(), durable=False)

    async def finish(self, state: str) -> None:
        await self.db.call("SELECT graphprune._record(%s, %s, %s, %s, %s, %s)", [*self.facts(), state, self.error])

    @property
    def error(self) -> str | None:
        return describe(self.failure) if self.failure else self.candidate_error

    def facts(self) -> list[object]:
        """The arguments that `_announce` and `_record` share: the id, the stage, its age, and the counters."""
        stage = self.current_stage()
        label = self.failure.stage if self.failure else stage.label
        return [self.id, label, time.monotonic() - stage.since, Jsonb(self.counters)]


async def supervise(run: Run, work: Coroutine[Any, Any, None], ceiling: float) -> None:
    """Do the work under the ceiling (0: none), keep the run's record, and leave nothing running."""

    def expired() -> WallTimeout:
        now = run.current_stage()
        return WallTimeout(ceiling, now.label, now.document)

    # Most runs are over before there is anything to report.
    heartbeat: list[asyncio.Task[None]] = []
    timer = asyncio.get_running_loop().call_later(
        BEAT, lambda: heartbeat.append(asyncio.create_task(_keep_reporting(run)))
    )
    state = "cancelled"
    try:
        await within(ceiling, work, expired)
        state = "done"
    except RunFailed as failure:
        state, run.failure = "failed", failure
        raise
    except Exception as error:
        state, run.failure = "failed", RunFailed(describe(error), run.current_stage().label)
        raise run.failure from error
    finally:
        timer.cancel()
        await stop(*heartbeat)
        if run.recording:
            try:
                await within(2, run.finish(state), lambda: Error("no answer in 2 s"))
            except (Error, psycopg.Error) as error:
                log.warning("could not record the end of a run on %r: %s", run.graph, describe(error))


async def _keep_reporting(run: Run) -> None:
    """Keep the record current from another connection, so that a run that is stuck shows where."""
    reported = time.monotonic()
    while True:
        await asyncio.sleep(BEAT)
        stage = run.current_stage()
        if stage.label != run.published:
            patience = 0.0
        elif stage.since > reported:
            patience = REPORT_PROGRESS_AFTER
        else:
            patience = REPORT_ALIVE_AFTER
        if not run.recording or time.monotonic() < reported + patience:
            continue
        reported = time.monotonic()
        try:
            async with run.db.connection() as conn:
                run.published = stage.label
                await call(conn, "SELECT graphprune._record(%s, %s, %s, %s)", run.facts(), durable=False)
        except (Error, psycopg.Error) as error:
            # The work meets the same fault, and reports it.
            log.debug("could not report on a run on %r: %s", run.graph, describe(error))


async def with_retries(
    stage: Stage,
    step: str,
    attempts: int,
    slot: Callable[[], AbstractAsyncContextManager[Slot]],
    work: Callable[[Slot], Awaitable[T]],
    try_again: Callable[[Exception], bool],
) -> T:
    """The only retry loop. The slot, a connection or a permit, is not held while backing off."""
    attempt = 0
    while True:
        attempt += 1
        try:
            stage.enter(f"{step}.queued")
            async with slot() as held:
                stage.enter(f"{step}.attempt={attempt}/{attempts}")
                return await work(held)
        except Exception as error:
            failure = RunFailed(describe(error), stage.label, stage.document)
            task = asyncio.current_task()
            if not try_again(error) or attempt >= attempts or (task and task.cancelling()):
                raise failure from error
            log.debug("trying again after: %s", failure)
        stage.enter(f"{step}.backoff")
        await asyncio.sleep(min(0.25 * 2 ** min(attempt, 10), 30) * random.uniform(0.5, 1))
