"""An unused entity stays for as long as the graph's keep rule is true of it."""

import psycopg
import pytest


def test_a_kept_entity_is_looked_at_again_within_a_day(graph, db):
    graph.set(keep="note = 'mine'")
    graph.doom("A B C")
    graph.note("A", "mine"), graph.note("B", "other")
    assert (graph.collect(), graph.problems()) == ("A", [])
    assert graph.collect("1 day") == "A"
    graph.note("A", None)
    assert (graph.collect("1 day"), graph.saved()) == ("", "A B C")


def test_the_rule_holds_against_every_way_of_queueing(graph, db):
    graph.set(keep="true")
    db(graph.adding("A") + graph.adding("B") + graph.using("A") + graph.dropping("A"))
    graph.enqueue("B")
    db("SELECT graphprune.rescan(%s)", graph.name)
    db("CALL graphprune.drain(no_grace => true)")
    assert graph.collect("2 days") == "A B"


def test_a_kept_entity_loses_its_stale_pairs_and_is_forgotten_once_the_rule_lets_go(schema, db):
    schema.set(keep="canonical_name = 'K'")
    db("SELECT t.unit('a', 'A'), t.unit('u', 'A K'), t.drop('u'), t.collect()")
    assert db("SELECT t.graph()") == "A K |"
    schema.set(keep=None)
    assert (schema.collect(), schema.saved()) == ("A", "")


@pytest.mark.parametrize("cleared", [None, "", " \n"])
def test_a_new_rule_holds_at_once_for_what_waits_and_for_what_was_kept(graph, db, cleared):
    graph.doom("A B C", ago="1 minute")
    graph.set(keep=f"{graph.label} IN ('A', 'B')")
    assert graph.collect("1 hour") == "A B"
    graph.set(keep=f"{graph.label} = 'B'")
    assert graph.collect() == "B"
    graph.set(keep=cleared)
    assert graph.collect() == ""
    assert db("SELECT keep FROM graphprune.graphs WHERE name = %s", graph.name) is None


def test_a_rule_is_read_as_in_a_where_clause(graph, db):
    db("""CREATE TABLE wanted (word text); INSERT INTO wanted VALUES ('K');
        CREATE FUNCTION is_k(text) RETURNS boolean LANGUAGE sql AS 'SELECT $1 IN (TABLE wanted)'""")
    graph.doom("K")
    for rule in [
        "{label} LIKE 'K%' -- a comment",
        "false OR {table}.{label} = 'K'",
        "EXISTS (SELECT FROM wanted WHERE word = {table}.{label})",
        "is_k({label}) AND '%s %1$I $1' <> ''",
        "to_jsonb({table}) ->> '{label}' ~ '^\\w$' AND {label} = $$K$$",
    ]:
        graph.set(keep=rule.format(table=graph.table, label=graph.label))
        graph.doom("D")
        assert db.rows("SELECT orphan_entities, kept_entities FROM graphprune.audit(%s)", graph.name) == [(1, 1)], rule
        assert (graph.collect(), graph.problems()) == ("K", []), rule


def test_a_rule_that_cannot_be_run_is_refused_and_the_old_one_stays(graph, db):
    graph.doom("A")
    graph.set(keep="true")
    for rule in [
        "colour = 'red'",
        "note",
        "note =",
        "WHERE true",
        "false) OR (true",
        "true ORDER BY 1",
        "true; SELECT 1",
        "true /* open",
        "count(*) > 0",
        "$1 IS NULL",
        f"{graph.label}::integer > 0",
    ]:
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=r"keep rule of .* cannot be run"):
            graph.set(keep=rule)
    assert graph.collect() == "A"


def test_while_the_rule_is_broken_nothing_is_deleted_and_problems_says_why(graph, db):
    graph.set(keep="note = 'mine'")
    graph.doom("A K")
    graph.note("K", "mine")
    db(f"ALTER TABLE {graph.table} RENAME note TO remark")
    for call in ("prune_batch", "audit"):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match='"note" does not exist'):
            db(f"SELECT graphprune.{call}(%s)", graph.name)
    (problem,) = [problem for problem in graph.problems() if "draining" not in problem]
    assert "keep rule" in problem and '"note" does not exist' in problem
    assert graph.entities() == "A K"

    graph.set(grace="1 minute")
    graph.set(keep="remark = 'mine'")
    assert (graph.collect(), graph.problems()) == ("K", [])


def test_a_rule_that_fails_on_one_row_keeps_that_row_and_problems_says_why(graph, db):
    graph.set(keep="note::integer > 0")
    graph.doom("A B K")
    graph.note("A", "0"), graph.note("B", "many"), graph.note("K", "1")
    assert {"B", "K"} <= set(graph.collect().split())
    (problem,) = graph.problems()
    assert "the keep rule failed" in problem
    graph.set(keep="note = '1'")
    assert (graph.collect(), graph.problems()) == ("K", [])


def test_a_policy_that_hides_rows_from_the_rule_stops_deletes(graph, db):
    db("CREATE TABLE wanted (word text); INSERT INTO wanted VALUES ('K')")
    graph.set(keep=f"{graph.label} IN (TABLE wanted)")
    graph.doom("K")
    db("ALTER TABLE wanted ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="row-level security"):
        graph.collect()
    assert any("row-level security" in problem for problem in graph.problems())


def test_a_rule_that_the_collector_could_never_run_is_refused(graph, db):
    db("CREATE TABLE wanted (word text); ALTER TABLE wanted ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="row-level security"):
        graph.set(keep=f"{graph.label} IN (TABLE wanted)")


def test_a_temporary_table_cannot_take_the_place_of_the_rules(graph, db):
    db("CREATE TABLE wanted (word text); INSERT INTO wanted VALUES ('K')")
    graph.set(keep=f"{graph.label} IN (TABLE wanted)")
    graph.doom("K")
    db("CREATE TEMPORARY TABLE wanted (word text)")
    assert graph.collect() == "K"
