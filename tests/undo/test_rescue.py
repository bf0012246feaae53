"""A write that names a collected entity gets it back."""

import psycopg
import pytest

from tests import steps
from tests.graphs import PLAIN_USES, USES, graph_of
from tests.support import until

RESCUED = "SELECT coalesce(sum(rescued), 0) FROM graphprune._returns"


def test_a_new_use_gets_its_entity_back_as_it_was(any_graph, db):
    graph = any_graph
    graph.doom("A B")
    graph.note("A", "made by hand")
    graph.collect()
    db(graph.using("A"))
    assert (graph.collect("2 hours"), graph.used(), graph.saved()) == ("A", "A", "B")
    assert (db(f"SELECT note FROM {graph.table}"), db(RESCUED)) == ("made by hand", 1)


@pytest.mark.parametrize("kind", USES)
def test_updates_copies_upserts_and_merges_rescue_too(db, kind):
    graph = graph_of(db, kind)
    graph.bury("A B C D")
    db("ALTER TABLE tagged ADD UNIQUE (item)")
    value = {name: graph.value(name) for name in "ABCD"}
    db(f"INSERT INTO tagged VALUES ('a'), ('c'), ('d'); UPDATE tagged SET tag_id = {value['A']} WHERE item = 'a'")
    as_text = db(f"SELECT ({value['B']})::text")
    with db.conn.cursor().copy("COPY tagged FROM STDIN") as copy:
        copy.write_row(["b", as_text]), copy.write_row(["b again", as_text])
    db(f"INSERT INTO tagged VALUES ('c') ON CONFLICT (item) DO UPDATE SET tag_id = {value['C']}")
    db(f"MERGE INTO tagged USING (SELECT) s ON item = 'd' WHEN MATCHED THEN UPDATE SET tag_id = {value['D']}")
    assert (graph.used(), graph.saved()) == ("A B B C D", "")


def test_a_pair_rescues_both_its_ends(schema, db):
    schema.bury("A B")
    db("SELECT t.pair('A', 'B')")
    assert db("SELECT t.graph()") == "A B | A-B"


def test_an_owned_row_rescues_its_entity_and_the_others_that_it_owned(tags, db):
    db("CREATE TABLE label (tag bigint REFERENCES tag, language text, text text, PRIMARY KEY (tag, language))")
    db("SELECT graphprune.attach_table('tag', owns => '{label.tag}')")
    tags.doom("A")
    db("INSERT INTO label VALUES (65, 'en', 'old'), (65, 'fr', 'vieux')")
    tags.collect()
    with pytest.raises(psycopg.errors.UniqueViolation):
        db("INSERT INTO label VALUES (65, 'en', 'new')")
    db("INSERT INTO label VALUES (65, 'de', 'neu')")
    assert db.rows("SELECT language, text FROM label ORDER BY 1") == [("de", "neu"), ("en", "old"), ("fr", "vieux")]


@pytest.mark.parametrize("columns", ["name", "name, note"])
def test_a_key_onto_other_unique_columns_rescues(tags, db, columns):
    db(f"""ALTER TABLE tag ALTER note SET DEFAULT 'x, "y"', ADD UNIQUE (name, note);
        CREATE TABLE named (name text PRIMARY KEY, note text, FOREIGN KEY ({columns}) REFERENCES tag ({columns}));
        SELECT graphprune.attach_table('tag')""")
    tags.bury("A B")
    db("""INSERT INTO named VALUES ('B', 'x, "y"')""")
    assert tags.collect("2 hours") == "B"


def test_a_writer_needs_no_grant_and_no_path(any_graph, db, cluster):
    graph = any_graph
    graph.bury("A")
    if graph.kind == "schema":
        db("INSERT INTO memory_units (id, bank_id, text) VALUES (t.id('w'), 'b', '')")
    row = f"'{graph.key('w')}', '{graph.key('A')}'" if graph.kind == "schema" else f"'w', {graph.value('A')}"
    with cluster.stranger(db) as (name, dsn):
        db(f"GRANT INSERT ON {graph.uses} TO {name}")
        db.session(dsn)(f"SET search_path = ''; INSERT INTO public.{graph.uses} VALUES ({row})")
    assert graph.used() == "A"


def test_a_rescue_leaves_the_writers_settings_as_they_were(graph, db):
    graph.bury("A")
    settings = "SELECT name, setting FROM pg_settings WHERE name NOT LIKE 'plpgsql.%' ORDER BY 1"
    db("BEGIN; SET LOCAL datestyle = 'ISO, DMY'; SET LOCAL intervalstyle = iso_8601; SET LOCAL search_path = t, public")
    before = db.rows(settings)
    db(graph.using("A"))
    assert db.rows(settings) == before


