"""`pause`: stop collecting."""

from graphprune.cli.options import All, Dsn, Graphs, Json
from graphprune.cli.session import call_for_each_graph


def pause(dsn: Dsn = None, graphs: Graphs = None, every: All = False, as_json: Json = False) -> None:
    """Stop collecting. Losses of uses are still noted."""
    call_for_each_graph("pause", "paused; capture goes on", dsn, graphs, as_json=as_json)
