"""What a writer queues is in packs, which a batch screens before it deletes. Until then they count all the same."""

import pytest

from tests.graphs import graph_of

ROWS = "SELECT count(*) FROM graphprune._unused_entities"
IMPORT = "INSERT INTO tag (id, name) SELECT i, i FROM generate_series(1001, 4000) i"


def test_new_rows_that_will_not_be_collected_get_no_rows_in_the_queue(db):
    graph = graph_of(db, "immediate")
    graph.doom("A"), db(IMPORT)
    db(graph.batch)
    assert (graph.collect().split()[-1], graph.saved(), db(ROWS)) == ("4000", "A", 0)


def test_a_row_that_is_newer_than_a_rescan_is_not_taken_by_it_though_its_pack_is_screened_first(db):
    graph = graph_of(db, "immediate")
    db(IMPORT), graph.settle()
    graph("SELECT graphprune.rescan({graph})"), graph.wait()
    db("INSERT INTO tag (id, name) VALUES (9000, 'new')")
    db("SELECT t.collect(size => 50, graph => 'public.tag')")
    assert graph.entities() == "new"


@pytest.mark.parametrize("size", [1, 1000])
def test_a_loss_behind_a_long_line_of_packs_restarts_the_grace(db, size):
    graph = graph_of(db, "immediate")
    graph.doom("A B"), db(IMPORT)
    graph.use("A"), graph.release("A")
    db("SELECT t.collect(size => %s, graph => 'public.tag')", size)
    assert graph.saved() == "B"
    graph.collect("61 minutes")
    assert graph.saved() == "A B"
