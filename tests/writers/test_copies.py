"""A copy of a graph's tables carries its triggers, and writing to the copy does nothing to the graph."""

import pytest

from tests.graphs import attach, graph_of

OUR_ROWS = """
    SELECT ARRAY(
        SELECT q::text FROM graphprune._queued q
        UNION ALL SELECT s::text FROM graphprune_private._saved_rows s
        UNION ALL SELECT o::text FROM graphprune_private._outbox o
        ORDER BY 1)
"""


def copy_schema(db, schema):
    """Makes the schema `copy`, with the same tables and triggers as a dump would give it, and works in it."""
    db(f"CREATE SCHEMA copy; SET search_path = {schema}")
    tables = db.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s", schema)
    triggers = db.rows(
        """SELECT pg_get_triggerdef(t.oid) FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid
        WHERE NOT tgisinternal AND relnamespace = %s::regnamespace""",
        schema,
    )
    db("SET search_path = copy")
    for (table,) in tables:
        db(f"CREATE TABLE {table} (LIKE {schema}.{table} INCLUDING ALL)")
    for (trigger,) in triggers:
        db(trigger.replace(f" ON {schema}.", " ON copy."))
    assert len(triggers) > 5


def write_everything(copy):
    """Fires every trigger, under the keys and names that are queued (Q) and saved (S) in the original."""
    copy.use("S Q"), copy.release("S Q")
    copy.create("Q"), copy.create("S T"), copy.use("Q")
    copy.db(copy.adding("Q").replace(";", " ON CONFLICT DO NOTHING"))
    copy("UPDATE {entities} SET {id} = {N}, {label} = 'N' WHERE {id} = {T}")
    copy(f"UPDATE {{uses}} SET {{column}} = {copy.value('S')}")


@pytest.mark.parametrize("kind", ["deferred", "array", "named", "source"])
def test_no_trigger_of_a_table_graph_acts_for_a_copy(db, kind):
    graph = graph_of(db, kind, schema="app")
    db("CREATE TABLE app.alias (tag bigint PRIMARY KEY); CREATE INDEX ON app.tag (note)")
    attach(db, "app.tag", owns=["alias.tag"], outbox="note")
    graph.bury("S"), graph.doom("Q")
    copy_schema(db, "app")
    before = db(OUR_ROWS)

    copy = graph.changed(schema="copy")
    copy("INSERT INTO alias VALUES ({S})"), write_everything(copy)
    db("ALTER TABLE tagged RENAME tag_id TO renamed; DELETE FROM tagged")
    db("ALTER TABLE tag RENAME id TO renamed; INSERT INTO tag VALUES (1, 'Q2'); UPDATE tag SET renamed = -renamed")
    db("TRUNCATE tag, tagged, alias")
    assert db(OUR_ROWS) == before
    assert (graph.collect(), graph.saved()) == ("", "Q S")


@pytest.mark.usefixtures("memory")
def test_no_trigger_of_a_schema_graph_acts_for_a_copy(db):
    graph = graph_of(db, "schema", schema="app")
    graph("""
        CREATE TABLE app.entity_maintenance_queue (bank_id text, entity_id uuid);
        CREATE TABLE app.graph_maintenance_queue (bank_id text, unit_id uuid);
        SELECT graphprune.attach('app')
    """)
    graph.bury("S"), graph.doom("Q")
    copy_schema(db, "app")
    before = db(OUR_ROWS)

    copy = graph.changed(schema="copy")
    copy("INSERT INTO entity_cooccurrences VALUES ({Q}, {S}); UPDATE entity_cooccurrences SET entity_id_2 = {T}")
    write_everything(copy)
    copy("""
        INSERT INTO memory_links VALUES ({U}, {V}, 'temporal', 1, 'b'); DELETE FROM memory_links;
        INSERT INTO entity_maintenance_queue VALUES ('b', {Q}); INSERT INTO graph_maintenance_queue VALUES ('b', {U})
    """)
    assert db("SELECT count(*) FROM entity_maintenance_queue, graph_maintenance_queue") == 1
    db("INSERT INTO memory_links VALUES (t.id('U'), t.id('V'), 'temporal', 1, 'b')")
    db("ALTER TABLE memory_links RENAME link_type TO renamed; DELETE FROM memory_links")
    db("TRUNCATE entities, unit_entities, memory_links, entity_cooccurrences")
    assert db(OUR_ROWS) == before
    assert (graph.collect(), graph.saved()) == ("", "Q S")