def test_a_rescue_that_rolls_back_leaves_the_entity_saved(any_graph, db):
    graph = any_graph
    graph.bury("A")
    db("BEGIN;" + graph.using("A") + "SET CONSTRAINTS ALL IMMEDIATE")
    assert graph.entities() == "A"
    db("ROLLBACK")
    assert (graph.entities(), graph.saved(), db(RESCUED)) == ("", "A", 0)
    db(graph.using("A"))
    assert graph.used() == "A"


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_of_two_rescues_at_once_the_second_waits_and_then_holds_the_entity(any_graph, db, background, end):
    graph, one, two = any_graph, db.session(), db.session()
    graph.bury("A")
    one("BEGIN; SET CONSTRAINTS ALL IMMEDIATE;" + graph.using("A", "one"))
    second = steps.start_writing(db, background, two, "BEGIN; SET CONSTRAINTS ALL IMMEDIATE;" + graph.using("A", "two"))
    assert not second.done()
    one(end), second.result()
    db(graph.dropping("A", "one")), graph.enqueue("A")
    assert db(graph.batch) == 0
    two("COMMIT")
    assert (graph.used(), graph.saved(), db(RESCUED)) == ("A", "", 1)


def test_a_declared_use_keeps_an_entity_that_another_restores_just_before_its_rescue(db, background):
    graph, writer = graph_of(db, "declared"), db.session()
    graph.bury("A")
    release = steps.stall_before(db, "_rescue_named")
    writing = steps.start_writing(db, background, writer, "BEGIN;" + graph.using("A"))
    graph.restore("A"), graph.enqueue("A"), graph.collect()
    release(), writing.result()
    graph.enqueue("A"), db(graph.batch), writer("COMMIT")
    assert (graph.used(), graph.saved()) == ("A", "")


@pytest.mark.parametrize("obstacle", ["its name was taken", "a trigger refuses it"])
def test_a_writer_gets_a_foreign_key_violation_if_the_entity_cannot_come_back(any_graph, db, obstacle):
    graph = any_graph
    graph.bury("A")
    if obstacle == "its name was taken":
        db(graph.adding("X", "A"))
    else:
        db(f"CREATE TRIGGER refuse BEFORE INSERT ON {graph.table} FOR EACH ROW EXECUTE FUNCTION t.refuse()")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db(graph.using("A"))
    assert (db(f"SELECT count(*) FROM {graph.uses}"), graph.saved()) == (0, "A")


@pytest.mark.parametrize("kind", ["declared", "array", "json"])
def test_a_declared_use_may_name_a_key_that_was_never_collected(db, kind):
    graph = graph_of(db, kind)
    db(graph.using("A"))
    assert (db("SELECT count(*) FROM tagged"), graph.entities()) == (1, "")


@pytest.mark.parametrize("kind", ["schema", *PLAIN_USES])
def test_a_rescued_entity_goes_again_if_its_use_did_not_last_the_transaction(db, kind):
    graph = graph_of(db, kind)
    graph.bury("A")
    db("BEGIN;" + graph.using("A") + graph.dropping("A") + "COMMIT")
    assert graph.collect("2 hours") == ""


@pytest.mark.parametrize("kind", ["schema", *PLAIN_USES])
@pytest.mark.parametrize("isolation", ["REPEATABLE READ", "SERIALIZABLE"])
def test_a_writer_whose_snapshot_still_has_the_entity_is_told_to_retry(db, kind, isolation):
    graph, writer = graph_of(db, kind), db.session()
    graph.doom("A")
    writer(f"BEGIN ISOLATION LEVEL {isolation}; TABLE {graph.table}")
    graph.collect()
    with pytest.raises(psycopg.errors.SerializationFailure):
        writer(graph.using("A") + "COMMIT")
    writer.conn.rollback()
    writer(f"BEGIN ISOLATION LEVEL {isolation};" + graph.using("A") + "COMMIT")
    assert graph.used() == "A"


def test_a_paused_graph_still_rescues(graph, db):
    graph.bury("A")
    graph.set(paused=True)
    db(graph.using("A"))
    assert graph.used() == "A"


def test_expiry_does_not_wait_for_a_rescue(graph, db):
    graph.bury("A B")
    writer = db.session()
    writer("BEGIN;" + graph.using("A"))
    graph.set(undo_window="0")
    db("SET statement_timeout = '20 s';" + graph.batch)
    writer("COMMIT")
    assert (graph.used(), db("SELECT count(*) FROM graphprune_private._saved_rows")) == ("A", 0)


