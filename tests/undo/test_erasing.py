"""`saved_rows` shows and erases all that is saved, and `graphprune.forget` keeps a row from being saved at all."""

import psycopg
import pytest

from tests import steps
from tests.graphs import USES, attach, graph_of
from tests.undo.hosts import collect_now, own_labels, restore, saved_tables

STORED = "SELECT count(*) FROM graphprune_private._saved_rows"
FORGET = "BEGIN; SET LOCAL graphprune.forget = on; {} COMMIT"


@pytest.fixture
def labelled(tags, db):
    own_labels(db)
    db(tags.adding("A B") + "INSERT INTO label VALUES (65, 'en', 'a@example.com'), (65, 'fr', 'un'), (66, 'en', 'b')")
    collect_now(db, "tag", 65, 66)
    return tags


def test_the_view_shows_each_saved_row_under_its_entitys_key_until_the_window_ends(labelled, db):
    assert db.rows("SELECT * FROM graphprune.saved_rows WHERE key = '66' ORDER BY table_name") == [
        ("public.tag", "66", "public.label", {"tag": "66", "language": "en", "word": "b"}),
        ("public.tag", "66", "public.tag", {"id": "66", "name": "B", "note": None}),
    ]
    labelled.collect("7 days")
    assert (saved_tables(db), db(STORED)) == ("", 0)


def test_an_erased_owned_row_does_not_come_back_with_its_entity(labelled, db, bring_back):
    db("DELETE FROM graphprune.saved_rows WHERE row ->> 'word' = 'a@example.com'")
    assert db(STORED) == 4
    assert bring_back(65) and db.rows("SELECT word FROM label") == [("un",)]


@pytest.mark.parametrize("view", ["deleted", "saved_rows"])
def test_erasing_an_entity_erases_all_that_it_owns(labelled, db, view):
    db(f"DELETE FROM graphprune.{view} WHERE row ->> 'name' = 'A'")
    assert (db(STORED), labelled.saved(), saved_tables(db)) == (2, "B", "label tag")


@pytest.mark.parametrize(
    "erased, error", [("'word' = 'un'", None), ("'name' = 'A'", "nothing is saved under this key")]
)
def test_a_restore_waits_for_an_erasure_and_brings_none_of_it_back(labelled, db, background, erased, error):
    operator, restorer = db.session(), db.session()
    operator(f"BEGIN; DELETE FROM graphprune.saved_rows WHERE row ->> {erased}")
    restoring = steps.start_writing(
        db, background, restorer, "SELECT error FROM graphprune.restore('public.tag', '{65}')"
    )
    operator("COMMIT")
    assert (restoring.result(), db("SELECT count(*) FROM label WHERE word = 'un'")) == (error, 0)


@pytest.mark.parametrize("kind", USES)
def test_what_a_forgetting_transaction_leaves_unused_is_due_at_once_and_not_saved(db, kind):
    tags = graph_of(db, kind)
    own_labels(db)
    tags.create("A B"), tags.use("A B")
    db("INSERT INTO label VALUES (65, 'en', 'a@example.com')")
    db(FORGET.format(tags.dropping("A", item=None)))
    tags.release("B")
    assert (tags.collect(), db(STORED), db.rows("TABLE label")) == ("B", 0, [])
    assert (tags.collect("2 hours"), tags.saved()) == ("", "B")


def test_forgetting_takes_nothing_that_is_still_used(tags, db):
    tags.add("A"), db(tags.using("A", "other"))
    db(FORGET.format(tags.dropping("A", "other")))
    assert tags.collect() == "A"
    tags.release("A")
    assert (tags.collect(), tags.collect("2 hours"), tags.saved()) == ("A", "", "A")


@pytest.mark.parametrize("kind", ["immediate", "json", "named"])
@pytest.mark.parametrize("later", ["0", "2 hours"])
def test_an_entity_that_an_ordinary_delete_leaves_unused_afterwards_waits_and_is_saved(db, kind, later):
    tags = graph_of(db, kind)
    tags.add("A"), db(tags.using("A", "other"))
    db(FORGET.format(tags.dropping("A", "other")))
    tags.release("A")
    assert tags.collect(later) == ("A" if later == "0" else "")
    assert (tags.collect("2 hours"), tags.saved()) == ("", "A")


def test_a_new_entity_is_not_forgotten_for_one_that_had_its_key(tags, db):
    tags.add("A")
    db(FORGET.format(tags.dropping("A", item=None)))
    db("DELETE FROM tag"), tags.create("A")
    assert tags.settle() == "A"


def test_an_earlier_loss_does_not_get_a_forgotten_entity_saved(tags, db):
    tags.add("A"), tags.release("A"), tags.use("A"), tags.wait()
    db(FORGET.format(tags.dropping("A", item=None)))
    assert (tags.collect(), db(STORED)) == ("", 0)


def test_what_a_forgotten_entity_leaves_unused_is_forgotten_in_turn(tags, db):
    db("""CREATE TABLE colour (id integer PRIMARY KEY); INSERT INTO colour VALUES (1), (2), (3);
        ALTER TABLE tag ADD colour integer UNIQUE REFERENCES colour;
        CREATE TABLE paint (tag bigint UNIQUE REFERENCES tag, colour integer UNIQUE REFERENCES colour)""")
    attach(db, owns=["paint.tag"]), attach(db, "colour")
    tags.add("A B")
    db("UPDATE tag SET colour = id - 64; INSERT INTO paint VALUES (65, 3)")
    tags.release("B"), tags.wait()
    db(FORGET.format(tags.dropping("A", item=None)))
    assert tags.collect() == ""
    db("SELECT t.collect(graph => 'public.colour')")
    assert (db.rows("TABLE colour"), tags.saved(), db(STORED)) == ([(2,)], "B", 1)


def test_a_batch_in_a_forgetting_transaction_still_saves_what_others_left_unused(tags, db):
    db("ALTER TABLE tag ADD parent bigint REFERENCES tag; CREATE INDEX ON tag (parent)")
    attach(db)
    tags.create("P"), tags.doom("A")
    db("UPDATE tag SET parent = 80 WHERE id = 65")
    db(FORGET.format(tags.batch + ";"))
    assert (tags.collect("2 hours"), tags.saved(), restore(db, "tag", 65)) == ("", "A P", None)


def test_a_forgotten_entity_is_not_rescued(tags, db):
    tags.add("A")
    db(FORGET.format(tags.dropping("A", item=None)))
    tags.collect()
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        tags.use("A")
