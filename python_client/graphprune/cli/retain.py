"""`retain`: load a file of documents into an agent-memory graph."""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from graphprune.cli import display
from graphprune.cli.options import AcquireTimeout, Dsn, Graphs, Json, duration
from graphprune.cli.session import Session, only_dsn
from graphprune.db.database import ACQUIRE_TIMEOUT
from graphprune.errors import RunFailed, printable
from graphprune.results import Report
from graphprune.runs.supervisor import supervise


def retain(
    file: Annotated[str, typer.Argument(help="JSON or JSON Lines, gzipped if named .gz. - is standard input.")],
    bank: Annotated[str, typer.Option(help="The bank to write to.")],
    dsn: Dsn = None,
    graphs: Graphs = None,
    wall_timeout: Annotated[float, duration("Cancel the load after this. 0: never.")] = 0,
    acquire_timeout: AcquireTimeout = ACQUIRE_TIMEOUT,
    as_json: Json = False,
) -> None:
    """Agent memory: write documents into the built-in tables."""
    # Every command imports this file, and only this one should load the readers and their libraries.
    from graphprune.memory.file_load import FileLoad
    from graphprune.memory.pipeline import POOL_SIZE
    from graphprune.memory.reader import Reader

    graph, *others = graphs or ["public"]
    if others:
        raise typer.BadParameter("retain writes to one --schema")
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        reader = Reader(file)
        async with session.database(size=POOL_SIZE, acquire_timeout=acquire_timeout, ceiling=wall_timeout) as db:
            load = FileLoad(db, graph, bank, reader)
            with display.progress_bar() as bar:
                task = bar.add_task(printable(db.name), total=reader.size or None)
                load.on_progress = lambda written: bar.update(
                    task, completed=reader.bytes_read, description=f"{written:,} documents"
                )
                with suppress(RunFailed):
                    await supervise(load, load.load_file(), wall_timeout)
        errors = [load.explain(load.failure)] if load.failure else []
        return asdict(load.result) | {"unread_fields": list(reader.records.unread), "errors": errors}

    session.execute(work, _show)


def _show(report: Report) -> None:
    documents, units = (
        display.count(report["documents_written"], "document"),
        display.count(report["units_written"], "new unit"),
    )
    display.say(
        f"Wrote {documents}: {units}, {report['chunks_kept']:,} unchanged, {report['chunks_removed']:,} removed."
    )
    if report["documents_replaced"]:
        ids = ", ".join(map(repr, report["replaced_ids"]))
        display.say(f"Replaced {report['documents_replaced']:,} of them by a later one with the same id: {ids}.")
    if report["unread_fields"]:
        display.say(f"Did not read these fields: {', '.join(map(repr, report['unread_fields']))}.")
