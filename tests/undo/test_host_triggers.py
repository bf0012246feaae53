"""Whatever the host's triggers do to a row that comes back, it ends up as it was or stays saved."""

import psycopg
import pytest

from tests.graphs import attach, graph_of
from tests.undo.hosts import LABELS, add_trigger, collect_now, contents, own_labels, restore, saved_tables

FILL = """
    INSERT INTO tag VALUES (65, 'A', 'mine');
    INSERT INTO label VALUES (65, 'en', 'one'), (65, 'fr', 'un')
"""
UNDONE = {
    "stamps the entity": ("BEFORE INSERT ON tag", "NEW.note := 'stamped'"),
    "stamps an owned row": ("BEFORE INSERT ON label", "NEW.word := upper(NEW.word)"),
    "updates the entity": ("AFTER INSERT ON tag", "UPDATE tag SET note = 'stamped' WHERE id = NEW.id"),
    "updates the entity from an owned row": ("AFTER INSERT ON label", "UPDATE tag SET note = note || '+'"),
    "updates an earlier owned row": (
        "AFTER INSERT ON label",
        "UPDATE label SET word = word || '!' WHERE language <> NEW.language",
    ),
    "makes a row in an owned one's place": ("AFTER INSERT ON tag", "INSERT INTO label VALUES (NEW.id, 'en', 'new')"),
    "makes one more owned row": ("AFTER INSERT ON tag", "INSERT INTO label VALUES (NEW.id, 'de', 'neu')"),
}
FATAL = {
    "skips an owned row": ("BEFORE INSERT ON label", "RETURN NULL"),
    "deletes the entity": ("AFTER INSERT ON tag", "DELETE FROM tag"),
    "deletes an earlier owned row": ("AFTER INSERT ON label", "DELETE FROM label WHERE language <> NEW.language"),
    "fails an assertion": ("BEFORE INSERT ON label", "ASSERT false"),
    "stamps again after each update": (
        "AFTER INSERT OR UPDATE ON tag",
        "UPDATE tag SET note = 'stamped' WHERE note <> 'stamped'",
    ),
}


def bury_labelled(db):
    """Returns what was there."""
    db(FILL)
    before = contents(db, "tag", "label")
    collect_now(db, "tag", 65)
    assert saved_tables(db) == "label label tag"
    return before


@pytest.fixture
def swept(db):
    db(f"CREATE TABLE tag (id bigint PRIMARY KEY, name text UNIQUE, note text); {LABELS}")
    db("CREATE TABLE tagged (tag_id bigint UNIQUE REFERENCES tag)")
    attach(db, owns=["label.tag"], sweep="1 hour")


@pytest.mark.parametrize("trigger", UNDONE)
def test_what_a_trigger_changes_is_put_back(tags, db, bring_back, trigger):
    own_labels(db)
    before = bury_labelled(db)
    add_trigger(db, *UNDONE[trigger])
    assert bring_back(65)
    assert (contents(db, "tag", "label"), saved_tables(db)) == (before, "")


@pytest.mark.parametrize("trigger", UNDONE)
def test_it_is_put_back_in_a_swept_graph_too(swept, db, trigger):
    before = bury_labelled(db)
    add_trigger(db, *UNDONE[trigger])
    assert restore(db, "tag", 65) is None
    assert (contents(db, "tag", "label"), saved_tables(db)) == (before, "")


@pytest.mark.parametrize("trigger", FATAL)
def test_an_entity_stays_saved_whole_while_a_trigger_cannot_be_undone(tags, db, bring_back, trigger):
    own_labels(db)
    before = bury_labelled(db)
    removal = add_trigger(db, *FATAL[trigger])
    assert not bring_back(65)
    assert (tags.entities(), saved_tables(db)) == ("", "label label tag")
    db(removal)
    assert bring_back(65) and contents(db, "tag", "label") == before


@pytest.mark.parametrize(
    "on_update, error",
    [("NEW.note := 'stamped'", "keeps changing note"), ("RETURN NULL", "keeps changing note"), ("RAISE 'no'", "no")],
)
def test_a_swept_row_stays_saved_if_one_update_does_not_make_it_exact(swept, db, on_update, error):
    bury_labelled(db)
    add_trigger(db, *UNDONE["stamps the entity"]), add_trigger(db, "BEFORE UPDATE ON tag", on_update)
    assert error in restore(db, "tag", 65)
    assert (db.rows("TABLE tag"), saved_tables(db)) == ([], "label label tag")


