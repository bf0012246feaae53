"""A new row under a saved key or name erases nothing, and no saved row comes back pointing at a stranger."""

import pytest

from tests.cost.filling import quickly
from tests.graphs import graph_of
from tests.references.tables import Table, column
from tests.undo.blog import Blog, why

REASONS = "SELECT concat(row ->> 'about', ':', reason) FROM graphprune.deleted"
IGNORES_CASE = "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"


def named_tags(db, type):
    """The tag `news`, whose key is its name, is saved with a text and a follower."""
    db(f"""CREATE EXTENSION citext; {IGNORES_CASE};
        CREATE TABLE tag (name {type} PRIMARY KEY, about text);
        CREATE TABLE post (tag {type} PRIMARY KEY REFERENCES tag);
        CREATE TABLE follower (tag {type} PRIMARY KEY REFERENCES tag, email text);
        INSERT INTO tag VALUES ('news', 'old'); INSERT INTO follower VALUES ('news', 'a@example.com')""")
    tags = Table(db, "tag", "about").attach("--owns follower.tag")
    tags.rescan()
    return tags


@pytest.mark.parametrize("type, name", [("text", "news"), ("citext", "NEWS"), ("text COLLATE any_case", "NEWS")])
def test_a_replaced_row_stays_saved_beside_the_newcomer_until_its_own_window_ends(db, type, name):
    tags = named_tags(db, type)
    db("SELECT t.pass('3 days')"), db("INSERT INTO tag VALUES (%s, 'new') ON CONFLICT DO NOTHING", name)
    tags.rescan()
    assert column(db, REASONS) == "new:rescan old:replaced"
    assert db.rows("SELECT key, row ->> 'email' FROM graphprune.saved_rows WHERE row ? 'email'") == [
        ("news", "a@example.com")
    ]
    db("INSERT INTO post VALUES ('news')")
    assert (tags.rows(), db.rows("TABLE follower")) == ("new", [])
    tags.collect("4 days")
    assert db.rows("TABLE graphprune.saved_rows") == []


@pytest.mark.parametrize("type, name", [("text", "news"), ("citext", "NEWS")])
def test_an_operator_gets_a_replaced_row_back_whole_once_its_key_is_free(db, type, name):
    tags = named_tags(db, type)
    db("INSERT INTO tag VALUES (%s, 'new')", name)
    assert column(db, REASONS) == "old:replaced"
    assert "duplicate key" in db.json("restore", "--graph", tags.name, "--key", "news", status=1)["errors"][0]
    db("DELETE FROM tag")
    assert (tags.restore("news"), tags.rows(), db("SELECT email FROM follower")) == (["news"], "old", "a@example.com")


@pytest.mark.parametrize("kind, newcomer", [("declared", "(65, 'other')"), ("named", "(1, 'A')")])
def test_neither_a_write_nor_the_last_look_rescues_a_replaced_row(db, kind, newcomer):
    tags = graph_of(db, kind)
    tags.bury("A")
    db(f"INSERT INTO tag VALUES {newcomer}; DELETE FROM tag")
    tags.use("A")
    assert (tags.collect("1 day"), tags.saved(), tags.faults()) == ("", "A", [])
    assert (tags.collect("7 days"), tags.saved()) == ("", "")


def test_a_row_that_has_lost_only_its_name_is_still_wanted_under_its_key(db):
    tags = graph_of(db, "named")
    db("CREATE TABLE pinned (what bigint PRIMARY KEY)"), Table(db, "tag").attach("--uses pinned.what")
    tags.bury("A"), db("INSERT INTO tag VALUES (1, 'A')"), quickly(db, "INSERT INTO pinned VALUES (65)")
    tags.collect("8 days")
    assert (tags.saved(), len(tags.faults())) == ("A", 1)


