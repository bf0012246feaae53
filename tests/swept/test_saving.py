"""A swept graph's rows are saved and can be restored, but no write brings them back or erases them."""

import psycopg
import pytest

from tests.attaching.posts import TRANSLATIONS
from tests.hosts.support import problems, values
from tests.swept.sweeping import attach, left, restore, saved, sweep_now


def test_a_write_that_names_a_deleted_row_fails_until_it_is_restored(swept):
    sweep_now(swept)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        swept("INSERT INTO post_tag VALUES (3, 4)")
    swept.json("restore", "--graph", "public.tag", "--key", "4")
    swept("INSERT INTO post_tag VALUES (3, 4)")
    assert (left(swept, "2 hours"), saved(swept)) == ("a b c unused", [])


def test_no_insert_or_truncate_erases_a_saved_row(swept):
    sweep_now(swept)
    swept("INSERT INTO tag VALUES (4, 'another')")
    assert "23505" in restore(swept, "4")
    swept("TRUNCATE tag CASCADE")
    left(swept, "2 hours")
    assert restore(swept, "4") is None
    assert values(swept, "tag") == {"unused"}


def test_a_key_that_is_collected_again_keeps_its_newer_row(swept):
    sweep_now(swept)
    swept("INSERT INTO tag VALUES (4, 'another')")
    sweep_now(swept)
    assert restore(swept, "4") is None
    assert left(swept) == "a another b c"


@pytest.mark.parametrize("action", ["", "ON DELETE CASCADE", "DEFERRABLE INITIALLY DEFERRED"])
def test_owned_rows_go_and_come_back_with_their_entity(tags, action):
    tags(TRANSLATIONS.format(action))
    attach(tags, "--owns", "translation.tag_id")
    tags("DELETE FROM post_tag WHERE post = 1")
    sweep_now(tags)
    assert values(tags, "translation", "word") == {"un"}
    assert restore(tags, "2") is None
    assert values(tags, "translation", "word") == {"un", "deux", "zwei"}


def test_what_an_insert_trigger_changes_is_put_back_unless_it_changes_updates_too(swept):
    swept("""CREATE FUNCTION shout() RETURNS trigger
        LANGUAGE plpgsql AS 'BEGIN NEW.name = upper(NEW.name); RETURN NEW; END';
        CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON tag FOR EACH ROW EXECUTE FUNCTION shout()""")
    sweep_now(swept)
    assert "keeps changing name" in restore(swept, "4")
    assert (left(swept), saved(swept)) == ("a b c", ["4"])

    swept("CREATE OR REPLACE TRIGGER shout BEFORE INSERT ON tag FOR EACH ROW EXECUTE FUNCTION shout()")
    assert restore(swept, "4") is None
    assert left(swept) == "a b c unused"


def test_a_tree_is_collected_leaf_by_leaf_and_a_leaf_comes_back_with_its_parents(db):
    db("""CREATE TABLE tag (id integer PRIMARY KEY, name text, parent integer REFERENCES tag);
        CREATE INDEX ON tag (parent); INSERT INTO tag VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2)""")
    attach(db)
    for names in ({"a", "b"}, {"a"}, set()):
        sweep_now(db)
        assert values(db, "tag") == names
    assert restore(db, "3") is None
    assert left(db) == "a b c"


def test_a_swept_graph_refuses_an_outbox(tags):
    assert "cannot have an outbox" in tags.json("attach", "tag", "--sweep=1d", "--outbox=name", status=1)["errors"][0]
    attach(tags)
    assert "cannot have an outbox" in tags.json("attach", "tag", "--outbox=name", status=1)["errors"][0]
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="cannot have an outbox"):
        tags("UPDATE graphprune.graphs SET outbox = 'name' WHERE name = 'public.tag'")


@pytest.mark.parametrize(
    "clear", ["SELECT graphprune.attach_table('tag', outbox => '')", "UPDATE graphprune.graphs SET outbox = NULL"]
)
def test_a_swept_graph_that_an_earlier_version_gave_an_outbox_stops_until_that_is_cleared(tags, clear):
    attach(tags)
    tags("UPDATE graphprune._attached SET outbox = 'name' WHERE name = 'public.tag'")
    tags.cli("install")
    assert "cannot have an outbox" in tags.json("run", "--no-grace", "--graph=public.tag", status=1)["errors"][0]
    assert "unused" in values(tags, "tag") and "cannot have an outbox" in problems(tags)[0]
    tags(clear)
    sweep_now(tags)
    assert "unused" not in values(tags, "tag")
