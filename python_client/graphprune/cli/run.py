"""`run`: collect what is due, then exit."""

from collections import Counter
from contextlib import suppress
from typing import Annotated

import psycopg
import typer

from graphprune.cli import display
from graphprune.cli.display import say, work_done
from graphprune.cli.fleet import execute_on_each
from graphprune.cli.options import (
    AcquireTimeout,
    All,
    Bank,
    BatchSize,
    BatchTimeout,
    DsnFiles,
    Dsns,
    Graphs,
    Json,
    WallTimeout,
    duration,
)
from graphprune.cli.session import Session, chosen
from graphprune.collect.collection import BATCH_SIZE, Limits
from graphprune.collect.drain import BUDGET, drain
from graphprune.db.database import ACQUIRE_TIMEOUT, CALL_TIMEOUT, Database
from graphprune.errors import Error, printable
from graphprune.results import Report
from graphprune.runs.supervisor import log

# The graphs whose queues a run cannot empty, because they are paused or their candidates are still waiting.
_LEFT = """
    SELECT graph, bool_or(paused) AS paused, sum(waiting) AS waiting, min(next_due_at) AS until
    FROM graphprune.status WHERE graph = ANY (%s) AND (paused OR waiting > 0)
    GROUP BY graph ORDER BY until LIMIT 5
"""


def run(
    dsn: Dsns = None,
    dsn_file: DsnFiles = None,
    graphs: Graphs = None,
    every: All = False,
    budget: Annotated[float, duration("Claim nothing more after this.")] = BUDGET,
    batch_size: BatchSize = BATCH_SIZE,
    no_grace: Annotated[
        bool, typer.Option("--no-grace", help="Also take what is waiting. For a database with no writers.")
    ] = False,
    wall_timeout: WallTimeout = None,
    batch_timeout: BatchTimeout = CALL_TIMEOUT,
    acquire_timeout: AcquireTimeout = ACQUIRE_TIMEOUT,
    as_json: Json = False,
    bank: Bank = None,
) -> None:
    """Collect what is due, then exit."""
    limits = Limits(budget, wall_timeout, batch_size, batch_timeout)

    async def work(session: Session) -> Report:
        async with session.database(acquire_timeout=acquire_timeout, ceiling=limits.ceiling) as db:
            names = await chosen(db, graphs, every or not no_grace)
            if not names:
                raise Error("no graph is attached; run graphprune attach TABLE")
            with display.progress_bar(hidden=session.in_fleet) as bar:
                task, done = bar.add_task(printable(db.name), total=None), Counter[str]()

                def advance(batch: Counter[str]) -> None:
                    done.update(batch)
                    bar.update(task, description=work_done(done))

                result, _ = await drain(db, names, bank, limits, no_grace, advance)
            if bank is not None and not result.errors and not any(result.counters.values()):
                await _warn_of_unknown_bank(db, names, bank)
            totals = {"queues_drained": result.queues_drained, "seconds": result.seconds, "errors": result.errors}
            report: Report = {**result.counters, **totals}
            if not as_json and not result.errors:
                with suppress(Error, psycopg.Error):  # The run's own report matters more.
                    report["left"] = await db.rows(_LEFT, [names], timeout=5)
        return report

    execute_on_each(dsn, dsn_file, as_json, work, _show_run, limits.ceiling)


async def _warn_of_unknown_bank(db: Database, graphs: list[str], bank: str) -> None:
    with suppress(psycopg.OperationalError):  # A locked or slow table gives no answer, and so no warning.
        ask = "SELECT EXISTS (SELECT FROM unnest(%s::text[]) name WHERE graphprune._hook_has_bank(name, %s)) AS known"
        (answer,) = await db.call(ask, [graphs, bank])
        if not answer["known"]:
            log.warning("no such bank is known: %r; `graphprune audit` lists the banks", bank)


def _show_run(report: Report) -> None:
    examined = display.count(report["entities_examined"], "entity", "entities")
    say(f"Examined {examined}; {work_done(report)}; {report['seconds']:.2f} s.")
    say("Nothing more is due." if report["queues_drained"] else "Due work is left; see `graphprune status`.")
    for graph in report.get("left", ()):
        if graph["paused"]:
            say(f"{graph['graph']} is paused; `graphprune resume` ends that.")
        else:
            waiting = display.count(graph["waiting"], "candidate waits", "candidates wait")
            say(f"In {graph['graph']}, {waiting}, the first until {display.moment(graph['until'])}.")
