"""The options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from graphprune.durations import to_seconds


def duration(help: str, least: float = 0, most: float = 1e10) -> Any:
    """An option that takes a duration such as 90s, 10m, 1h or 7d, and gives the command a number of seconds."""

    def parse(given: object) -> float:
        try:
            return to_seconds(given, least, most)
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(help=help, metavar="DURATION", parser=parse)


_DSN_HELP = "A URL or keywords. Default: DATABASE_URL, or else libpq's own variables."

# This is a list so that a second --dsn can be refused, where it would otherwise silently replace the first.
Dsn = Annotated[list[str] | None, typer.Option("--dsn", metavar="DSN", help=_DSN_HELP)]
Dsns = Annotated[list[str] | None, typer.Option("--dsn", metavar="DSN", help=f"{_DSN_HELP} May be repeated.")]
DsnFiles = Annotated[
    list[Path] | None,
    typer.Option("--dsn-file", metavar="FILE", readable=False, help="A file of databases, with one DSN on each line."),
]
Graphs = Annotated[
    list[str] | None,
    typer.Option("--graph", "--schema", metavar="NAME", help="A graph's name, or its table's. May be repeated."),
]
All = Annotated[bool, typer.Option("--all", help="Every graph.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="The most rows to list.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
BatchSize = Annotated[int, typer.Option(min=1, max=1_000_000, help="The most rows to judge in one batch.")]
BatchTimeout = Annotated[float, duration("Cancel a batch after this, and retry it smaller. 0: never.", most=86_400)]
WallTimeout = Annotated[float | None, duration("Cancel a run after this. Default: the budget plus 60s. 0: never.")]
AcquireTimeout = Annotated[float, duration("Longest wait for a pooled connection. 0: for ever.")]
AllowPublication = Annotated[
    bool, typer.Option("--allow-publication", help="Create tables even under a publication FOR ALL TABLES.")
]
Bank = Annotated[str | None, typer.Option(hidden=True)]  # Help shows nothing that is only for agent memory.
