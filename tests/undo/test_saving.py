"""What is saved, how it is shown, and how it goes for good."""

import psycopg
import pytest

from tests.graphs import graph_of
from tests.support import until

STORED = "SELECT count(*) FROM graphprune_private._saved_rows"
REASONS = "SELECT row ->> %s, reason FROM graphprune.deleted ORDER BY 1"


def test_each_way_of_being_collected_is_saved_with_its_reason_except_forgetting(graph, db):
    graph.set(collect_never_used=False)
    db("".join(map(graph.adding, "ELR")) + graph.using("L") + graph.dropping("L"))
    graph.enqueue("E")
    graph.collect("2 hours")
    db("SELECT graphprune.rescan(%s)", graph.name)
    graph.collect("2 hours")
    graph.set(collect_never_used=True)
    graph.collect("2 hours")
    db(graph.adding("N"))
    assert graph.collect("2 hours") == ""
    lost = [] if graph.kind == "schema" else [("L", "lost_use")]
    assert db.rows(REASONS, graph.label) == [("E", "enqueue"), *lost, ("N", "never_used"), ("R", "rescan")]


@pytest.mark.parametrize(
    "forget",
    [
        "DELETE FROM documents",
        "DELETE FROM unit_entities",
        "SELECT graphprune.delete_document('public', 'b', 'u')",
        "UPDATE unit_entities SET entity_id = t.id('other')",
        "DELETE FROM documents; SELECT graphprune.enqueue('public', ARRAY[t.id('secret')])",
        "SELECT graphprune.enqueue('public', ARRAY[t.id('secret')]); DELETE FROM documents",
    ],
)
def test_what_a_delete_leaves_unused_in_a_schema_graph_is_never_saved(schema, db, forget):
    db("SELECT t.unit('u', 'secret'), t.entity('other'), t.pass('2 hours')")
    db(forget)
    db("SELECT t.collect(size => 1)")
    assert "secret" not in schema.entities() + schema.saved()


def test_an_entity_that_outlived_a_delete_through_another_key_is_not_saved_when_that_goes(schema, db):
    db("CREATE TABLE pin (entity uuid PRIMARY KEY REFERENCES entities); SELECT graphprune.attach('public')")
    db("SELECT t.unit('u', 'A'); INSERT INTO pin VALUES (t.id('A')); SELECT t.drop('u')")
    assert schema.collect() == "A"
    db("DELETE FROM pin")
    assert (schema.collect(), db(STORED)) == ("", 0)


@pytest.mark.parametrize("forgotten", [True, False])
def test_a_parent_in_a_schema_graph_is_saved_only_if_its_last_child_was(schema, db, forgotten):
    db("ALTER TABLE entities ADD parent uuid REFERENCES entities; CREATE INDEX ON entities (parent)")
    db("SELECT graphprune.attach('public'), t.entity('P'), t.entity('C')")
    db("UPDATE entities SET parent = t.id('P') WHERE id = t.id('C')")
    if forgotten:
        db(schema.using("C") + schema.dropping("C"))
    assert (schema.collect("2 hours"), schema.saved()) == ("", "" if forgotten else "C P")


def test_a_row_is_saved_in_the_transaction_that_deletes_it(graph, db):
    graph.doom("A")
    db("BEGIN;" + graph.batch)
    assert (graph.entities(), graph.saved()) == ("", "A")
    db("ROLLBACK")
    assert (graph.entities(), graph.saved()) == ("A", "")


@pytest.mark.parametrize("answer", ["RAISE 'no'", "RETURN NULL"])
def test_a_row_whose_delete_the_host_refuses_is_not_saved(graph, db, answer):
    db(f"""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {answer}; END $$;
        CREATE TRIGGER refuse BEFORE DELETE ON {graph.table} FOR EACH ROW WHEN (OLD.{graph.label} = 'B')
        EXECUTE FUNCTION refuse()""")
    graph.doom("A B C")
    assert (graph.collect(), graph.saved()) == ("B", "A C")


def test_a_window_of_zero_saves_nothing(graph, db):
    graph.set(undo_window="0")
    graph.doom("A")
    assert (graph.collect(), db(STORED)) == ("", 0)


def test_deleted_lists_the_newest_first_across_graphs(tags, schema, db):
    assert db.cli("deleted").stdout == "Nothing is saved.\n"
    tags.bury("A"), schema.bury("B"), tags.bury("C")
    listed = db.json("deleted", "--limit", 2)["entities"]
    assert [(e["graph"], e["key"], e["reason"]) for e in listed] == [
        (tags.name, tags.key("C"), "lost_use"),
        (schema.name, schema.key("B"), "never_used"),
    ]
    assert listed[0]["row"] == {"id": "67", "name": "C", "note": None}
    assert listed[0]["deleted_at"] > listed[1]["deleted_at"]
    assert [e["row"]["name"] for e in db.json("deleted", "--graph", tags.name)["entities"]] == ["C", "A"]


def test_a_row_is_shown_restored_and_rescued_for_as_long_as_it_is_saved(graph, db):
    graph.bury("A B C")
    graph.collect("6 days 23 hours"), graph.wait("1 hour")
    assert (graph.saved(), db("SELECT sum(saved) FROM graphprune.status")) == ("A B C", 3)
    assert graph.restore("A") == []
    graph.use("B")
    assert (graph.collect(), db(STORED), graph.restore("C")) == ("A B", 0, ["nothing is saved under this key"])