def test_a_stamp_on_both_inserts_and_updates_is_undone(tags, db, bring_back):
    own_labels(db)
    before = bury_labelled(db)
    add_trigger(db, "BEFORE INSERT OR UPDATE ON tag", "NEW.note := clock_timestamp()")
    assert bring_back(65) and contents(db, "tag", "label") == before


def test_a_trigger_still_fills_a_column_that_came_since(tags, db):
    tags.bury("A")
    db("ALTER TABLE tag DROP note, ADD slug text NOT NULL")
    add_trigger(db, "BEFORE INSERT ON tag", "NEW.slug := lower(NEW.name); NEW.name := 'other'")
    assert tags.restore("A") == [] and db.rows("TABLE tag") == [(65, "A", "a")]


def test_a_counter_of_owned_rows_is_saved_and_comes_back_as_it_was(tags, db, bring_back):
    db("ALTER TABLE tag ADD labels integer DEFAULT 0")
    own_labels(db)
    add_trigger(db, "AFTER INSERT ON label", "UPDATE tag SET labels = labels + 1")
    add_trigger(db, "BEFORE DELETE ON label", "UPDATE tag SET labels = labels - 1")
    bury_labelled(db)
    assert db("SELECT row ->> 'labels' FROM graphprune.deleted") == "2"
    assert bring_back(65) and db("SELECT labels FROM tag") == 2


def test_an_owned_row_that_a_trigger_deletes_with_another_is_saved(tags, db):
    db("CREATE TABLE icon (tag bigint PRIMARY KEY REFERENCES tag)")
    own_labels(db), attach(db, owns=["icon.tag"])
    add_trigger(db, "AFTER DELETE ON label", "DELETE FROM icon")
    add_trigger(db, "AFTER DELETE ON icon", "DELETE FROM label")
    db(FILL + "; INSERT INTO icon VALUES (65)")
    collect_now(db, "tag", 65)
    assert (tags.entities(), saved_tables(db)) == ("", "icon label label tag")


def test_an_entity_stays_while_a_trigger_skips_the_delete_of_its_owned_row(tags, db):
    db("CREATE TABLE state (tag bigint PRIMARY KEY)")
    attach(db, owns=["state.tag"])
    add_trigger(db, "BEFORE DELETE ON state", "RETURN NULL")
    db(tags.adding("A B") + "INSERT INTO state VALUES (65)")
    collect_now(db, "tag", 65, 66)
    assert (tags.entities(), tags.saved(), saved_tables(db)) == ("A", "B", "tag")


@pytest.mark.parametrize("kind", ["immediate", "deferred", "declared"])
def test_a_tenant_who_names_anothers_saved_row_neither_owns_nor_reads_it(db, cluster, kind):
    tags = graph_of(db, kind)
    db("""ALTER TABLE tag ADD tenant text, ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON tag USING (tenant = current_setting('app.tenant')); SET app.tenant = 'first'""")
    add_trigger(db, "BEFORE INSERT ON tag", "NEW.tenant := current_setting('app.tenant')")
    tags.bury("A")
    with cluster.stranger(db) as (name, dsn):
        db(f"GRANT ALL ON tag, tagged TO {name}")
        other = db.session(dsn)
        other("SET app.tenant = 'second';" + tags.using("A"))
        assert other.rows("TABLE tag") == []
    assert db.rows("SELECT name, tenant FROM tag") == [("A", "first")]


def test_the_settings_of_a_restore_overrule_no_trigger_outside_one(tags, db):
    tags.bury("A")
    add_trigger(db, *UNDONE["stamps the entity"])
    db("""SET graphprune.inserting_at_depth = 0; SET graphprune.inserting = '{"key": "65", "row": {"note": "mine"}}'""")
    tags.create("B")
    assert db("SELECT note FROM tag") == "stamped"


def test_a_policy_that_checks_the_entity_refuses_the_statement_that_rescues_it(tags, db, cluster):
    db("""ALTER TABLE tagged ENABLE ROW LEVEL SECURITY;
        CREATE POLICY known ON tagged WITH CHECK (EXISTS (SELECT FROM tag WHERE id = tag_id))""")
    tags.bury("A")
    with cluster.stranger(db) as (name, dsn):
        db(f"GRANT ALL ON tag, tagged TO {name}")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.session(dsn)(tags.using("A"))
    assert tags.saved() == "A"
