"""How a reference is written, and what is said about one that is written wrongly."""

import shlex

import psycopg
import pytest

from tests.graphs import attach
from tests.references.tables import Table

TABLES = """
    CREATE TABLE asset (id integer PRIMARY KEY, md5 text UNIQUE, size integer, of_type text, of integer);
    CREATE TABLE post (id integer PRIMARY KEY, pic integer, kind text, n smallint, body jsonb, day date, "Digest" text);
    CREATE INDEX ON post (pic); CREATE INDEX ON asset (of)
"""
EXAMPLE = "follows.target_id WHERE target_type = 'Tag'"
INDEXABLE = "what CREATE INDEX accepts"
SOURCE_EXAMPLE = "taggable_id=posts.id WHERE taggable_type = 'Post'"

# What is typed, the place that the error points at, and the right thing that it shows.
WRONG = {
    "uses": [
        ("", "from here on: ''", EXAMPLE),
        ("post", "'post' is not written as TABLE.COLUMN", "posts.tag_id"),
        ("post.", "from here on: '.'", EXAMPLE),
        ("a.b.post.pic", "'a.b.post.pic' is not written as", "posts.tag_id"),
        ("post.pic, post.n", "from here on: ', post.n'", EXAMPLE),
        ("post(pic)", "from here on: '(pic)'", EXAMPLE),
        ('post."pic', "from here on: '.\"pic'", EXAMPLE),
        ("posts.pic", "table public.posts does not exist", "SCHEMA.TABLE"),
        ('"Post".pic', '"Post" does not exist', "did you mean public.post?"),
        ("post.pick", "has no column pick", "its columns are id, pic,"),
        ("post.Digest=md5", "has no column digest", 'did you mean "Digest"?'),
        ("post.kind=", "from here on: '='", "posts.md5=md5"),
        ("post.kind==md5", "from here on: '==md5'", "posts.md5=md5"),
        ("post.kind=asset.md5", "'asset.md5' is not written as COLUMN", "as in md5"),
        ("post.kind=sha", "asset has no column sha", "its columns are id, md5,"),
        ("post.pic=md5", "cannot hold values of public.asset.md5", "a use is a key"),
        ("post.pic=size", "by size, which is not unique by itself", "name the key, or a column that is unique"),
        ("post.body", "post.body has type jsonb", "TABLE.COLUMN:$.tags[*].id"),
        ("post.body:", "'' is not a JSON path", "$.tags[*].id"),
        ("post.body:tags", "'tags' is not a JSON path", "$.tags[*].id"),
        ("post.body:$.pic=md5", "'$.pic=md5' is not a JSON path", "TABLE.COLUMN=ENTITY_COLUMN:"),
        ("post.body:$.pic WHERE kind = a", 'kind = a cannot be a condition on public.post: column "a"', INDEXABLE),
        ("post.pic:$.pic", "post.pic has type integer", "JSON with a path"),
        ("post.pic WHERE", "from here on: 'WHERE'", EXAMPLE),
        ("post.pic kind = 'a'", "from here on: 'kind = ''a'''", EXAMPLE),
        ("post.pic WHERE kind = Tag", 'column "tag" does not exist', INDEXABLE),
        ('post.pic WHERE kind = "Tag"', 'column "Tag" does not exist', INDEXABLE),
        ("post.pic WHERE kind = 'Tag", "kind = 'Tag cannot be a condition", INDEXABLE),
        ("post.pic WHERE kind = NULL", "kind = NULL cannot be a condition on public.post: it can never", INDEXABLE),
        ("post.pic WHERE n = 1 AND n = 2", "it can never be true", INDEXABLE),
        ("post.pic WHERE n", "it has type smallint", INDEXABLE),
        ("post.pic WHERE n = 1; SELECT 1", "n = 1; SELECT 1 cannot be a condition", INDEXABLE),
        ("post.pic WHERE day < now()", "must be marked IMMUTABLE", INDEXABLE),
        ("post.(pic", "from here on: '.(pic'", EXAMPLE),
        ("post.()", "from here on: '.()'", EXAMPLE),
        ("post.(pic,)", "from here on: '.(pic,)'", EXAMPLE),
        ("(pic)", "is not written as TABLE.COLUMN", "posts.tag_id"),
        ("post.(pic, n)", "(pic, n) cannot name public.asset.id, which has one column", "one term for each"),
        ("post.(pic +)", "pic + cannot be a term", INDEXABLE),
        ("post.(7)", "(7) reads no column", "keep rule"),
        ("post.(pic + random()::integer)", "must be marked IMMUTABLE", INDEXABLE),
        ("post.((SELECT max(id) FROM asset))", "cannot use subquery", INDEXABLE),
        ("post.(unnest(ARRAY[pic]))", "set-returning functions are not allowed", INDEXABLE),
        ("post.(CASE WHEN post IS NULL THEN pic END)", "it reads the whole row", INDEXABLE),
        ("post.(day + 1)", "has type date, which cannot hold integer keys", "a use is a key"),
        ("post.pic WHERE sort = 'a'", "post has no column sort", "its columns are"),
        ("post.pic WHERE n = 'a'", "compares n, of type smallint, with 'a'", "one of its values"),
        ("post.pic WHERE n = 99999", "compares n, of type smallint, with '99999'", "one of its values"),
        ("asset.id", "is the key itself", "keys of other rows"),
    ],
    "owns": [
        ("post.body:$.pic", "post.body has neither a foreign key nor one key", "give --uses"),
        ("post.(pic + 1)", "has an expression", "give --owns plain columns"),
        ("post.pic WHERE n > 1", "is an expression, so its rows cannot be owned", "COLUMN = CONSTANT"),
    ],
    "sources": [
        ("post.id", "'post.id' is not written as COLUMN=TABLE.COLUMN", SOURCE_EXAMPLE),
        ("of=post", "'post' is not written as TABLE.COLUMN", "posts.tag_id"),
        ("post.id=of", "'post.id=of' is not written as COLUMN=TABLE.COLUMN", SOURCE_EXAMPLE),
        ("of=post.body:$.id", "is not written as COLUMN=TABLE.COLUMN", SOURCE_EXAMPLE),
        ("of=post.id WHERE kind = 'a'", "asset has no column kind", "its columns are"),
        ("of=post.id WHERE of_type = Post", "of_type = Post cannot be a condition on public.asset", INDEXABLE),
        ("(of_type::integer)=post.id", "the index that a source needs would then fail a write", INDEXABLE),
        ("(of_type::jsonb -> 'a')=post.id", "it may raise an error", INDEXABLE),
        ("(graphprune.matches(of_type, 'a'))=post.id", "it may raise an error", INDEXABLE),
        ("of=post.day", "asset.of has type integer, which cannot hold keys", "its key's type"),
    ],
}


