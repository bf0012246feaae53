"""Empty graphs: `graph` is a schema graph and then a table graph, and `any_graph` is each kind in turn."""

import pytest

from tests.graphs import BOTH_KINDS, EVERY_KIND, graph_of


@pytest.fixture(params=BOTH_KINDS, ids=["schema", "table"])
def graph(db, request):
    return graph_of(db, request.param)


@pytest.fixture(params=EVERY_KIND)
def any_graph(db, request):
    return graph_of(db, request.param)


@pytest.fixture
def tags(db):
    return graph_of(db, "immediate")


@pytest.fixture
def schema(db):
    return graph_of(db, "schema")
