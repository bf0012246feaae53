"""An entity goes and comes back with all that it owns, and no owned row is lost on the way."""

import psycopg
import pytest

from tests import steps
from tests.graphs import attach
from tests.support import until
from tests.undo.hosts import add_trigger, collect_now, contents, own_labels, restore, saved_tables

NESTED = """
    CREATE TABLE body (id integer PRIMARY KEY, tag bigint REFERENCES tag); CREATE INDEX ON body (tag);
    CREATE TABLE alert (body integer REFERENCES body, text text, PRIMARY KEY (body, text));
"""
COLOURS = "CREATE TABLE colour (id integer PRIMARY KEY); INSERT INTO colour VALUES (1), (2);"


def test_an_entity_stays_saved_whole_while_its_owned_rows_name_is_taken(tags, db, bring_back):
    own_labels(db)
    db(tags.adding("A B") + "INSERT INTO label VALUES (65, 'en', 'one'), (65, 'fr', 'un')")
    collect_now(db, "tag", 65)
    db("INSERT INTO label VALUES (66, 'fr', 'un')")
    assert not bring_back(65)
    assert (tags.entities(), saved_tables(db)) == ("B", "label label tag")
    db("DELETE FROM label")
    assert bring_back(65) and db.rows("SELECT word FROM label ORDER BY 1") == [("one",), ("un",)]


def test_rows_with_no_foreign_key_go_and_come_back_even_if_they_are_alike(tags, db, bring_back):
    db("CREATE TABLE output (tag bigint, line text); CREATE INDEX ON output (tag)")
    attach(db, owns=["output.tag"])
    db(tags.adding("A B") + "INSERT INTO output VALUES (65, 'x'), (65, 'x'), (66, 'y'), (7, 'dangling')")
    before = contents(db, "output")
    collect_now(db, "tag", 65)
    assert db.rows("SELECT tag FROM output ORDER BY 1") == [(7,), (66,)]
    assert bring_back(65) and contents(db, "output") == before


def test_rows_in_partitions_go_and_come_back(tags, db):
    db("""CREATE TABLE event (tag bigint REFERENCES tag, day integer, text text) PARTITION BY LIST (day);
        CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
        CREATE TABLE event_2 (text text, day integer, tag bigint);
        ALTER TABLE event ATTACH PARTITION event_2 DEFAULT; CREATE INDEX ON event (tag)""")
    attach(db, owns=["event.tag"])
    db(tags.adding("A B") + "INSERT INTO event VALUES (65, 1, 'a'), (65, 2, 'b'), (66, 1, 'c'), (65, 2, 'd')")
    before = contents(db, "event")
    collect_now(db, "tag", 65)
    assert db.rows("SELECT text FROM event") == [("c",)]
    add_trigger(db, "BEFORE INSERT ON event", "NEW.text := 'stamped'")
    assert tags.restore("A") == [] and contents(db, "event") == before


def test_rows_of_owned_rows_come_back_in_the_place_of_those_that_triggers_make(tags, db, bring_back):
    db(NESTED)
    attach(db, owns=["body.tag", "alert.body"])
    db(tags.adding("A B") + "INSERT INTO body VALUES (1, 65), (2, 65), (3, 66)")
    db("INSERT INTO alert VALUES (1, 'default'), (1, 'b'), (2, 'c'), (3, 'd')")
    before = contents(db, "body", "alert")
    collect_now(db, "tag", 65)
    assert (db.rows("TABLE alert"), saved_tables(db)) == ([(3, "d")], "alert alert alert body body tag")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db("INSERT INTO alert VALUES (1, 'rescues nothing')")

    add_trigger(db, "AFTER INSERT ON tag", "INSERT INTO body VALUES (1, NEW.id)")
    add_trigger(db, "AFTER INSERT ON body", "INSERT INTO alert VALUES (NEW.id, 'default')")
    assert bring_back(65) and contents(db, "body", "alert") == before


@pytest.mark.parametrize("first, second", ["AB", "BA"])
def test_a_row_between_the_owned_rows_of_two_entities_waits_for_both(tags, db, first, second):
    db(NESTED + "CREATE TABLE link (one int UNIQUE REFERENCES body, other int UNIQUE REFERENCES body)")
    attach(db, owns=["body.tag", "alert.body", "link.one", "link.other"])
    db(tags.adding("A B") + "INSERT INTO body VALUES (1, 65), (2, 66); INSERT INTO link VALUES (1, 2)")
    collect_now(db, "tag", 65, 66)
    assert tags.restore(first) == [] and saved_tables(db) == "body link tag"
    assert tags.restore(second) == [] and db.rows("TABLE link") == [(1, 2)]


