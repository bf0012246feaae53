"""A graph deletes at most its daily_limit in any 24 hours, and loses track of nothing meanwhile."""

import re

import psycopg
import pytest

from harness.embedded import free_port
from tests.graphs import BOTH_KINDS, graph_of
from tests.support import scrape, until


def names(count):
    return " ".join(f"e{n}" for n in range(count))


def left(graph):
    return len(graph.entities().split())


def run(graph, *options):
    return graph.db.json("run", "--graph", graph.name, *options)


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_the_limit_holds_for_any_24_hours_and_the_rest_goes_later(db, kind):
    graph = graph_of(db, kind)
    graph.set(daily_limit=5)
    graph.add(names(12)), graph.release(names(3)), graph.wait()
    assert run(graph)["orphan_entities_pruned"] == 3

    graph.release(names(12)), graph.wait("12 hours")
    assert run(graph, "--batch-size=1")["queues_drained"] is False
    assert run(graph, "--no-grace")["orphan_entities_pruned"] == 0
    assert left(graph) == 7

    # Only the first three deletes are a day old by now.
    graph.wait("13 hours"), run(graph)
    assert left(graph) == 4
    graph.wait("25 hours")
    assert run(graph)["queues_drained"] is True
    assert (left(graph), graph.problems()) == (0, [])


def test_at_the_limit_there_is_one_problem_and_its_hint_lets_collection_go_on(db):
    graph = graph_of(db, "immediate")
    graph.set(daily_limit=2)
    graph.doom(names(5)), run(graph), graph.wait("1 hour")
    ((problem, hint),) = db.rows("SELECT problem, hint FROM graphprune.problems")
    assert "daily_limit of 2" in problem
    db(re.search(r"UPDATE [^;]*;", hint)[0])
    assert (graph.collect(), graph.problems()) == ("", [])


def test_rows_that_are_kept_use_up_none_of_the_limit(db):
    graph = graph_of(db, "immediate")
    graph.set(daily_limit=2, keep="name < 'e8'")
    graph.doom(names(10)), run(graph)
    assert graph.saved() == "e8 e9"


def test_a_second_collector_cannot_spend_what_an_open_batch_has_spent(db):
    graph = graph_of(db, "immediate")
    graph.set(daily_limit=3)
    graph.doom(names(10))
    first = db.session()
    first("BEGIN")
    assert first(graph.batch) == 3
    # These are queued after that batch began, so it has not claimed them.
    graph.create("X Y"), graph.enqueue("X Y")
    assert db(graph.batch) == 0
    first("COMMIT")
    assert (db(graph.batch), left(graph)) == (0, 9)


@pytest.mark.usefixtures("memory")
def test_several_workers_stop_at_the_limit_and_their_metric_says_so(db):
    graph = graph_of(db, "schema")
    graph.set(daily_limit=70)
    db("SELECT t.star('b' || n || '-', 20, bank => n::text) FROM generate_series(1, 8) n")
    port = free_port()
    db.worker("--batch-size=3", "--metrics-port", port), db.worker("--batch-size=7")

    assert 'graphprune_daily_limit_left{graph="public"} 70.0' in scrape(port)
    db("DELETE FROM memory_units")
    until(lambda: 'graphprune_daily_limit_left{graph="public"} 0.0' in scrape(port))
    until(lambda: not db("SELECT count(*) FROM graphprune.runs WHERE state = 'running'"))
    assert left(graph) == 90


def test_attach_sets_the_limit_and_a_repeat_keeps_it(db):
    graph_of(db, "immediate")
    assert "At most 40 rows are deleted in any 24 hours." in db.cli("attach", "tag", "--daily-limit", 40).stdout
    assert db.json("attach", "tag")["daily_limit"] == 40
    assert db.cli("attach", "tag", "--daily-limit", -1).returncode == 2
    with pytest.raises(psycopg.errors.CheckViolation, match="daily_limit must be 0 or more"):
        db("UPDATE graphprune.graphs SET daily_limit = -1")
