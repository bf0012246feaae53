"""`uninstall`: detach graphs, or remove all of graphprune."""

from graphprune.admin import uninstall as uninstalling
from graphprune.cli.display import count, say
from graphprune.cli.options import All, Dsn, Graphs, Json
from graphprune.cli.session import Session, chosen, only_dsn
from graphprune.results import Report


def uninstall(dsn: Dsn = None, graphs: Graphs = None, every: All = False, as_json: Json = False) -> None:
    """Detach graphs, or remove all of graphprune. Your rows stay; saved rows are erased."""
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        await session.directly(uninstalling.take_over_copy)
        async with session.database() as db:
            return await uninstalling.uninstall(db, await chosen(db, graphs, every), everything=not graphs)

    session.execute(work, _show_uninstalled)


def _show_uninstalled(report: Report) -> None:
    for graph in report["graphs"]:
        handed_back = ", and Hindsight has its backlog and its maintenance back" if graph["hindsight"] else ""
        erased = count(graph["erased"], "saved entity", "saved entities")
        say(f"{graph['graph']}: detached{handed_back}. Erased {erased}.")
        if graph["hindsight"] and (left := _not_handed_back(graph)):
            say(f"{graph['graph']}: could not hand back to Hindsight, which will not collect them: {'; '.join(left)}.")
    say("Removed graphprune's schemas. All host data stays." if report["removed"] else "All host data stays.")


def _not_handed_back(graph: Report) -> list[str]:
    left = []
    if graph["rescan"]:
        left.append("an unfinished rescan")
    if graph["kept"]:
        left.append(f"{count(graph['kept'], 'kept entity', 'kept entities')} that its pass would wrongly delete")
    if graph["queued"]:
        left.append(f"{count(graph['queued'], 'candidate')} whose tables could not be read")
    return left