@pytest.mark.parametrize("deleted", ["tag colour", "colour tag"])
@pytest.mark.parametrize("restored", ["tag colour", "colour tag"])
@pytest.mark.parametrize("parent", ["tag", "body"])
def test_a_row_that_two_graphs_own_waits_for_both(tags, db, deleted, restored, parent):
    keys = {"tag": 65, "colour": 1}
    db(f"{COLOURS} {NESTED} CREATE TABLE paint (a bigint UNIQUE REFERENCES {parent}, b int UNIQUE REFERENCES colour)")
    db("CREATE TABLE wall (colour integer UNIQUE REFERENCES colour)")
    attach(db, owns=["body.tag", "alert.body", "paint.a"]), attach(db, "colour", owns=["paint.b"])
    db(tags.adding("A") + "INSERT INTO body VALUES (65, 65); INSERT INTO paint VALUES (65, 1)")
    for table in deleted.split():
        collect_now(db, table, keys[table])
    for table in restored.split():
        assert (db.rows("TABLE paint"), saved_tables(db).count("paint")) == ([], 1)
        assert restore(db, table, keys[table]) is None
    assert (db.rows("TABLE paint"), saved_tables(db)) == ([(65, 1)], "")


def test_a_row_that_uses_the_child_whose_return_brought_its_owner_back_is_not_lost(tags, db):
    db("""ALTER TABLE tag ADD parent bigint REFERENCES tag; CREATE INDEX ON tag (parent);
        CREATE TABLE rule (a bigint UNIQUE REFERENCES tag, b bigint UNIQUE REFERENCES tag,
            example bigint UNIQUE REFERENCES tag ON DELETE CASCADE)""")
    attach(db, owns=["rule.a", "rule.b"])
    db(tags.adding("A B C") + "UPDATE tag SET parent = 66 WHERE id = 67; INSERT INTO rule VALUES (65, 66, 67)")
    for key in (65, 67, 66):
        collect_now(db, "tag", key)
    assert tags.saved() == "A B C"
    assert tags.restore("A") + tags.restore("C") == []
    assert db.rows("TABLE rule") == [(65, 66, 67)]


@pytest.mark.parametrize(
    "action, paints",
    [
        ("CASCADE", [(65, 2)]),
        ("SET NULL", [(65, 2), (65, None)]),
        ("SET DEFAULT", [(65, 2), (65, 2)]),
        ("RESTRICT", None),
        ("NO ACTION DEFERRABLE INITIALLY DEFERRED", None),
    ],
)
def test_an_owned_row_follows_the_key_to_a_parent_that_the_host_deleted(tags, db, bring_back, action, paints):
    db(f"""{COLOURS} CREATE TABLE paint (tag bigint REFERENCES tag, colour int DEFAULT 2 REFERENCES colour
        ON DELETE {action}); CREATE INDEX ON paint (tag)""")
    attach(db, owns=["paint.tag"])
    db(tags.adding("A") + "INSERT INTO paint VALUES (65, 1), (65, 2)")
    collect_now(db, "tag", 65)
    db("DELETE FROM colour WHERE id = 1")
    assert bring_back(65) == bool(paints)
    assert (db.rows("TABLE paint ORDER BY 2"), saved_tables(db)) == (
        (paints, "") if paints else ([], "paint paint tag")
    )


def test_set_null_empties_only_the_columns_that_it_names(tags, db):
    db("""CREATE TABLE colour (tenant int, id int, PRIMARY KEY (tenant, id)); INSERT INTO colour VALUES (7, 1);
        CREATE TABLE paint (tag bigint UNIQUE REFERENCES tag, tenant int, colour int,
            FOREIGN KEY (tenant, colour) REFERENCES colour ON DELETE SET NULL (colour))""")
    attach(db, owns=["paint.tag"])
    db(tags.adding("A") + "INSERT INTO paint VALUES (65, 7, 1)")
    collect_now(db, "tag", 65)
    db("DELETE FROM colour")
    assert tags.restore("A") == [] and db.rows("TABLE paint") == [(65, 7, None)]


@pytest.mark.parametrize("action, rows", [("SET NULL", [(65, None)]), ("CASCADE", []), ("NO ACTION", [])])
def test_a_row_whose_second_owner_the_host_deleted_survives_only_by_its_key(tags, db, action, rows):
    db(f"CREATE TABLE pair (a bigint UNIQUE REFERENCES tag, b bigint UNIQUE REFERENCES tag ON DELETE {action})")
    attach(db, owns=["pair.a", "pair.b"])
    db(tags.adding("A B") + "INSERT INTO pair VALUES (65, 66)")
    collect_now(db, "tag", 65)
    db("DELETE FROM tag")
    assert tags.restore("A") == [] and db.rows("TABLE pair") == rows


