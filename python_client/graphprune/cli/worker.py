"""`worker`: collect for ever."""

from typing import Annotated

import typer

from graphprune.cli.options import AcquireTimeout, All, BatchSize, BatchTimeout, Dsn, Graphs, WallTimeout, duration
from graphprune.cli.session import Session
from graphprune.collect.collection import BATCH_SIZE, Limits
from graphprune.collect.metrics import Metrics
from graphprune.collect.worker import TURN_BUDGET, Worker
from graphprune.db.database import ACQUIRE_TIMEOUT, CALL_TIMEOUT
from graphprune.errors import printable
from graphprune.results import Report
from graphprune.runs.supervisor import log


def worker(
    dsn: Dsn = "",
    graphs: Graphs = None,
    every: All = False,
    slots: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 2,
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
    limits = Limits(budget, wall_timeout, batch_size, batch_timeout)
    session = Session(dsn)

    async def work() -> Report:
        # The extra connection schedules and reports while every slot is busy.
        async with session.database(size=slots + 1, acquire_timeout=acquire_timeout) as db:
            await db.graphs(graphs)
            serving = Worker(db, graphs, limits, slots, poll)
            if metrics_port:
                serving.on_turn = Metrics(db, metrics_host, metrics_port).count
            log.info("working with %d slots on %s", slots, printable(db.name))
            return await serving.serve()

    session.execute(work, lambda _: None, endless=True)
