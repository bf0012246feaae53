"""`deleted`: list the saved entities."""

from graphprune.admin import undo
from graphprune.cli import display
from graphprune.cli.display import count, say
from graphprune.cli.options import All, Dsn, Graphs, Json, Limit
from graphprune.cli.session import Session, only_dsn
from graphprune.results import Report


def deleted(
    dsn: Dsn = None, graphs: Graphs = None, every: All = False, limit: Limit = 100, as_json: Json = False
) -> None:
    """List what was deleted and can be restored, newest first."""
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            return await undo.deleted(db, await db.graphs(graphs), limit)

    def show(report: Report) -> None:
        if not report["entities"]:
            say("Nothing is saved.")
            return
        display.table(
            ("graph", "key", "row", "reason", "deleted"),
            (
                [e["graph"], e["key"], display.row(e["row"], e["key"]), e["reason"], display.moment(e["deleted_at"])]
                for e in report["entities"]
            ),
        )
        if len(report["entities"]) == limit:
            say(f"The list ends after the newest {count(limit, 'row')}; raise --limit for any others.")

    session.execute(work, show)