BOBS_UPLOAD = "SELECT setval('blobs_id_seq', 1, false); INSERT INTO blobs (file) VALUES ('bob')"
AFTERWARDS = {
    "at once": lambda blog: None,
    "erased": lambda blog: blog.db("DELETE FROM graphprune.deleted WHERE reason = 'replaced'"),
    "a day later": lambda blog: blog.after("1 day"),
    "collected too": lambda blog: blog.blobs.rescan(),
}


@pytest.mark.parametrize("afterwards", AFTERWARDS)
@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_no_older_row_comes_back_pointing_at_a_stranger_under_the_same_number(db, seen, afterwards):
    blog = Blog(db)
    blog.delete_posts()
    db(BOBS_UPLOAD) if seen else quickly(db, BOBS_UPLOAD)
    AFTERWARDS[afterwards](blog)
    db("INSERT INTO posts VALUES (1), (2)")
    report = db.json("restore", "--wanted", status=1)
    assert report["restored"] == ["2"] and "given to another row" in report["errors"][0]
    assert "cannot come back now: it points at 1 of public.blobs" in why(db, "public.attachments", 1)


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_a_row_whose_number_a_stranger_took_is_still_wanted_by_its_source(db, seen):
    blog = Blog(db)
    blog.delete_posts()
    stranger = "INSERT INTO posts VALUES (1), (3); INSERT INTO attachments VALUES (1, 'Post', 3, NULL)"
    db(stranger) if seen else quickly(db, stranger)
    blog.after("8 days"), blog.after("1 day"), blog.after("1 day")
    assert (blog.saved(), blog.listed()) == (("1", "1"), "two")
    db("DELETE FROM attachments")
    assert db.json("restore", "--wanted")["restored"] == ["1"] and blog.live() == ("1", "1")


def test_a_row_that_used_the_stranger_comes_back_to_it(db):
    blog = Blog(db)
    blog.delete_posts()
    db(f"{BOBS_UPLOAD}; INSERT INTO posts VALUES (3); INSERT INTO attachments VALUES (3, 'Post', 3, 1)")
    db("DELETE FROM posts"), blog.after("2 hours"), blog.after("2 hours")
    assert (blog.attachments.restore(3), column(db, "SELECT file FROM blobs")) == (["3"], "bob")


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "unseen"])
def test_a_row_from_a_backup_is_no_stranger(db, seen):
    blog = Blog(db)
    blog.delete_posts()
    load = "INSERT INTO posts VALUES (1); INSERT INTO blobs VALUES (1, 'one')"
    db(load) if seen else quickly(db, load)
    assert db.json("restore", "--wanted")["restored"] == ["1"]
    blog.after("8 days")
    assert (blog.live(), blog.listed()) == (("1", "1"), "two")


def test_older_rows_may_point_at_a_replaced_row_again_once_it_is_back(db):
    blog = Blog(db)
    blog.delete_posts(), db(BOBS_UPLOAD), db("UPDATE blobs SET id = 9")
    assert (blog.blobs.restore(1), blog.attachments.restore(1)) == (["1"], ["1"])


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_an_owned_row_is_not_dropped_or_changed_because_what_it_uses_was_replaced(db, action):
    db(f"""CREATE TABLE tag (id int PRIMARY KEY, about text); CREATE TABLE post (tag int PRIMARY KEY REFERENCES tag);
        CREATE TABLE color (name text PRIMARY KEY);
        CREATE TABLE style (tag int PRIMARY KEY REFERENCES tag, color text UNIQUE REFERENCES color ON DELETE {action});
        INSERT INTO tag VALUES (1, 'news'); INSERT INTO color VALUES ('red'); INSERT INTO style VALUES (1, 'red')""")
    tags = Table(db, "tag", "about").attach("--owns style.tag")
    colors = Table(db, "color", "name").attach("--uses style.color")
    tags.rescan(), colors.rescan()
    db("INSERT INTO color VALUES ('red'); DELETE FROM color")
    assert db.json("restore", "--graph", tags.name, "--key", "1", status=1)["restored"] == []
    assert (colors.restore("red"), tags.restore(1), db.rows("TABLE style")) == (["red"], ["1"], [(1, "red")])