def test_a_wrong_reference_gets_an_error_that_points_at_the_place_and_shows_a_right_one(db):
    db(TABLES)
    unhelpful = {}
    for argument, cases in WRONG.items():
        for typed, place, right in cases:
            with pytest.raises(psycopg.Error) as raised:
                attach(db, "asset", **{argument: [typed]})
            error = raised.value.diag
            said = f"{error.message_primary} {error.message_detail} {error.message_hint}"
            if place not in said or right not in said:
                unhelpful[typed] = said
    assert unhelpful == {}
    assert db("SELECT count(*) FROM graphprune.graphs WHERE name = 'public.asset'") == 0


def test_the_command_prints_the_place_and_the_right_form(db):
    db(TABLES)
    said = Table(db, "asset").refusal("--uses 'post.pic WHERE kind = Tag'")
    assert "kind = Tag cannot be a condition" in said and INDEXABLE in said


CONSTANTS = [
    "it's",
    "100% %s %1$I %L",
    "App\\Models\\Post\\",
    '$body$ $$ {a,b} "c"',
    "' OR true --",
    "",
    "a:$ where b = 1",
]


@pytest.mark.parametrize("strings_conform", ["on", "off"])
def test_a_constant_stays_a_value(db, strings_conform):
    db(TABLES)
    db(f"ALTER DATABASE {db.conn.info.dbname} SET standard_conforming_strings = {strings_conform}")
    db.reconnect()
    literals = ["'" + constant.replace("'", "''") + "'" for constant in CONSTANTS]
    options = [f"--uses=post.pic WHERE kind = {literal}" for literal in literals]
    options += [f"--uses=post.body:$.pic WHERE kind = {literal}" for literal in literals]
    options += [f"--uses=post.(n + 0) WHERE kind IN ({literal}, 'x')" for literal in literals]
    options += [f"--source=of=post.id WHERE of_type = {literal}" for literal in literals]
    assets = Table(db, "asset").attach(shlex.join(options))
    for n, kind in enumerate([*CONSTANTS, "other"]):
        db("INSERT INTO asset (id, of_type, of) VALUES (%s, %s, 100)", n, kind)
        db("INSERT INTO post (id, pic, kind) VALUES (%s, %s, %s)", n, n, kind)
    db("INSERT INTO post (id) VALUES (100); DELETE FROM post WHERE id = 100")
    assert assets.collect() == "0 1 2 3 4 5 6 7"
    db("DELETE FROM post")
    assert (assets.collect(), assets.problems()) == ("7", "")
    db("INSERT INTO post (id, pic, kind) VALUES (1, 2, %s), (2, 3, 'other')", CONSTANTS[2])
    assert assets.rows() == "2 7"


def test_every_name_may_be_quoted(db):
    db("""CREATE SCHEMA "a.b";
        CREATE TABLE "a.b"."My Tags" ("%s" int PRIMARY KEY, "x=y" text UNIQUE, "it's" int, "e" int);
        CREATE TABLE "t:u" ("a where b" text, "say ""hi"" %I" boolean, "$1" int PRIMARY KEY);
        CREATE INDEX ON "t:u" ("a where b"); CREATE INDEX ON "a.b"."My Tags" ("it's")""")
    use = 'public."t:u" . "a where b" = "x=y" where "say ""hi"" %I"=TRUE'
    source = '"it\'s"=public."t:u"."$1" WHERE E = -1'
    tags = Table(db, '"a.b"."My Tags"', '"x=y"')
    tags.name = attach(db, tags.table, uses=[use], sources=[source], outbox='"x=y"')
    db("""INSERT INTO "a.b"."My Tags" VALUES (1, 'A', 9, -1), (2, 'B', 9, -1), (3, 'C', 9, 0);
        INSERT INTO "t:u" VALUES ('A', true, 1), ('B', false, 2), (NULL, NULL, 9); DELETE FROM "t:u" WHERE "$1" = 9""")
    assert tags.collect() == "A C"
    db("""UPDATE "t:u" SET "say ""hi"" %I" = true""")
    assert (tags.rows(), tags.problems()) == ("A B C", "")
