"""`rescan`: queue every row of a graph again."""

from graphprune.cli.options import All, Dsn, Graphs, Json
from graphprune.cli.session import call_for_each_graph


def rescan(dsn: Dsn = None, graphs: Graphs = None, every: All = False, as_json: Json = False) -> None:
    """Look at every row again, also those that were never used."""
    call_for_each_graph("rescan", "rescan scheduled; what it finds goes after the grace", dsn, graphs, as_json=as_json)
