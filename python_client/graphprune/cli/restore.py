"""`restore`: put saved entities back."""

from typing import Annotated

import typer

from graphprune.admin import undo
from graphprune.cli.display import count, say
from graphprune.cli.options import Dsn, Graphs, Json, duration
from graphprune.cli.session import Session, only_dsn, only_graph
from graphprune.results import Report


def restore(
    dsn: Dsn = None,
    graphs: Graphs = None,
    key: Annotated[list[str] | None, typer.Option(help="A deleted entity's key. May be repeated.")] = None,
    since: Annotated[float | None, duration("All that were deleted within this time, such as 2h.")] = None,
    wanted: Annotated[
        bool, typer.Option("--wanted", help="All that a use names or whose source exists, by default in every graph.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Put deleted entities back."""
    if [key is not None, since is not None, wanted].count(True) != 1:
        raise typer.BadParameter("give either --key, --since or --wanted")
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            if wanted:
                return await undo.restore_wanted(db, await db.graphs(graphs or None))
            return await undo.restore(db, await only_graph(db, graphs), key, since)

    session.execute(work, _show_wanted if wanted else _show_restored)


def _show_restored(report: Report) -> None:
    say(f"Restored {count(len(report['restored']), 'entity', 'entities')} to {report['graph']}.")


def _show_wanted(report: Report) -> None:
    for each in report["graphs"]:
        if each["restored"]:
            _show_restored(each)
    if not report["restored"] and not report["errors"]:
        say("No saved row is wanted.")
