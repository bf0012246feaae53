"""`resume`: end a pause."""

from graphprune.cli.display import say
from graphprune.cli.options import All, Dsn, Graphs, Json
from graphprune.cli.session import Session, chosen, only_dsn
from graphprune.results import Report

_STATES = "SELECT DISTINCT graph, state FROM graphprune.status WHERE graph = ANY (%s) ORDER BY graph"
_OUTCOMES = {
    "on": "resumed",
    "paused": "paused again",
    "limited": "not paused, but it has reached its daily limit; `graphprune status` says how to go on",
    "held": "not paused, but a table was reloaded, so nothing is deleted for one grace",
    "stopped": "not paused, but stopped; `graphprune status` says why",
}


def resume(dsn: Dsn = None, graphs: Graphs = None, every: All = False, as_json: Json = False) -> None:
    """Collect again after a pause."""
    session = Session(only_dsn(dsn), as_json)

    async def work() -> Report:
        async with session.database() as db:
            names = await chosen(db, graphs, every)
            for name in names:
                await db.call("SELECT graphprune.resume(%s)", [name], timeout=60)
            return {"graphs": names, "states": {row["graph"]: row["state"] for row in await db.rows(_STATES, [names])}}

    session.execute(work, _show_states)


def _show_states(report: Report) -> None:
    for graph, state in report["states"].items():
        say(f"{graph}: {_OUTCOMES[state]}.")
    if not report["states"]:
        say("No graph is attached.")