def test_a_key_between_owned_rows_that_came_after_they_were_saved_drops_none(tags, db):
    db("CREATE TABLE reply (id int PRIMARY KEY, tag bigint REFERENCES tag, answers int); CREATE INDEX ON reply (tag)")
    attach(db, owns=["reply.tag"])
    db(tags.adding("A") + "INSERT INTO reply VALUES (1, 65, 2), (2, 65, 1)")
    collect_now(db, "tag", 65)
    db("ALTER TABLE reply ADD CONSTRAINT later FOREIGN KEY (answers) REFERENCES reply ON DELETE CASCADE")
    assert "drop that key" in restore(db, "tag", 65) and saved_tables(db) == "reply reply tag"
    db("ALTER TABLE reply DROP CONSTRAINT later")
    assert tags.restore("A") == [] and db("SELECT count(*) FROM reply") == 2


def test_what_owned_rows_use_in_another_graph_comes_back_too_at_a_cost_that_follows_the_rows(tags, db):
    db("""CREATE TABLE colour (id integer PRIMARY KEY);
        CREATE TABLE paint (tag bigint REFERENCES tag, colour int UNIQUE REFERENCES colour ON DELETE CASCADE);
        CREATE INDEX ON paint (tag)""")
    attach(db, owns=["paint.tag"]), attach(db, "colour")
    written = """SELECT sum(pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
        + pg_stat_get_xact_tuples_deleted(oid))::integer FROM pg_class WHERE relkind IN ('r', 't')"""
    costs = []
    for name, colours in [("A", range(20)), ("B", range(20, 100))]:
        db(tags.adding(name) + f"INSERT INTO colour SELECT generate_series({colours[0]}, {colours[-1]})")
        db("INSERT INTO paint SELECT %s, unnest(%s::int[])", ord(name), list(colours))
        before = contents(db, "paint", "colour")
        collect_now(db, "tag", ord(name))
        db("SELECT t.pass('2 hours'), t.collect(graph => 'public.colour')")
        assert saved_tables(db).count("colour") == len(colours)
        with db.session().conn as writer, writer.transaction():
            writer.execute(tags.using(name))
            costs.append(writer.execute(written).fetchone()[0] / len(colours))
        assert contents(db, "paint", "colour") == before
    assert 0 < costs[1] <= costs[0] < 10


def test_an_owned_row_that_a_writer_updates_as_the_batch_begins_to_delete_is_not_lost(tags, db, background):
    db("CREATE TABLE label (tag bigint PRIMARY KEY REFERENCES tag ON DELETE CASCADE, word text)")
    attach(db, owns=["label.tag"])
    db(tags.adding("A") + "INSERT INTO label VALUES (65, 'old')")
    tags.enqueue("A")
    finish = steps.before_the_delete(db, background, tags.batch, "label")
    until(db.at_gate)
    writing = steps.start_writing(db, background, db.session(), "UPDATE label SET word = 'new' RETURNING word")
    finish()
    assert tags.restore("A") == [] and db.rows("SELECT word FROM label") == [(writing.result() or "old",)]


def test_a_batchs_memory_does_not_follow_the_bytes_that_it_saves(server):
    _, db = server
    db("""CREATE TABLE tag (id integer PRIMARY KEY); INSERT INTO tag SELECT generate_series(1, 100);
        CREATE TABLE tagged (tag_id integer UNIQUE REFERENCES tag);
        CREATE TABLE body (tag integer PRIMARY KEY REFERENCES tag, text text);
        INSERT INTO body SELECT id, repeat(md5(id::text), 32768) FROM tag""")
    attach(db, owns=["body.tag"])
    db("SELECT graphprune.enqueue('public.tag', keys => array_agg(id::text)) FROM tag")
    collector = db.session(db.admin_dsn)
    if not collector("SELECT size IS NOT NULL FROM pg_stat_file('/proc/self/status', true)"):
        pytest.skip("only Linux says how much memory a backend has had")
    assert collector("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public.tag')") == 100
    peak_kb = collector(r"SELECT substring(pg_read_file('/proc/self/status'), 'VmHWM:\s*(\d+)')::integer")
    assert peak_kb < 256 * 1024
    assert db("SELECT sum(length(row ->> 'text')) FROM graphprune.saved_rows") == 100 * 2**20
