"""Uses by name, uses under a condition, and keys that are held as text."""

import pytest

from tests.graphs import graph_of
from tests.references.tables import Table, column, pages


@pytest.fixture
def named(db):
    return graph_of(db, "named")


def test_a_post_keeps_the_asset_whose_digest_it_has(db):
    db("""CREATE TABLE media_assets (id serial PRIMARY KEY, md5 varchar(32) UNIQUE);
        CREATE TABLE uploads (asset integer PRIMARY KEY REFERENCES media_assets);
        CREATE TABLE posts (md5 text UNIQUE)""")
    assets = Table(db, "media_assets", "md5").attach("--uses posts.md5=md5")
    db("""INSERT INTO media_assets (md5) VALUES ('a'), ('b'), (NULL); INSERT INTO uploads VALUES (1), (2), (3);
        INSERT INTO posts VALUES ('a'), (NULL); DELETE FROM uploads""")
    assert (assets.garbage(), assets.collect()) == (2, "a")
    db("UPDATE posts SET md5 = 'b' WHERE md5 = 'a'")
    assert (assets.collect(), db("SELECT id FROM media_assets")) == ("b", 2)


@pytest.mark.parametrize(
    "kind, path, value",
    [("varchar[]", "", "'{{{}}}'"), ("jsonb", ":$.tags", """jsonb_build_object('tags', '{{{}}}'::text[])""")],
    ids=["array", "json"],
)
def test_a_list_of_names_keeps_and_rescues_each(db, kind, path, value):
    db(f"CREATE TABLE tags (id serial PRIMARY KEY, name text UNIQUE); CREATE TABLE posts (tag_names {kind})")
    tags = Table(db, "tags", "name").attach(f"--uses posts.tag_names=name{path}")
    db(f"INSERT INTO tags (name) VALUES ('a'), ('b'), ('c'); INSERT INTO posts VALUES ({value.format('a,b,c')})")
    db(f"UPDATE posts SET tag_names = {value.format('a,NULL,unknown')}")
    assert tags.collect() == "a"
    db(f"INSERT INTO posts VALUES ({value.format('c,c')})")
    assert (tags.rows(), tags.saved()) == ("a c", "b")


def test_a_name_is_compared_as_its_column_compares(db):
    db("""CREATE EXTENSION citext; CREATE TABLE tags (id serial PRIMARY KEY, name citext UNIQUE);
        CREATE TABLE posts (tag citext PRIMARY KEY)""")
    tags = Table(db, "tags", "name").attach("--uses posts.tag=name")
    db("INSERT INTO tags (name) VALUES ('Red'), ('Blue'); INSERT INTO posts VALUES ('RED'), ('BLUE')")
    db("DELETE FROM posts WHERE tag = 'blue'")
    assert (tags.collect(), tags.rescan()) == ("Red", "Red")
    db("INSERT INTO posts VALUES ('bLuE')")
    assert tags.rows() == "Blue Red"


@pytest.mark.parametrize("write", ["INSERT INTO tag VALUES (1, 'A')", "UPDATE tag SET name = 'A' WHERE name = 'C'"])
def test_a_row_that_the_host_writes_under_a_saved_name_replaces_the_saved_one(named, db, write):
    named.bury("A B"), named.create("C")
    db(write)
    assert db.rows("SELECT row ->> 'name' FROM graphprune.deleted WHERE reason = 'replaced'") == [("A",)]


def test_an_entity_that_is_renamed_while_it_waits_stays_until_a_rescan(named, db):
    named.doom("A", ago="10 minutes")
    db("UPDATE tag SET name = 'X'; UPDATE tag SET name = 'Y'; INSERT INTO tag VALUES (1, 'A')")
    assert named.settle() == "A Y"
    named("SELECT graphprune.rescan({graph})")
    assert named.settle() == ""


@pytest.mark.parametrize("forget", ["on", "off"])
def test_an_entity_that_takes_the_name_of_one_that_waits_does_not_go_in_its_place(named, db, forget):
    named.add("A"), named.create("B"), named.settle()
    db(f"BEGIN; SET LOCAL graphprune.forget = {forget}; DELETE FROM tagged; COMMIT")
    db("UPDATE tag SET name = 'X' WHERE name = 'A'; UPDATE tag SET name = 'A' WHERE name = 'B'")
    assert named.settle() == "A X"


def test_an_entity_that_is_renamed_away_from_its_uses_goes_at_a_rescan_and_one_that_they_follow_stays(named, db):
    named.add("A B"), named.create("C")
    db("UPDATE tag SET name = name || '2'; UPDATE tagged SET tag_id = 'B2' WHERE tag_id = 'B'")
    assert named.settle() == "A2 B2 C2"
    named("SELECT graphprune.rescan({graph})")
    assert named.settle() == "B2"


def test_two_entities_that_swap_names_swap_their_uses(named, db):
    named.add("A"), named.doom("B")
    db("UPDATE tag SET name = 'X' WHERE id = 65; UPDATE tag SET name = 'A' WHERE id = 66")
    db("UPDATE tag SET name = 'B' WHERE id = 65")
    named("SELECT graphprune.rescan({graph})")
    assert (named.settle(), db("SELECT id FROM tag")) == ("A", 66)


def test_an_entity_that_is_being_renamed_to_a_used_name_stays(named, db):
    named.doom("A"), named.use("B")
    writer = db.session()
    writer("BEGIN; UPDATE tag SET name = 'B'")
    assert named.collect() == "A"
    writer("COMMIT")
    assert named.settle() == "B"


