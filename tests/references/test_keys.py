"""How a key is shown and given. tests/pgtap/core has what may be a key."""

import pytest

from tests.references.tables import Table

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
