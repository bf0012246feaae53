"""`why`: say why one row is still there, or what became of it."""

from typing import Annotated

import typer

from graphprune.cli.display import say
from graphprune.cli.options import Dsn, Graphs, Json
from graphprune.cli.session import Session, only_dsn, only_graph
from graphprune.results import Report


def why(
    key: Annotated[str, typer.Argument(help="The row's key, such as 42, or (7,42) for a key of several columns.")],
    dsn: Dsn = None,
    graphs: Graphs = None,
    as_json: Json = False,
) -> None:
    """Say why a row is still there, or what became of it."""
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            graph = await only_graph(db, graphs)
            (answer,) = await db.rows("SELECT * FROM graphprune.why(%s, %s)", [graph, key])
            return {"graph": graph, "key": key} | answer

    session.execute(work, lambda answer: say(f"{answer['state']}: {answer['detail']}"))