def test_of_two_saved_under_the_name_that_a_key_points_at_the_later_is_rescued(tags, db):
    db("CREATE TABLE named (word text PRIMARY KEY REFERENCES tag (name)); SELECT graphprune.attach_table('tag')")
    for key in "BCA":
        db(tags.adding(key, "same"))
        tags.enqueue(key), tags.collect()
    db("INSERT INTO named VALUES ('same')")
    assert db("SELECT id::text FROM tag") == tags.key("A")


def test_a_key_that_ignores_case_is_rescued_as_it_compares(db):
    db("""CREATE EXTENSION citext;
        CREATE TABLE word (id citext PRIMARY KEY, note text);
        CREATE TABLE said (word citext PRIMARY KEY REFERENCES word);
        INSERT INTO word VALUES ('Ada', 'kept'); SELECT graphprune.attach_table('word')""")
    db("SELECT graphprune.enqueue('public.word', keys => '{ADA}'), t.collect(graph => 'public.word')")
    assert db.rows("TABLE word") == []
    db("INSERT INTO said VALUES ('ada')")
    assert db.rows("TABLE word") == [("Ada", "kept")]


@pytest.mark.parametrize("kind", ["immediate", "declared"])
def test_a_table_that_was_renamed_or_moved_fails_no_write_and_rescues_once_attached_again(db, kind):
    graph = graph_of(db, kind)
    db(graph.adding("B") + graph.using("B"))
    graph.bury("A")
    db("ALTER TABLE tag RENAME TO label")
    db(graph.using("B", "x"))
    db("SELECT graphprune.attach_table('label')")
    db(graph.using("A"))
    assert db.rows("SELECT name FROM label ORDER BY 1") == [("A",), ("B",)]


def test_a_use_in_a_partition_that_came_later_rescues(tags, db):
    db("""CREATE TABLE event (day integer, tag bigint REFERENCES tag) PARTITION BY LIST (day);
        CREATE INDEX ON event (tag); SELECT graphprune.attach_table('tag')""")
    tags.bury("A B")
    db("CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1)")
    db("INSERT INTO event VALUES (1, 65); INSERT INTO event_1 VALUES (1, 66)")
    assert tags.entities() == "A B"


def test_a_schema_graphs_other_uses_rescue_too(schema, db):
    db("CREATE TABLE pin (entity uuid PRIMARY KEY REFERENCES entities); SELECT graphprune.attach('public')")
    schema.bury("A")
    db("INSERT INTO pin VALUES (t.id('A'))")
    assert schema.collect("2 hours") == "A"


@pytest.mark.parametrize("kind", ["array", "json"])
def test_a_list_gets_back_all_that_it_names_and_holds_the_rest(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.bury("A B")
    graph.doom("C")
    keys = "'{65, 66, 66, 67, 99, NULL}'" if kind == "array" else """'{"tag": [65, "66", 66.0, 67, 99, null, "x"]}'"""
    writer(f"BEGIN; INSERT INTO tagged VALUES ('w', {keys})")
    assert db(graph.batch) == 0
    writer("COMMIT")
    assert graph.collect("2 hours") == "A B C"


def test_a_name_that_was_taken_under_a_deferred_constraint_fails_the_write_like_any_other(tags, db):
    db("ALTER TABLE tag DROP CONSTRAINT tag_name_key, ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED")
    tags.bury("A")
    db(tags.adding("X", "A"))
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db(tags.using("A"))
    assert tags.saved() == "A"


@pytest.mark.parametrize("kind", ["immediate", "declared"])
def test_a_deadlock_between_two_rescues_is_reported_as_one_and_loses_nothing(db, background, kind):
    graph, one, two = graph_of(db, kind), db.session(), db.session()
    graph.bury("A B")
    one("BEGIN;" + graph.using("A")), two("BEGIN;" + graph.using("B"))
    first = steps.start_writing(db, background, one, graph.using("B") + "COMMIT")
    second = background(two, graph.using("A") + "COMMIT")
    assert {type(first.exception()), type(second.exception())} == {psycopg.errors.DeadlockDetected, type(None)}
    assert (graph.used(), graph.saved()) == ("A B", "")


def test_a_row_written_while_its_column_is_being_declared_gets_its_entity_back(db, background):
    graph = graph_of(db, "immediate")
    graph.bury("A")
    db("CREATE TABLE late (holds bigint PRIMARY KEY)")
    writer, operator = db.session(), db.session()
    graph("BEGIN; INSERT INTO late VALUES ({A})", writer)
    attaching = background(operator, "SELECT graphprune.attach_table('tag', uses => '{late.holds}')")
    until(lambda: db.is_blocked(operator))
    writer("COMMIT"), attaching.result()
    assert (graph.collect(), graph.faults()) == ("A", [])