@pytest.mark.parametrize("collector", ["run", "drain", "worker"])
@pytest.mark.usefixtures("memory")
def test_every_collector_erases_what_has_expired_except_in_graphs_that_are_paused_or_broken(db, collector):
    tags, schema = graph_of(db, "immediate"), graph_of(db, "schema")
    for table in ("paused", "dropped", "sound"):
        db(f"""CREATE SCHEMA {table}; CREATE TABLE {table}.word (id integer PRIMARY KEY);
            CREATE TABLE {table}.said (word integer PRIMARY KEY REFERENCES {table}.word);
            INSERT INTO {table}.word VALUES (1); SELECT graphprune.attach_table('{table}.word');
            SELECT graphprune.enqueue('{table}.word', keys => '{{1}}'); SELECT t.collect(graph => '{table}.word')""")
    tags.bury("A"), schema.bury("A")
    db("SELECT t.pass('6 days')")
    tags.bury("B"), schema.bury("B")
    tags.doom("C", ago="1 day"), schema.doom("C")
    db("""UPDATE graphprune.graphs SET paused = true WHERE name IN ('paused.word', 'public');
        DROP SCHEMA dropped CASCADE; ALTER TABLE tagged DROP CONSTRAINT tagged_tag_id_fkey""")
    assert db(STORED) == 7

    if collector == "run":
        assert db.cli("run").returncode == 1
    elif collector == "drain":
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
            db("CALL graphprune.drain()")
    else:
        db.worker()
        until(lambda: db(STORED) == 6)
    assert (db(STORED), tags.saved(), schema.saved()) == (6, "A B", "A B")
    assert (tags.entities(), schema.entities()) == ("C", "C")


def test_deleting_from_the_view_erases_for_good(graph, db):
    graph.bury("A B C")
    db("DELETE FROM graphprune.deleted WHERE graph = %s AND key = %s", graph.name, graph.key("A"))
    db("DELETE FROM graphprune.deleted WHERE row ->> %s = 'B'", graph.label)
    assert (graph.saved(), db(STORED)) == ("C", 1)
    assert graph.restore("A") == ["nothing is saved under this key"]


def test_the_hosts_deletes_and_migrations_do_not_reach_saved_rows(graph, db):
    graph.doom("A")
    graph.note("A", "private")
    graph.collect()
    db(f"DELETE FROM {graph.table}; TRUNCATE {graph.uses}; ALTER TABLE {graph.table} DROP note")
    assert db("SELECT row ->> 'note' FROM graphprune.deleted") == "private"


def test_truncating_the_table_erases_what_is_saved_for_it_alone(tags, schema, db):
    tags.bury("A"), schema.bury("A")
    db("BEGIN; TRUNCATE tag CASCADE; ROLLBACK; TRUNCATE entities CASCADE")
    assert (tags.saved(), db(STORED)) == ("A", 1)
    db("TRUNCATE tag CASCADE")
    assert db(STORED) == 0


def test_a_row_that_the_host_puts_under_a_saved_key_replaces_that_one(graph, db):
    graph.bury("A B C D")
    db(graph.adding("A", "inserted") + graph.adding("X", "moved"))
    db(f"UPDATE {graph.table} SET id = %s WHERE id = %s", graph.key("B"), graph.key("X"))
    bank = ", bank_id" * (graph.kind == "schema")
    with db.conn.cursor().copy(f"COPY {graph.table} (id, {graph.label}{bank}) FROM STDIN") as copy:
        copy.write_row([graph.key("C"), "copied"] + ["b"] * bool(bank))
    reasons = db.rows("SELECT key, reason = 'replaced' FROM graphprune.deleted ORDER BY row ->> %s", graph.label)
    assert reasons == [(graph.key(name), name != "D") for name in "ABCD"]


def test_uninstall_says_how_many_it_erased(tags, schema, db):
    tags.bury("A B"), schema.bury("C")
    assert "2 saved" in db.cli("uninstall", "--graph", tags.name).stdout
    assert (schema.saved(), db(STORED)) == ("C", 1)
    assert "1 saved" in db.cli("uninstall").stdout
    assert db("SELECT to_regnamespace('graphprune_private')") is None


def test_a_saved_rows_text_stays_text(tags, db):
    odd = "'); DROP TABLE tagged; -- $1 %s %1$I \\' [bold]x[/] \x1b[2J\r\n‮"
    db(f"ALTER TABLE tag ADD {psycopg.sql.Identifier(odd[:30]).as_string()} text DEFAULT 'x'")
    tags.doom("A")
    db("UPDATE tag SET name = %s, note = %s", odd[32:], odd)
    before = db.rows("TABLE tag")
    listed = db.cli("audit", "--list").stdout
    tags.collect()
    for shown in (listed, db.cli("deleted").stdout):
        assert "[bold]x[/]" in shown and shown.replace("\n", "").replace("─", "").isprintable()
    assert db.json("deleted")["entities"][0]["row"]["note"] == odd
    assert tags.restore("A") == [] and db.rows("TABLE tag") == before
    assert db("SELECT count(*) FROM tagged") == 0


@pytest.mark.parametrize("key", ["'); DROP TABLE said; --", "NULL", "", '{"a", b}\\', " padded ", "%s $1"])
def test_a_text_key_stays_text(db, key):
    db("CREATE TABLE word (id text PRIMARY KEY); CREATE TABLE said (word text PRIMARY KEY REFERENCES word)")
    db("SELECT graphprune.attach_table('word')")
    db("INSERT INTO word VALUES (%s)", key), db("INSERT INTO said VALUES (%s)", key)
    collect = "DELETE FROM said; SELECT t.pass('2 hours'), t.collect(graph => 'public.word')"
    db(collect)
    assert db.rows("SELECT key FROM graphprune.deleted") == [(key,)]
    db("INSERT INTO said VALUES (%s)", key)
    db(collect)
    assert db.rows("SELECT * FROM graphprune.restore('public.word', %s)", [key]) == [(key, None)]
    assert db.rows("TABLE word") == [(key,)]
