"""A setting holds at once for all that is queued or saved."""

import psycopg
import pytest

from tests.graphs import USES, graph_of

SETTINGS = "SELECT collect_never_used, undo_window::text, keep FROM graphprune.graphs WHERE name = %s"


def worker_turn(db):
    """Unlike `run`, a worker looks at candidates during their grace."""
    db("SELECT graphprune._run_batch(id, 'prune', NULL, 1000, p_turn => true) FROM graphprune._attached")


def test_the_defaults_follow_the_kind_and_can_be_set_again(graph, db):
    defaults = [(graph.kind == "schema", "7 days", None)]
    assert db.rows(SETTINGS, graph.name) == defaults
    graph.set(collect_never_used=graph.kind != "schema", undo_window="1 day", keep="true")
    assert db.rows(SETTINGS, graph.name) == [(graph.kind != "schema", "1 day", "true")]
    db("UPDATE graphprune.graphs SET collect_never_used = DEFAULT, undo_window = DEFAULT, keep = DEFAULT")
    assert db.rows(SETTINGS, graph.name) == defaults


def test_a_window_that_is_negative_or_missing_is_refused(tags):
    for window in ("-1 second", None, "1000 years"):
        with pytest.raises(psycopg.IntegrityError):
            tags.set(undo_window=window)


@pytest.mark.parametrize("state", ["unseen", "seen by a worker", "found busy"])
def test_a_longer_grace_holds_for_what_is_queued(graph, db, state):
    graph.doom("A B", ago="2 hours" if state == "found busy" else "1 minute")
    if state == "seen by a worker":
        worker_turn(db)
        assert "entity grace" in db("SELECT t.queue()")
    elif state == "found busy":
        with db.session().conn as holder:
            holder.execute(f"BEGIN; SELECT FROM {graph.table} FOR KEY SHARE")
            assert graph.collect() == "A B"
    graph.set(grace="7 days")
    assert graph.collect("6 days") == "A B"
    assert graph.collect("1 day") == ""


@pytest.mark.parametrize("seen", [False, True])
def test_a_shorter_grace_holds_for_what_is_queued(graph, db, seen):
    graph.doom("A B", ago="10 minutes")
    if seen:
        worker_turn(db)
    assert graph.collect() == "A B"
    graph.set(grace="5 minutes")
    assert graph.collect() == ""


def test_a_changed_grace_holds_for_a_pair_that_a_worker_has_seen(schema, db):
    db("SELECT t.unit('a', 'A'), t.unit('b', 'B'), t.pair('A', 'B')")
    worker_turn(db)
    schema.set(grace="7 days")
    schema.collect("6 days")
    assert db("SELECT t.graph()") == "A B | A-B"
    schema.set(grace="5 days")
    schema.collect()
    assert db("SELECT t.graph()") == "A B |"


@pytest.mark.parametrize("kind", USES)
@pytest.mark.parametrize("seen", [False, True])
def test_the_grace_is_counted_from_the_latest_loss(db, kind, seen):
    graph = graph_of(db, kind)
    graph.doom("A", ago="50 minutes")
    if seen:
        worker_turn(db)
    db(graph.using("A")), db(graph.dropping("A"))
    assert graph.collect("59 minutes") == "A"
    assert graph.collect("2 minutes") == ""


def test_rescans_do_not_put_the_end_of_a_grace_off(graph, db):
    graph.doom("A", ago="50 minutes")
    db("SELECT graphprune.rescan(%s)", graph.name)
    worker_turn(db)
    assert graph.collect("11 minutes") == ""


@pytest.mark.parametrize("seen", [False, True])
def test_never_used_rows_stay_from_the_moment_that_they_are_not_to_be_collected(graph, db, seen):
    graph.set(collect_never_used=True)
    db(graph.adding("A") + graph.adding("B") + graph.using("B") + graph.dropping("B"))
    if seen:
        worker_turn(db)
    graph.set(collect_never_used=False)
    assert graph.collect("2 hours") == "A"
    assert db("SELECT t.queue()") == ""


def test_never_used_rows_go_a_grace_after_they_are_to_be_collected(graph, db):
    graph.set(collect_never_used=False)
    db(graph.adding("A"))
    assert graph.collect("2 hours") == "A"
    graph.set(collect_never_used=True)
    assert graph.collect("59 minutes") == "A"
    assert (graph.collect("2 minutes"), graph.saved()) == ("", "A")


def test_an_operator_can_have_never_used_rows_collected(graph, db):
    graph.set(collect_never_used=False)
    db(graph.adding("A") + graph.adding("B"))
    graph.enqueue("A")
    assert graph.collect() == "B"
    db("SELECT graphprune.rescan(%s)", graph.name)
    db(graph.adding("C"))
    assert graph.collect("59 minutes") == "B C"
    assert (graph.collect("2 minutes"), graph.saved()) == ("C", "A B")


@pytest.mark.parametrize("collect_never_used", [True, False])
def test_a_truncate_brings_a_rescan_or_else_a_problem_until_the_next(graph, db, collect_never_used):
    graph.set(collect_never_used=collect_never_used)
    db(graph.adding("A") + graph.using("A"))
    graph.collect("2 hours")
    db(f"TRUNCATE {graph.uses}")
    assert graph.collect() == "A"
    if not collect_never_used:
        assert graph.collect("2 hours") == "A"
        assert [problem.endswith("was truncated") for problem in graph.problems()] == [True]
        db("SELECT graphprune.rescan(%s)", graph.name)
    assert graph.problems() == []
    assert (graph.collect("2 hours"), graph.saved()) == ("", "A")
    assert db("SELECT reason FROM graphprune.deleted") == ("recheck" if collect_never_used else "rescan")


def test_a_window_holds_for_what_is_saved(graph):
    graph.bury("A")
    graph.set(undo_window="30 days")
    graph.collect("20 days")
    graph.bury("B")
    assert graph.saved() == "A B"
    graph.set(undo_window="10 days"), graph.collect()
    assert graph.saved() == "B"
    assert graph.restore("A") == ["nothing is saved under this key"]


def test_a_longer_window_holds_for_a_row_that_was_not_erased_yet(graph):
    graph.bury("A"), graph.wait("8 days")
    graph.set(undo_window="30 days"), graph.collect()
    assert graph.saved() == "A"


def test_a_setting_is_one_graphs_alone(tags, schema):
    tags.set(grace="7 days", undo_window="0", keep="true")
    schema.bury("A")
    assert schema.collect("1 day") == "" and schema.saved() == "A"
