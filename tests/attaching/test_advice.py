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
    said = db.cli("attach", "photos").stderr
    for index in re.findall("CREATE INDEX .*", said):
        db(index)
    db.json(*shlex.split(re.search("graphprune (attach .*)", said)[1]))
    assert Table(db, "photos").rescan() == "1 2 3"


def test_a_numeric_column_is_a_suspect_too(db):
    db(f"{PHOTOS}; CREATE TABLE notes (photo_id numeric)")
    refused = db.cli("attach", "photos")
    assert refused.returncode == 1 and "notes.photo_id" in refused.stderr
    db.json("attach", "photos", "--uses", "notes.(trim_scale(photo_id)::text)")
    db("INSERT INTO notes VALUES (2.0)")
    assert Table(db, "photos").rescan() == "2"
