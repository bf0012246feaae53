"""Empty graphs: `graph` is a schema graph and then a table graph, and `any_graph` is each kind in turn."""

from contextlib import suppress

import psycopg
import pytest

from tests.graphs import BOTH_KINDS, EVERY_KIND, graph_of
from tests.undo.hosts import restore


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
def schema(db, memory):
    return graph_of(db, "schema")


@pytest.fixture(params=["restore", "rescue"])
def bring_back(request, db):
    """Asks for the tag with an id, as an operator and then as a writer. Returns whether it came."""

    def ask(id):
        if request.param == "restore":
            return restore(db, "tag", id) is None
        with suppress(psycopg.errors.ForeignKeyViolation):
            db("INSERT INTO tagged VALUES ('w', %s)", id)
            return True
        return False

    return ask
