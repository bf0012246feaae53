"""No value, column name or order of statements makes a write fail that works without graphprune."""

import pytest

from tests.graphs import attach, graph_of

# The words that a trigger function has for itself, and the names in the generated ones.
RESERVED = "old new found tg_op tg_argv tg_relid e u v met value v_named v_keys v_lost v_found old_rows new_rows"


@pytest.mark.parametrize("kind", ["deferred", "declared", "array"])
def test_values_in_other_columns_are_never_read(db, kind):
    graph = graph_of(db, kind)
    for table in ("tag", "tagged"):
        db(rf"""
            ALTER TABLE {table} ADD half_a_pair json DEFAULT '"\ud83d"', ADD nul json DEFAULT '"\u0000"',
                ADD huge json DEFAULT '1e999999', ADD no_equality point DEFAULT '(1,2)'
        """)
    graph.add("A B"), graph.note("A", "changed")
    graph(f"UPDATE tagged SET item = 'other'; UPDATE tagged SET tag_id = {graph.value('A')}")
    graph("UPDATE tag SET id = {C} WHERE id = {B}; SELECT graphprune.rescan({graph})")
    assert graph.settle() == "A"


def test_columns_may_be_named_like_a_triggers_variables(db):
    names = RESERVED.split()
    for n, key in enumerate(names[:3] + names[-5:-3]):
        others = ", ".join(f'"{name}" boolean DEFAULT true' for name in names if name != key)
        db(f"""
            CREATE SCHEMA s{n};
            SET search_path = s{n};
            CREATE TABLE tag ("{key}" integer PRIMARY KEY, name text, {others});
            CREATE UNIQUE INDEX ON tag (name) WHERE "{"tg_op" if key == "found" else "found"}";
            CREATE TABLE tagged ("{key}" integer REFERENCES tag DEFERRABLE INITIALLY DEFERRED, {others});
            CREATE INDEX ON tagged ("{key}")
        """)
        graph = attach(db)
        db(f"""
            INSERT INTO tag VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO tagged VALUES (1), (2), (3);
            UPDATE tagged SET "{key}" = 1 WHERE "{key}" = 2; DELETE FROM tagged WHERE "{key}" = 3;
            SELECT t.pass('2 hours');
            INSERT INTO tag VALUES (4, 'c') ON CONFLICT DO NOTHING
        """)
        db("SELECT t.collect(graph => %s)", graph)
        assert db("SELECT string_agg(name, ' ' ORDER BY name) FROM tag") == "a c", key
        db("INSERT INTO tagged VALUES (2)")
    assert db.rows("SELECT problem FROM graphprune.problems WHERE problem !~ '^nobody'") == []


@pytest.mark.parametrize("kind", ["immediate", "deferred", "declared"])
def test_a_write_leaves_no_pending_trigger_event_that_would_fail_an_alter_table(db, kind):
    graph = graph_of(db, kind)
    graph.bury("S")
    check_now = "SET CONSTRAINTS tagged_tag_id_fkey IMMEDIATE;" if kind == "deferred" else ""
    db("BEGIN"), graph.add("A B"), graph.use("S"), graph.note("A", "")
    graph("UPDATE tagged SET tag_id = {A} WHERE tag_id = {B};" + check_now)
    db("""
        ALTER TABLE tagged ALTER tag_id SET NOT NULL, ADD added integer DEFAULT 1;
        ALTER TABLE tag ALTER name TYPE varchar(9), DROP note;
        CREATE INDEX ON tagged (item);
        COMMIT
    """)
    assert graph.used() == "A A S"
