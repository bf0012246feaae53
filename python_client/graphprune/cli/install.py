"""`install`: install or upgrade graphprune, and repair its graphs."""

from typing import Annotated, Any

import psycopg
import typer

from graphprune.admin import install as installing
from graphprune.cli import display
from graphprune.cli.display import duration, say
from graphprune.cli.fleet import execute_on_each
from graphprune.cli.options import AllowPublication, DsnFiles, Dsns, Graphs, Json
from graphprune.results import Report

Memory = Annotated[bool, typer.Option("--memory", help="Also install the part for agent memory.")]


def install(
    dsn: Dsns = None,
    dsn_file: DsnFiles = None,
    graphs: Graphs = None,
    allow_publication: AllowPublication = False,
    as_json: Json = False,
    memory: Memory = False,
    every: Annotated[bool, typer.Option("--all", hidden=True)] = False,
    create: Annotated[bool, typer.Option("--create", hidden=True)] = False,
    dimensions: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Install or upgrade graphprune, and repair its graphs. Deletes nothing."""
    if create and every:
        raise typer.BadParameter("--create needs to know where: give --schema instead of --all")
    if dimensions is not None and not create:
        raise typer.BadParameter("--dimensions is for the tables that --create makes")

    def work(conn: psycopg.Connection[Any]) -> Report:
        return installing.install(
            conn,
            graphs or (),
            memory=memory,
            every=every,
            create=create,
            dimensions=dimensions,
            allow_publication=allow_publication,
        )

    execute_on_each(dsn, dsn_file, as_json, lambda session: session.directly(work), _show_installed)


def _show_installed(report: Report) -> None:
    if report["upgraded"]:
        say("Upgraded graphprune. Restart its workers.")
    for graph in report["graphs"]:
        name = graph["graph"]
        if graph["created"]:
            say(f"{name}: created the built-in tables and attached them.")
        elif graph["attached"] and graph["rescanning"]:
            say(
                f"{name}: attached, and a rescan is scheduled. Runs will delete the garbage that it finds, "
                f"once the grace of {duration(graph['grace_seconds'])} has passed."
            )
        elif graph["attached"]:
            say(f"{name}: its triggers are up to date again.")
        else:
            say(f"{name}: already attached, and up to date.")
        if graph["took_over_hindsight"] and graph["new"]:
            say(
                f"{name}: graphprune took over Hindsight's graph maintenance, and its backlog, which is due at "
                "once. Hindsight's own passes now find nothing, so `graphprune worker` must run from now on."
            )
        display.problems(graph["problems"])
    if report["graphs"]:
        say("Nothing was deleted. `graphprune audit` shows the garbage.")
    elif report["first"] and not report["errors"]:
        say("Installed graphprune's routines, and found no graph. Name a table with `graphprune attach TABLE`.")
    elif not report["errors"]:
        how = " To repair a schema's graph, name it with --schema, or give --all."
        say("graphprune is up to date." + (how if report["has_schema_graphs"] else ""))
