"""To the writer and to the host's own triggers, a rescued entity looks as if it had never gone."""

import psycopg
import pytest

from tests.graphs import attach, graph_of


def add_trigger(db, when, statement):
    db(f"""
        CREATE OR REPLACE FUNCTION host() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {statement}; RETURN NEW; END $$;
        CREATE OR REPLACE TRIGGER "A_host" {when} INSERT OR UPDATE ON tagged FOR EACH ROW EXECUTE FUNCTION host()
    """)


@pytest.mark.parametrize("kind", ["immediate", "deferred", "declared"])
def test_the_hosts_triggers_find_a_rescued_entity(db, kind):
    graph = graph_of(db, kind)
    db("ALTER TABLE tag ADD uses integer NOT NULL DEFAULT 0")
    graph.bury("A B C D")

    add_trigger(db, "AFTER", "UPDATE tag SET uses = uses + 1 WHERE id = NEW.tag_id")
    graph.use("A A"), graph("UPDATE tagged SET tag_id = {B}")
    assert db.rows("SELECT name, uses FROM tag ORDER BY name") == [("A", 2), ("B", 2)]

    add_trigger(db, "BEFORE", "NEW.item := (SELECT name FROM tag WHERE id = NEW.tag_id)")
    assert graph("INSERT INTO tagged VALUES ('', {C}) RETURNING item") == "C"
    with db.conn.cursor().copy("COPY tagged FROM STDIN") as copy:
        copy.write_row(("", graph.id("D")))
    assert graph("SELECT item FROM tagged WHERE tag_id = {D}") == "D"


@pytest.mark.parametrize("kind", ["immediate", "deferred", "declared"])
def test_the_entity_that_a_hosts_trigger_chooses_is_held_and_rescued(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.create("A"), graph.bury("B"), graph.doom("C D")
    add_trigger(db, "BEFORE", "NEW.tag_id := ascii(NEW.item)")
    graph("BEGIN; INSERT INTO tagged VALUES ('B', {A}), ('C', NULL)", writer)
    assert (db(graph.batch), graph.entities()) == (1, "A C")
    writer("COMMIT")
    assert graph.used() == "B C"


def test_a_trigger_that_only_changes_the_case_of_a_key_rescues_its_entity(db):
    db("""
        CREATE TABLE tag (name text PRIMARY KEY);
        CREATE TABLE tagged (tag text REFERENCES tag);
        CREATE INDEX ON tagged (tag);
        INSERT INTO tag VALUES ('a')
    """)
    db("SELECT graphprune.enqueue(%s, keys => '{a}'), t.collect(graph => 'public.tag')", attach(db))
    assert db("SELECT count(*) FROM tag") == 0
    add_trigger(db, "BEFORE", "NEW.tag := lower(NEW.tag)")
    db("INSERT INTO tagged VALUES ('A')")
    assert db("SELECT name FROM tag") == "a"


def test_under_a_deferred_key_the_entity_is_back_at_the_write(db):
    graph = graph_of(db, "deferred")
    graph.bury("E")
    db("BEGIN"), graph.use("E")
    assert graph.entities() == "E"
    with pytest.raises(psycopg.errors.UniqueViolation):
        graph.create("E")


def test_an_entity_that_a_write_rescues_without_using_it_goes_again(db):
    graph = graph_of(db, "deferred")
    db("CREATE TABLE alias (tag bigint PRIMARY KEY REFERENCES tag); CREATE UNIQUE INDEX ON tagged (item)")
    attach(db, owns=["alias.tag"])
    graph.add("A"), graph.bury("O"), graph.bury("S")
    graph("INSERT INTO alias VALUES ({O}); INSERT INTO tagged VALUES ('U', {S}) ON CONFLICT DO NOTHING")
    assert graph.collect("59 minutes") == "A O S"
    assert (graph.collect("2 minutes"), graph.saved(), db("SELECT count(*) FROM alias")) == ("A", "O S", 0)


def test_an_upsert_cannot_change_an_owned_row_that_it_brings_back_itself(db):
    graph = graph_of(db, "immediate")
    db("CREATE TABLE alias (tag bigint PRIMARY KEY REFERENCES tag, text text)")
    attach(db, owns=["alias.tag"])
    graph.doom("E"), graph("INSERT INTO alias VALUES ({E}, 'old')"), graph.collect()
    upsert = "INSERT INTO alias VALUES ({E}, 'new') ON CONFLICT (tag) DO UPDATE SET text = alias.text || ' and new'"
    with pytest.raises(psycopg.errors.CardinalityViolation):
        graph(upsert)
    graph.use("E")
    assert graph(upsert + " RETURNING text") == "old and new"


def test_a_policy_that_checks_the_entity_refuses_the_statement_that_would_rescue_it(cluster, db):
    graph = graph_of(db, "immediate")
    graph.create("A"), graph.bury("E")
    with cluster.stranger(db) as (role, dsn):
        db(f"""
            GRANT ALL ON tag, tagged TO {role};
            ALTER TABLE tagged ENABLE ROW LEVEL SECURITY;
            CREATE POLICY visible ON tagged USING (EXISTS (SELECT FROM tag WHERE id = tag_id))
        """)
        writer = db.session(dsn)
        graph.use("A", writer)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            graph.use("E", writer)
    assert graph.saved() == "E"
