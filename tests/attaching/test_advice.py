"""Doing as a hint says never deletes a row that is named, and never fails a write."""

import re
import shlex

import pytest

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems
from tests.references.tables import Table

FOLLOWS = """
    CREATE TYPE kind AS ENUM ('tag', 'label');
    CREATE TABLE follow (target integer, kind kind, name text); CREATE INDEX ON follow (target);
    CREATE INDEX ON follow (name); INSERT INTO follow VALUES (2, 'tag', 'b')
"""


def hints(db):
    return db("SELECT string_agg(hint, ' ') FROM graphprune.problems WHERE graph = 'public.tag'")


@pytest.mark.parametrize(
    "use, migration",
    [
        ("follow.target", "ALTER TABLE follow ALTER target TYPE integer[] USING ARRAY[target]"),
        ("follow.target WHERE kind = 'tag'", "ALTER TYPE kind RENAME VALUE 'tag' TO 'Tag'"),
        ("follow.target WHERE kind = 'tag'", "ALTER TABLE follow DROP kind"),
        ("follow.name=name", "ALTER TABLE tag DROP CONSTRAINT tag_name_key"),
        ("follow.target", "ALTER TABLE post_tag DROP CONSTRAINT post_tag_tag_id_fkey"),
        ("follow.target", "CREATE TABLE later (old_target integer)"),
    ],
)
def test_no_hint_ignores_a_column_that_holds_keys_or_makes_a_column_unique(tags, use, migration):
    tags(FOLLOWS)
    attach(tags, uses=[use])
    tags(migration)
    assert not re.search("--ignore|UNIQUE", hints(tags))


def test_the_command_for_one_dropped_foreign_key_settles_the_others_too(tags):
    tags("CREATE TABLE pin (tag integer PRIMARY KEY REFERENCES tag)")
    attach(tags)
    tags("ALTER TABLE pin DROP CONSTRAINT pin_tag_fkey; ALTER TABLE post_tag DROP CONSTRAINT post_tag_tag_id_fkey")
    hint = tags("SELECT hint FROM graphprune.problems WHERE problem LIKE '%pin.tag is missing%'")
    tags.json(*shlex.split(hint.partition("as with graphprune ")[2]))
    assert hints(tags) is None


def test_a_use_that_lost_its_condition_is_mended_by_declaring_it_again(tags):
    tags(FOLLOWS)
    attach(tags, uses=["follow.target WHERE kind = 'tag'"])
    tags("ALTER TABLE follow DROP kind")
    attach(tags, uses=["follow.target"])
    drop_post(tags)
    assert (left(tags), problems(tags)) == ("a b unused", [])


def test_the_command_for_a_table_that_was_swapped_in_has_every_path(tags):
    tags("CREATE TABLE draft (body jsonb)")
    attach(tags, uses=["draft.body:$.a", "draft.body:$.b"])
    tags("ALTER TABLE draft RENAME TO old_draft; CREATE TABLE draft (body jsonb)")
    tags("""INSERT INTO draft VALUES ('{"a": 2, "b": 3}')""")
    tags.json(*shlex.split(re.search("graphprune (attach .*)", hints(tags))[1]))
    drop_post(tags)
    assert left(tags) == "a b c unused"


@pytest.mark.parametrize("use", ["checkpoints.version", "checkpoints.version=version"])
def test_a_use_of_a_part_of_the_key_is_told_to_name_all_of_it(db, use):
    db("""
        CREATE TABLE blobs (thread text, space text, channel text, version text,
            PRIMARY KEY (thread, space, channel, version));
        CREATE TABLE checkpoints (version text)
    """)
    said = db.cli("attach", "blobs", "--uses", use).stderr
    assert set(re.search(r"name all the columns \((.*?)\)", said)[1].split(", ")) == {
        *("thread", "space", "channel", "version")
    }
    assert "UNIQUE" not in said


@pytest.mark.parametrize("key, rest", [("workspace, id, shard", ["workspace", "shard"]), ("id", None)])
def test_the_plan_says_where_a_source_is_only_part_of_its_tables_key(db, key, rest):
    db(f"""
        CREATE TABLE passages (workspace text, id integer, shard integer, PRIMARY KEY ({key}));
        CREATE INDEX ON passages (id);
        CREATE TABLE facts (id integer PRIMARY KEY, chunk integer); CREATE INDEX ON facts (chunk)
    """)
    command = ["attach", "facts", "--source", "chunk=passages.id", "--dry-run"]
    assert db.json(*command)["references"][0]["rest_of_key"] == rest
    remark = "passages.id is only part of its table's key, which also has workspace, shard."
    assert (remark in db.cli(*command).stdout) == bool(rest)


@pytest.mark.parametrize(
    "line",
    [
        "attach tag --outbox name --outbox id",
        "attach tag --keep=true --keep=false",
        "attach tag --collect-never-used --no-collect-never-used",
        "restore --since 1h --since 1d",
        "run --budget 1 --budget=1",
    ],
)
def test_an_option_that_takes_one_value_is_wrong_usage_if_given_twice(tags, line):
    done = tags.cli(*line.split())
    assert done.returncode == 2 and "give it once" in done.stderr


