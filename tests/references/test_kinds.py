"""An entity's whole life, under each form of reference."""

import pytest

from tests.graphs import JOINS, UNRESCUED, graph_of


@pytest.mark.parametrize("kind", [*JOINS, *UNRESCUED])
def test_an_entity_goes_after_its_grace_and_comes_back_as_it_was(db, kind):
    graph = graph_of(db, kind)
    graph.add("A")
    graph.doom("B C", ago="50 minutes")
    graph.note("B", "made by hand")
    assert graph.collect() == "A B C"
    assert (graph.collect("20 minutes"), graph.saved()) == ("A", "B C")
    assert graph.restore("B") == []
    db(graph.using("C") if graph.use_kind.rescues else graph.reusing("C"))
    assert db.rows("SELECT name, note FROM tag ORDER BY 1") == [("A", None), ("B", "made by hand"), ("C", None)]
    assert (graph.used(), graph.faults()) == ("A C", [])
