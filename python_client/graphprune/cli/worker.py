"""`worker`: collect for ever."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

import typer

from graphprune.cli.display import count
from graphprune.cli.fleet import databases
from graphprune.cli.options import (
    AcquireTimeout,
    All,
    BatchSize,
    BatchTimeout,
    DsnFiles,
    Dsns,
    Graphs,
    WallTimeout,
    duration,
)
from graphprune.cli.session import Session
from graphprune.collect.collection import BATCH_SIZE, Limits
from graphprune.collect.fleet import serve_fleet
from graphprune.collect.metrics import Metrics
from graphprune.collect.worker import TURN_BUDGET, Settings, Worker
from graphprune.db.database import ACQUIRE_TIMEOUT, CALL_TIMEOUT
from graphprune.db.fleet import Member
from graphprune.errors import printable
from graphprune.results import Report
from graphprune.runs.supervisor import log


def worker(
    dsn: Dsns = None,
    dsn_file: DsnFiles = None,
    graphs: Graphs = None,
    every: All = False,
    slots: Annotated[int, typer.Option(min=1, help="Runs at a time, over all databases.")] = 2,
    poll: Annotated[float, duration("Pause between looks when idle.", least=0.001)] = 1,
    budget: Annotated[float, duration("The length of one turn.", least=0.001)] = TURN_BUDGET,
    batch_size: BatchSize = BATCH_SIZE,
    wall_timeout: WallTimeout = None,
    batch_timeout: BatchTimeout = CALL_TIMEOUT,
    acquire_timeout: AcquireTimeout = ACQUIRE_TIMEOUT,
    metrics_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Serve Prometheus metrics.")] = None,
    metrics_host: Annotated[str, typer.Option(help="The address to serve them on.")] = "127.0.0.1",
) -> None:
    """Collect for ever, giving each graph short turns."""
    settings = Settings(graphs, Limits(budget, wall_timeout, batch_size, batch_timeout), slots, poll, acquire_timeout)

    async def serve_one(session: Session) -> Report:
        """A lone database that cannot be served ends the command, which has nothing else to do."""
        session.db = settings.database(session.dsn)
        async with session.db as db:
            serving = Worker(db, await settings.resolved_in(db), asyncio.Semaphore(slots), most_turns=slots)
            if metrics_port:
                Metrics(metrics_host, metrics_port).watch(serving)
            log.info("working with %s on %s", count(slots, "slot"), printable(db.name))
            return await serving.serve()

    async def serve_many(members: Sequence[Member]) -> Report:
        metrics = Metrics(metrics_host, metrics_port, members) if metrics_port else None
        log.info("working with %s on %d databases", count(slots, "slot"), len(members))
        await serve_fleet(members, settings, metrics)
        return {}

    given = databases(dsn, dsn_file)
    if isinstance(given, Session):
        given.execute(lambda: serve_one(given), lambda _: None, endless=True)
    else:
        Session("").execute(lambda: serve_many(given), lambda _: None, endless=True)
