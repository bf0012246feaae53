"""What all commands share: connecting, signals, output and exit status."""

import asyncio
import json
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import psycopg
import typer

from graphprune.cli import display
from graphprune.db.database import Database, name_of
from graphprune.db.dsn import cannot_connect, parameters
from graphprune.errors import Error, describe
from graphprune.results import Report

T = TypeVar("T")

FAILURES = (Error, psycopg.Error, UnicodeError)  # These are reported in one line. Any other exception is a bug.
INTERRUPTED = "interrupted; what was committed stays, and running again is safe"
MOST_THREADS = 1000  # A thread is started only when all the others are busy, so this many are hardly ever made.


def only_dsn(given: Sequence[str] | None) -> str:
    """The DSN of a command that works on one database. An empty one leaves everything to libpq's own variables."""
    if given and len(given) > 1:
        raise typer.BadParameter("give --dsn once; only worker, run, status and install take several databases")
    return given[0] if given else os.environ.get("DATABASE_URL", "")


class Session:
    """One command's dealings with one database."""

    def __init__(self, dsn: str, as_json: bool = False, in_fleet: bool = False) -> None:
        self.dsn, self.as_json, self.in_fleet = dsn, as_json, in_fleet
        self.db: Database | None = None
        self.reached = ""

    def database(self, **options: Any) -> Database:
        self.db = Database(self.dsn, **options)
        return self.db

    async def directly(self, work: Callable[[psycopg.Connection[Any]], Report]) -> Report:
        """Work on a plain connection, as the commands do that install graphprune or need no install.

        The work runs in a thread, so that this task stays free to cancel its statement when a signal comes.
        """
        try:
            conn = await asyncio.to_thread(psycopg.connect, **parameters(self.dsn))
        except psycopg.Error as error:
            raise cannot_connect(error) from error
        self.reached, conn.isolation_level = name_of(conn), psycopg.IsolationLevel.READ_COMMITTED
        try:
            return await asyncio.to_thread(work, conn)
        except asyncio.CancelledError:
            conn.cancel_safe(timeout=2)
            raise
        finally:
            conn.close()

    def execute(
        self, work: Callable[[], Awaitable[Report]], show: Callable[[Report], None], endless: bool = False
    ) -> Report:
        """Do the work and print its report. If it has errors, print a line for each and exit with 1.

        A signal is an error too, except for an `endless` command, which has no other way to end.
        """
        try:
            report = run_until_signal(work, stamped_logs=endless)
        except asyncio.CancelledError:
            if endless:
                raise typer.Exit from None
            report = {"errors": [INTERRUPTED]}
        except FAILURES as error:
            report = {"errors": [describe(error)]}
        self.conclude(report, show)
        return report

    def conclude(self, report: Report, show: Callable[[Report], None]) -> None:
        """Print the report and its errors, and exit with 1 if it has any."""
        reached = self.db.name if self.db else self.reached
        errors = report.get("errors")
        if reached and not errors:
            display.say(f"Reached {reached}.", display.err)
        if self.as_json:
            print(json.dumps(report))
        elif set(report) != {"errors"}:
            show(report)
        for line in errors or []:
            display.say(f"error: {line}" + (f" [{reached}]" if reached else ""), display.err)
        if errors:
            raise typer.Exit(1)


def run_until_signal(work: Callable[[], Awaitable[T]], stamped_logs: bool) -> T:
    """Run the work with logging turned on. SIGINT and SIGTERM cancel it, which raises asyncio.CancelledError."""
    stamp = "%(asctime)s %(levelname)s " if stamped_logs else ""
    logging.basicConfig(format=stamp + "%(message)s", level=logging.WARNING)
    logging.getLogger("graphprune").setLevel(logging.INFO)
    logging.getLogger("psycopg").setLevel(logging.CRITICAL)  # Its faults reach us as exceptions.

    async def main() -> T:
        loop = asyncio.get_running_loop()
        # Installs and look-ups of host names run in threads. With the default few, slow ones would hold up the rest.
        loop.set_default_executor(ThreadPoolExecutor(MOST_THREADS))
        task = asyncio.ensure_future(work())
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, task.cancel)
        return await task

    return asyncio.run(main())


async def chosen(db: Database, named: Sequence[str] | None, every: bool) -> list[str]:
    """The named graphs, or else all. A drastic command passes `every=False`, and is refused several unasked."""
    graphs = await db.graphs(named)
    if len(graphs) > 1 and not named and not every:
        raise typer.BadParameter(
            f"{len(graphs)} graphs are attached; say which with --graph or --schema, or give --all"
        )
    return graphs


async def only_graph(db: Database, named: Sequence[str] | None) -> str:
    """The graph of a command that takes keys, which mean something in only one."""
    graphs = await db.graphs(named)
    if not graphs:
        raise Error("no graph is attached; `graphprune attach TABLE` attaches one")
    if len(graphs) > 1:
        raise typer.BadParameter(f"there are {len(graphs)} graphs to choose from; name one with --graph")
    return graphs[0]


def call_for_each_graph(
    routine: str, outcome: str, dsn: Sequence[str] | None, named: Sequence[str] | None, *, as_json: bool
) -> None:
    """The whole of a command that only calls one public SQL routine with each graph's name."""
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            graphs = await db.graphs(named)
            for graph in graphs:
                await db.call(f"SELECT graphprune.{routine}(%s)", [graph], timeout=60)
        return {"graphs": graphs}

    session.execute(work, lambda report: display.say(f"{', '.join(report['graphs']) or 'No graph'}: {outcome}."))
