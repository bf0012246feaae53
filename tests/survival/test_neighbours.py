"""One row, or one busy writer, holds up the collection of no other."""

import pytest

from tests.graphs import BOTH_KINDS, graph_of
from tests.support import until


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_a_keep_rule_that_raises_for_one_row_backs_off_only_that_row(db, kind):
    g = graph_of(db, kind)
    g.set(keep="1 / length(note) > 0")
    g.doom("A B E K Z"), g.note("E", ""), g.note("K", "k")
    assert g.collect() == "E K"
    ((problem, _),) = g.faults()
    assert problem.startswith("1 failing") and "division by zero" in problem
    g.note("E", None)
    assert (g.settle(), g.faults()) == ("K", [])


def test_an_orphan_goes_though_writers_lose_thousands_of_uses_during_every_scan(db, background):
    """The keep rule runs right after the scan, so a gate in it stands for a scan that takes long."""
    g = graph_of(db, "json")
    g("""
        INSERT INTO tag SELECT n, n FROM generate_series(1001, 4000) n;
        INSERT INTO tagged SELECT item, jsonb_build_object('tag', id) FROM tag, unnest('{{a, b, c}}'::text[]) item
    """)
    g.set(keep="t.gate()::text = 'never'"), g.doom("G")
    g("DELETE FROM tagged WHERE item = 'a'"), g(g.batch)  # this first batch only sorts the queue
    g("DELETE FROM tagged WHERE item = 'b'")
    open_gate = db.close_gate()
    batch = background(db.session(), g.batch)
    until(db.at_gate)
    g("DELETE FROM tagged WHERE item = 'c'"), open_gate()
    assert (batch.result(), g.saved()) == (1, "G")


@pytest.mark.parametrize("loss_comes", ["first", "last"])
def test_new_entities_cost_the_collector_no_look_at_their_table(db, loss_comes):
    g = graph_of(db, "immediate")
    g.add("G"), g.settle()
    steps = [g.dropping("G", item=None), "INSERT INTO tag SELECT n, n FROM generate_series(1001, 31000) n"]
    for step in steps if loss_comes == "first" else reversed(steps):
        db(step)
    g.wait()
    collector = db.session()
    collector("BEGIN"), g("SELECT t.collect(graph => {graph})", collector)
    pages = collector("""
        SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace
    """)
    collector("COMMIT")
    assert g.saved() == "G" and 0 < pages < 100
    assert db("SELECT count(*) FROM graphprune._queued") == 0
