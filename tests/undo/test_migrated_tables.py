"""What comes back after a migration that a saved row's own values cannot answer."""

import psycopg
import pytest

from tests.cost.filling import quickly
from tests.graphs import attach, graph_of
from tests.references.tables import Table
from tests.survival.dumps import Dump
from tests.undo.blog import why
from tests.undo.hosts import LABELS, collect_now, own_labels

# This is how Django adds a column that may not be NULL.
ADD = "ALTER TABLE {0} ADD extra {1} NOT NULL DEFAULT {2}; ALTER TABLE {0} ALTER extra DROP DEFAULT;"


@pytest.mark.parametrize(
    "type, value",
    [("text", "'a, \"b\"'"), ("text", "''"), ("boolean", "false"), ("integer[]", "'{1,2}'"), ("jsonb", "'{\"a\": 1}'"),
     ("timestamptz", "now()"), ("bytea", r"'\x00ff'")],
)  # fmt: skip
def test_a_column_with_no_lasting_default_gets_what_the_live_rows_got(tags, db, bring_back, type, value):
    own_labels(db)
    tags.create("A B"), db("INSERT INTO label SELECT id, 'en' FROM tag"), collect_now(db, "tag", 65)
    db(ADD.format("tag", type, value) + ADD.format("label", type, value))
    assert bring_back(65)
    for table in ("tag", "label"):
        assert db.rows(f"SELECT count(*), count(DISTINCT extra::text) FROM {table}") == [(2, 1)]


def test_that_value_outlasts_a_rewrite_and_a_rename_once_a_batch_has_seen_it(tags, db):
    tags.bury("A")
    db(ADD.format("tag", "integer", 7)), tags.collect()
    db("VACUUM FULL tag"), db("ALTER TABLE tag RENAME extra TO rank"), tags.collect()
    tags.use("A")
    assert db("SELECT rank FROM tag") == 7


def test_a_lasting_default_still_wins(tags, db):
    tags.bury("A")
    db("ALTER TABLE tag ADD extra integer NOT NULL DEFAULT 1; ALTER TABLE tag ALTER extra SET DEFAULT 2")
    tags.collect(), tags.use("A")
    assert db("SELECT extra FROM tag") == 2


@pytest.fixture
def named(db):
    """Posts name tags in an array of names. The tag `news` has an author, and is saved."""
    db("""CREATE TABLE author (id integer PRIMARY KEY); INSERT INTO author VALUES (1);
        CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE, author integer REFERENCES author);
        CREATE TABLE post (names text[]); INSERT INTO tag VALUES (1, 'news', 1)""")
    tags = Table(db, "tag", "name").attach("--uses post.names=name")
    tags.rescan()
    return tags


def test_a_name_in_an_array_gets_its_tag_back_after_such_a_column_was_added(named, db):
    db(ADD.format("tag", "integer", 7)), db("INSERT INTO post VALUES ('{news}')")
    assert named.rows() == "news"


def test_a_write_of_a_name_works_though_its_tag_cannot_come_back_and_problems_has_the_tag(named, db):
    db("DELETE FROM author"), db("INSERT INTO post VALUES ('{news}'), ('{news}')")
    assert named.problems() == "1 saved row is named by a use, and not back yet"
    assert "cannot come back now: it points at (id) = (1) of public.author" in why(db, named.name, 1)
    assert (named.collect("8 days"), named.saved()) == ("", "news")
    db("INSERT INTO author VALUES (1)")
    assert (named.collect("1 day"), named.problems()) == ("news", "")


@pytest.mark.parametrize("kind", ["immediate", "declared", "named", "swept"])
def test_tables_that_the_migrations_make_again_get_no_saved_row(db, kind):
    old = graph_of(db, kind, schema="app")
    old.bury("A B")
    db("DROP SCHEMA app CASCADE")
    new = graph_of(db, kind, schema="app")
    new.add("B C")
    if new.use_kind.declared is None:
        with pytest.raises(psycopg.errors.ForeignKeyViolation):
            new.use("A")
    else:
        new.use("A")
    assert "saved from another table app.tag" in new.restore("A")[0]
    assert (new.collect("1 day"), new.saved()) == ("B C", "A B")
    assert (new.collect("7 days"), new.saved()) == ("B C", "")


def test_a_table_that_is_made_anew_gets_none_from_the_triggers_that_its_uses_still_have(db):
    tags = graph_of(db, "declared")
    tags.bury("A")
    db("DROP TABLE tag; CREATE TABLE tag (id bigint PRIMARY KEY, name text, note text)")
    tags.use("A")
    assert (tags.entities(), tags.saved()) == ("", "A")


def test_an_owned_table_that_is_made_anew_gets_none(tags, db):
    own_labels(db)
    tags.create("A"), db("INSERT INTO label VALUES (65, 'en')"), collect_now(db, "tag", 65)
    db(f"DROP TABLE label; {LABELS}"), attach(db, owns=["label.tag"])
    assert (tags.restore("A"), db.rows("TABLE label")) == ([], [])


@pytest.mark.parametrize("kind", ["immediate", "swept"])
@pytest.mark.usefixtures("memory")
def test_a_table_that_is_restored_in_place_gets_its_saved_rows(db, tmp_path, pg_dump, kind):
    tags = graph_of(db, kind, schema="app")
    tags.add("B"), tags.bury("A")
    dump = Dump(db, tmp_path, "--schema=app")
    dump.clean(db, tags.try_batch), dump.restore(db, tags.try_batch)
    quickly(db, tags.using("A"))
    assert tags.settle() == "A B"
