"""`resume`: end a pause."""

from graphprune.cli.options import All, Dsn, Graphs, Json
from graphprune.cli.session import call_for_each_graph


def resume(dsn: Dsn = None, graphs: Graphs = None, every: All = False, as_json: Json = False) -> None:
    """Collect again after a pause."""
    call_for_each_graph("resume", "resumed", dsn, graphs, every=every, as_json=as_json)
