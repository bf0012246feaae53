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
    as_json: Json = False,
) -> None:
    """Put deleted entities back."""
    if (key is None) == (since is None):
        raise typer.BadParameter("give either --key or --since")
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            return await undo.restore(db, await only_graph(db, graphs), key, since)

    session.execute(
        work,
        lambda report: say(f"Restored {count(len(report['restored']), 'entity', 'entities')} to {report['graph']}."),
    )
