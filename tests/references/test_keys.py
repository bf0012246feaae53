"""What may be a table's key, and how such a key is shown and given."""

import pytest

from tests.graphs import graph_of
from tests.references.tables import Table, column

UUID = "a0000000-0000-0000-0000-000000000000"


@pytest.mark.parametrize(
    "types, values, key, spelled_otherwise",
    [
        (["integer", "bigint"], "7, 42", "(7,42)", "(07, 42)"),
        (["bytea"], r"'\x00ff'", r"\x00ff", r"\x00FF"),
        (["uuid", "text", "bytea"], rf"""'{UUID}', 'a, "b"\', '\x5c'""", rf'({UUID},"a, ""b""\\","\\x5c")', None),
        (["text", "text"], "'', 'NULL'", '("",NULL)', '("","NULL")'),
    ],
    ids=["integers", "bytea", "three types", "empty text"],
)
def test_a_key_is_shown_and_given_as_postgresql_prints_it(db, types, values, key, spelled_otherwise):
    columns = ", ".join(f"k{n} {type} NOT NULL" for n, type in enumerate(types))
    names = ", ".join(f"k{n}" for n in range(len(types)))
    db(f"""ALTER DATABASE {db.conn.info.dbname} SET bytea_output = escape;
        CREATE TABLE thing ({columns}, name text DEFAULT 'A', UNIQUE ({names}));
        CREATE TABLE part ({columns}, PRIMARY KEY ({names}), FOREIGN KEY ({names}) REFERENCES thing ({names}));
        INSERT INTO thing VALUES ({values})""")
    db.reconnect()
    things, given = Table(db, "thing", "name").attach(), spelled_otherwise or key
    assert db("SELECT key FROM graphprune.unused('public.thing')") == key
    db("SELECT graphprune.enqueue('public.thing', keys => %s)", [given])
    assert (things.collect(), db("SELECT key FROM graphprune.deleted")) == ("", key)
    assert key.replace("\\", "\\\\").replace('"', '\\"') in db.cli("deleted", "--graph", things.name, "--json").stdout
    assert things.restore(given) == [key]
    assert things.rescan() == ""
    db(f"INSERT INTO part VALUES ({values})")
    assert things.collect() == "A"
    db("DELETE FROM part")
    assert things.collect() == ""


def test_a_declared_use_may_hold_bytea_keys(db):
    db("CREATE TABLE blob (hash bytea PRIMARY KEY, name text); CREATE TABLE file (one bytea UNIQUE, many bytea[])")
    blobs = Table(db, "blob", "name").attach("--uses file.one --uses file.many")
    db(r"""INSERT INTO blob VALUES ('\x00', 'A'), ('', 'B'), ('\xff', 'C');
        INSERT INTO file VALUES ('\x00', ARRAY['', '\xff']::bytea[]); DELETE FROM file""")
    assert blobs.collect() == ""
    db(r"INSERT INTO file VALUES ('', ARRAY['\xff'::bytea])")
    assert blobs.rescan() == "B C"


def test_what_is_no_key_of_two_columns_restores_nothing(db):
    graph = graph_of(db, "two_columns")
    graph.bury("A")
    wrong = ["65", "7,65", "(7)", "(7,65,1)", "(65,7)", "(7,)", "(x,65)", '("7,65)', "()"]
    answers = db.rows("SELECT * FROM graphprune.restore('public.tag', %s)", wrong)
    assert dict(answers) == dict.fromkeys(wrong, "nothing is saved under this key")


def test_one_column_cannot_be_declared_to_hold_a_key_of_two(db):
    graph_of(db, "two_columns")
    db("CREATE TABLE said (n bigint PRIMARY KEY, word text UNIQUE)")
    assert "TABLE.COLUMN=ENTITY_COLUMN" in Table(db, "tag").refusal("--uses said.n")
    Table(db, "tag").attach("--uses said.word=name")


@pytest.mark.parametrize("columns", ["id integer UNIQUE", "id integer NOT NULL", "id date PRIMARY KEY"])
def test_a_table_whose_key_is_missing_nullable_or_of_another_type_is_refused(db, columns):
    db(f"CREATE TABLE thing ({columns}); CREATE TABLE part (thing integer PRIMARY KEY)")
    assert "key" in Table(db, "thing").refusal("--uses part.thing")
    assert column(db, "SELECT name FROM graphprune.graphs") == "public"


def test_a_graph_keeps_the_key_it_was_attached_with_and_stops_if_that_is_no_longer_unique(db):
    graph = graph_of(db, "declared")
    db("ALTER TABLE tag ADD CONSTRAINT once UNIQUE (id), DROP CONSTRAINT tag_pkey, ADD PRIMARY KEY (name)")
    Table(db, "tag").attach()
    graph.doom("A"), graph.settle()
    assert db("SELECT key FROM graphprune.deleted") == "65"
    graph.doom("B")
    db("ALTER TABLE tag DROP CONSTRAINT once")
    assert graph.is_stopped() and graph.faults() and graph.entities() == "B"
