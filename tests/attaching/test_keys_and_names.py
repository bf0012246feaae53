"""A table is collected whatever the type of its key, and however its names are spelled."""

import pytest
from psycopg.sql import SQL, Identifier

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems, values


@pytest.mark.parametrize(
    "key_type, use_type, live, dead",
    [
        ("smallint", "smallint", "1", "-32768"),
        ("integer", "bigint", "1", "11"),
        ("bigint", "integer", "10", "0"),
        ("bigint", "bigint", "9223372036854775806", "9223372036854775807"),
        ("uuid", "uuid", "ffffffff-ffff-ffff-ffff-ffffffffffff", "00000000-0000-0000-0000-000000000000"),
        ("text", "text", "NULL", ""),
        ("text", "varchar(40)", "é", "{\"a\",'b'}\\ %s $$;\n--"),
        ("varchar(9)", "text", "a", "a "),
        ("char(4)", "char(4)", "ab", "abc"),
        ('text COLLATE "C"', 'text COLLATE "POSIX"', "A", "a"),
        ("positive", "integer", "1", "2"),
    ],
)
def test_any_integer_uuid_or_text_key_is_collected_rescanned_and_rescued(db, key_type, use_type, live, dead):
    db(f"""
        CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0);
        CREATE TABLE tag (code {key_type} PRIMARY KEY, name text);
        CREATE TABLE post_tag (post integer, tag_code {use_type} PRIMARY KEY REFERENCES tag)
    """)
    db("INSERT INTO tag VALUES (%s, 'live'), (%s, 'dead')", live, dead)
    db("INSERT INTO post_tag VALUES (2, %s), (1, %s)", live, dead)
    assert attach(db) == "public.tag"
    drop_post(db)
    assert left(db) == "live"
    assert db.rows("SELECT key FROM graphprune.deleted") == [(dead,)]

    db("INSERT INTO post_tag VALUES (1, %s)", dead)
    assert left(db) == "dead live"

    db("TRUNCATE post_tag; SELECT graphprune.rescan('public.tag')")
    db("CALL graphprune.drain(no_grace => true, batch_size => 1)")
    assert values(db, "tag") == set()


@pytest.mark.parametrize(
    "schema, table, key, use, column",
    [
        ("select", "table", "order", "user", "from"),
        ("a.b", "c.d", "e:f", "g:h.i", "j:$.k"),
        ("it's", 'say "no"', "%s %I %1$s", "$$ $body$ $sql$;", "\\'); DROP TABLE t; --"),
        ("new", "old", "new", "old_rows", "old"),
        ("g", "e", "key", "u", "keys"),
        ("日本", "タグ\n\x1b[31m", "é" * 31, "x" * 63, "y" * 63),
    ],
    ids=["keywords", "separators", "quotes", "trigger words", "aliases", "long and unprintable"],
)
@pytest.mark.parametrize("declared", [False, True])
def test_names_stay_text(db, schema, table, key, use, column, declared):
    names = {"s": [schema], "t": [schema, table], "k": [key], "u": [schema, use], "c": [column]}
    names["ref"] = [schema, use, column]

    def spelled(text):
        return SQL(text).format(**{field: Identifier(*parts) for field, parts in names.items()}).as_string(db.conn)

    db(spelled("CREATE SCHEMA {s}; CREATE TABLE {t} ({k} integer PRIMARY KEY, name text)"))
    db(spelled("CREATE TABLE {u} ({c} integer PRIMARY KEY" + (")" if declared else " REFERENCES {t})")))
    db(spelled("INSERT INTO {t} VALUES (1, 'live'), (2, 'dead'), (3, 'moved'); INSERT INTO {u} VALUES (2), (3)"))
    graph = attach(db, spelled("{t}"), uses=[spelled("{ref}")] if declared else None)
    assert graph == f"{schema}.{table}"

    db(spelled("DELETE FROM {u} WHERE {c} = 2; UPDATE {u} SET {c} = 1"))
    assert sorted(db.rows("SELECT key FROM graphprune.unused(%s)", graph)) == [("2",), ("3",)]
    assert left(db, spelled("{t}")) == "live"
    db(spelled("INSERT INTO {u} VALUES (2)"))
    assert (left(db, spelled("{t}")), problems(db)) == ("dead live", [])


def test_the_plan_sends_no_control_character_to_the_terminal(db):
    db("""CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE "[red]\x1b[2J" (x int PRIMARY KEY REFERENCES tag)""")
    plan = db.cli("attach", "tag").stdout
    assert "[red]" in plan and "\x1b" not in plan