@pytest.mark.parametrize("change", ["RENAME name TO title", "DROP name", "DROP CONSTRAINT tag_name_key"])
def test_no_change_to_the_named_column_loses_a_used_entity(named, db, change):
    named.add("A"), named.enqueue("A")
    db(f"ALTER TABLE tag {change}; INSERT INTO tagged VALUES ('w', 'A')")
    named.wait(), named.try_batch()
    assert db("SELECT count(*) FROM tag") == 1
    assert "RENAME" in change or named.faults()


def test_a_name_that_is_declared_later_rescues_what_is_saved_already(db):
    tags = graph_of(db, "immediate")
    tags.bury("A B")
    db("CREATE TABLE said (word text PRIMARY KEY)")
    Table(db, "tag").attach("--uses said.word=name")
    db("INSERT INTO said VALUES ('B')")
    assert tags.entities() == "B"


def test_writing_a_name_costs_the_same_however_many_rows_are_saved(named, db):
    named.bury("A")
    writes = [named.using("A"), named.using("unknown"), "INSERT INTO tag VALUES (1, 'A')"]
    few = [pages(db, write, "graphprune_private") for write in writes]
    db("""INSERT INTO tag SELECT i, i, repeat('x', 500) FROM generate_series(1000, 6000) i;
        SELECT graphprune.rescan('public.tag')""")
    assert named.collect("2 hours") == ""
    many = [pages(db, write, "graphprune_private") for write in writes]
    assert all(0 < after < before + 100 for before, after in zip(few, many, strict=True)), (few, many)


@pytest.fixture
def followed(db):
    db("""CREATE TYPE target AS ENUM ('Tag', 'Topic', 'User'); CREATE TABLE tags (id integer PRIMARY KEY);
        CREATE TABLE follows (target_type target, target_id bigint); CREATE INDEX ON follows (target_type, target_id);
        INSERT INTO tags VALUES (1), (2), (3);
        INSERT INTO follows VALUES ('Tag', 1), ('Topic', 2), ('User', 3), (NULL, 3), ('Tag', 9e12)""")
    return Table(db, "tags").attach("""--uses "follows.target_id WHERE target_type = 'Tag'" """)


def test_only_rows_that_meet_the_condition_keep_lose_and_rescue(followed, db):
    db("DELETE FROM follows WHERE target_type = 'User'")
    assert (followed.collect(), followed.garbage()) == ("1 2 3", 2)
    assert followed.rescan() == "1"
    db("INSERT INTO follows VALUES ('User', 3); UPDATE follows SET target_type = 'Tag' WHERE target_id = 2")
    db("UPDATE follows SET target_type = 'User' WHERE target_id = 1")
    assert followed.collect() == "2"


def test_conditions_on_one_column_add_up_and_ignore_takes_them_all_back(followed, db):
    followed.attach("""--uses "follows.target_id WHERE target_type = 'Topic'" """)
    assert followed.rescan() == "1 2"
    db("CREATE TABLE pins (pinned integer PRIMARY KEY REFERENCES tags)")
    followed.attach("--ignore follows.target_id")
    assert (followed.rescan(), db("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'follows'::regclass")) == ("", 0)


def test_a_constant_that_its_column_no_longer_accepts_stops_the_graph_and_fails_no_write(followed, db):
    db("SELECT graphprune.enqueue('public.tags', keys => '{1}'); ALTER TYPE target RENAME VALUE 'Tag' TO 'Label'")
    db.session()("INSERT INTO follows VALUES ('Label', 2); DELETE FROM follows WHERE target_id = 2")
    assert "with 'Tag', which it cannot hold" in followed.problems()
    assert db.cli("run", "--no-grace").returncode != 0 and followed.rows() == "1 2 3"


def test_a_text_column_holds_a_key_where_its_condition_says_so_and_no_value_fails_a_write(db):
    db("CREATE TABLE groups (id integer PRIMARY KEY); CREATE TABLE conditions (kind smallint, value text)")
    groups = Table(db, "groups").attach("--uses 'conditions.value WHERE kind = 0'")
    db("INSERT INTO groups SELECT generate_series(1, 6)")
    for value in ["1", " +02 ", "3.0", "0.4e1", "5.5", "", "six", "9" * 50, "1e999", "99999999999", "٦", None]:
        db("INSERT INTO conditions VALUES (0, %s), (1, '6')", value)
    assert groups.rescan() == "1 2 3 4"
    db("INSERT INTO conditions VALUES (0, '05'), (1, '6'); DELETE FROM conditions WHERE value = '3.0'")
    assert groups.collect() == "1 2 4 5"


def test_a_text_column_may_spell_a_uuid_in_any_way(db):
    db("CREATE TABLE tags (id uuid PRIMARY KEY, name text); CREATE TABLE settings (value varchar(40))")
    tags = Table(db, "tags", "name").attach("--uses settings.value")
    db("""INSERT INTO tags SELECT t.id(n), n FROM unnest('{J,K,L,M}'::text[]) n;
        INSERT INTO settings VALUES (upper(t.id('J')::text)), (replace(t.id('K')::text, '-', '')), ('x'),
            ('{' || t.id('L') || '}')""")
    assert tags.rescan() == "J K L"
    db("INSERT INTO settings VALUES (upper(t.id('M')::text)); DELETE FROM settings WHERE value LIKE '{%'")
    assert (tags.collect(), column(db, "SELECT count(*) FROM settings")) == ("J K M", "4")