def test_a_switch_may_be_repeated_and_a_value_may_look_like_an_option(tags):
    assert tags.json("attach", "tag", "--dry-run", "--dry-run", "--name", "--name")["graph"] == "--name"


PHOTOS = """
    CREATE TABLE photos (id integer PRIMARY KEY, path text UNIQUE, slug text UNIQUE);
    CREATE TABLE albums (cover integer PRIMARY KEY REFERENCES photos);
    INSERT INTO photos SELECT n, format('uploads/2026/picture%s.jpg', n), 's' || n FROM generate_series(1, 4) n
"""


@pytest.mark.parametrize(
    "name, values",
    [
        ("photo_ids", ["1,2", "[3]"]),
        ("photo_id", ["1", "{2, 3}"]),
        ("photo_id", ["s1", "s2", "3"]),
        (
            "body",
            [
                "see uploads/2026/picture1.jpg now",
                '<img src="https://cdn.example/uploads/2026/picture2.jpg?w=9">',
                "![](/uploads/2026/picture3.jpg)",
            ],
        ),
    ],
)
def test_the_printed_command_keeps_whatever_a_text_names(db, name, values):
    db(f"{PHOTOS}; CREATE TABLE notes ({name} text)"), db("INSERT INTO notes SELECT unnest(%s::text[])", values)
    follow_the_advice(db, "photos")
    assert Table(db, "photos").rescan() == "1 2 3"


def follow_the_advice(db, table):
    said = db.cli("attach", table).stderr
    for index in re.findall("CREATE INDEX .*", said):
        db(index)
    db.json(*shlex.split(re.search("graphprune (attach .*)", said)[1]))


def test_the_printed_command_keeps_a_path_or_a_digest_however_a_page_spells_it(db):
    digest = "0123456789abcdef" * 2
    pages = {
        "img/plain-01.png": '<img src="/m/img/plain-01.png">',
        "img/my photo.png": '<img src="img/my photo.png">',
        "img/a,b(1).png": '<img src="/m/img/a,b(1).png?w=1">',
        "img/query.png": '<img src="/resize?src=img/query.png&w=2">',
        "img/café 1.png": '<img src="/m/img/caf%C3%A9%201.png"> 100% %ff %00',
        "img/encoded.png": "/_next/image?url=%2Fimg%2Fencoded.png&w=2",
        "img/escaped.png": "&quot;img/escaped.png&quot;",
        "img/bare.png": "see:<img src=/m/img/bare.png/>",
        digest: f"/b/thumb-{digest}_2x.jpg",
    }
    db("CREATE TABLE uploads (path text PRIMARY KEY); CREATE TABLE pages (html text)")
    db("INSERT INTO uploads SELECT unnest(%s::text[])", [*pages, "img/unused.png"])
    db("INSERT INTO pages SELECT unnest(%s::text[])", list(pages.values()))
    follow_the_advice(db, "uploads")
    Table(db, "uploads", "path").rescan()
    assert db.rows("SELECT key FROM graphprune.deleted") == [("img/unused.png",)]


@pytest.mark.parametrize("type", ["uuid", "text"])
def test_the_printed_command_keeps_the_ids_of_a_tenant_that_stand_in_text(db, type):
    db(f"""
        CREATE TABLE assets (project integer, id {type}, n integer, PRIMARY KEY (project, id));
        INSERT INTO assets SELECT 7, md5(n::text)::uuid, n FROM generate_series(1, 4) n;
        CREATE TABLE cards AS
        SELECT project, concat(CASE n WHEN 2 THEN '/a/' END, id) AS asset_id FROM assets WHERE n < 3;
        CREATE TABLE notes AS SELECT project, format('<img src="/a/%s">', id) AS body FROM assets WHERE n = 3
    """)
    follow_the_advice(db, "assets")
    assert Table(db, "assets", "n").rescan() == "1 2 3"


def test_a_use_of_several_columns_is_mended_by_declaring_it_again_after_a_retype(db):
    db("""CREATE TABLE page (id integer PRIMARY KEY, project integer, slug text, UNIQUE (project, slug));
        CREATE TABLE link (project integer, slug text);
        INSERT INTO page VALUES (1, 7, 'a'), (2, 7, 'b'); INSERT INTO link VALUES (7, 'a')""")
    use = "--uses 'link.(project, slug)=(project, slug)'"
    Table(db, "page").attach(use)
    db("ALTER TABLE link ALTER project TYPE text")
    assert Table(db, "page").attach(use).rescan() == "1"


def test_a_numeric_column_is_a_suspect_too(db):
    db(f"{PHOTOS}; CREATE TABLE notes (photo_id numeric)")
    refused = db.cli("attach", "photos")
    assert refused.returncode == 1 and "notes.photo_id" in refused.stderr
    db.json("attach", "photos", "--uses", "notes.(trim_scale(photo_id)::text)")
    db("INSERT INTO notes VALUES (2.0)")
    assert Table(db, "photos").rescan() == "2"
