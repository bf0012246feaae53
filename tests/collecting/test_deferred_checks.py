"""A batch runs the host's deferred checks early, so that a row which fails one can be singled out."""

import pytest

from tests.graphs import graph_of

DRAIN = "CALL graphprune.drain(no_grace => true)"


@pytest.fixture
def graph(db):
    """A, B and C are garbage. A deferred trigger counts its calls, logs each tag, and refuses those with a note."""
    graph = graph_of(db, "deferred")
    graph.add("A B C"), graph.release("A B C")
    graph("""
        CREATE SEQUENCE calls;
        CREATE TABLE log (name text);
        CREATE FUNCTION checked() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM nextval('calls');
            INSERT INTO log VALUES (OLD.name);
            IF OLD.note IS NOT NULL THEN RAISE 'still needed'; END IF;
            RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER checked AFTER DELETE ON {entities} INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION checked();
        UPDATE graphprune.graphs SET grace = '0'
    """)
    return graph


def logged(db):
    return db("SELECT string_agg(name, ' ' ORDER BY name) FROM log")


def test_a_run_fires_a_deferred_trigger_once_for_each_row_and_lets_it_find_its_tables(db, graph):
    db(DRAIN)
    assert logged(db) == "A B C"
    assert db("SELECT last_value FROM calls") == 3


def test_a_row_that_fails_a_deferred_check_stays_and_the_others_go(db, graph):
    graph("UPDATE {entities} SET note = 'keep' WHERE name = 'B'")
    assert "still needed" in db.cli("run", "--graph", graph.name).stderr
    assert logged(db) == "A C"
    assert graph("SELECT string_agg(name, ' ') FROM {entities}") == "B"


def test_a_batch_in_a_hosts_transaction_leaves_its_checks_deferred_also_after_a_run(db, graph):
    db("CALL graphprune.drain(budget => '0')")
    db("BEGIN")
    assert db(graph.batch) == 3
    assert logged(db) is None
    db("COMMIT")
    assert logged(db) == "A B C"
