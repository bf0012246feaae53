"""What comes back is what was deleted, whatever its type and whatever the connections' settings."""

import subprocess

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from psycopg.sql import quote

from tests.undo.hosts import add_trigger

TYPES = """
    CREATE SCHEMA elsewhere;
    CREATE TYPE elsewhere.mood AS ENUM ('NULL', 'so, "so"', '');
    CREATE DOMAIN elsewhere.share AS float8 DEFAULT 0.5 CHECK (VALUE BETWEEN 0 AND 1);
    CREATE TYPE elsewhere.both AS (day date, words text[]);
"""
text = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8) | st.sampled_from(
    ["NULL", "\\'", "{}"]
)
small = st.integers(-400, 400)


def one_of(*values):
    return st.sampled_from(values)


def array_with_bounds(low, items):
    return f"[{low}:{low + len(items) - 1}]={{{','.join(items)}}}"


# By column type, values as a client with default settings would write them.
VALUES = {
    "text": text,
    "char(4)": one_of("a", " a ", ""),
    "boolean": one_of("t", "f"),
    "json": one_of("null", '{"b": 1,  "a": 1.50, "b": 2}', '"\\u0000"', " [ 1e400 ] ", '"\\u00e9"'),
    "jsonb": one_of("null", '"null"', "1.500", '{"a": null}', '"a\\\\b"', "[]"),
    "float8": st.floats().map(repr),
    "float4": st.floats(width=32).map(repr),
    "numeric": one_of("1.500", "NaN", "Infinity", "1e-40"),
    "money": one_of("1234.56", "-0.01"),
    "bytea": st.binary(max_size=8).map(lambda data: "\\x" + data.hex()),
    "bit varying": one_of("", "0010"),
    "integer[]": st.builds(array_with_bounds, small, st.lists(one_of("1", "NULL"), min_size=1, max_size=3))
    | one_of("{}", "[0:1][-2:-1]={{1,2},{3,4}}"),
    "text[]": one_of('{NULL,"NULL",""," ","\\\\"}', "{}"),
    "float8[]": st.floats().map(lambda number: f"{{{number!r}}}"),
    "interval": st.builds("{} mons {} days {}.000001 seconds".format, small, small, small),
    "date": st.dates().map(str) | one_of("infinity", "0044-03-15 BC"),
    "timestamp": st.datetimes().map(str),
    "timestamptz": st.datetimes().map("{}+00".format) | one_of("-infinity", "2026-10-25 00:30+00", "1900-01-01+00"),
    "timetz": one_of("24:00+00", "01:02:03.000004-09:30"),
    "daterange": one_of("empty", "[2026-01-02,2026-03-04)", "(,)"),
    "point": st.floats(allow_nan=False).map(lambda number: f"({number!r},0.1)"),
    "inet": one_of("10.0.0.1", "10.0.0.1/8"),
    "xml": one_of("two <a/> <b/>", "<a>\n</a>"),
    "regclass": one_of("pg_class", "public.shelf", "graphprune.graphs"),
    "elsewhere.mood": one_of("NULL", 'so, "so"', ""),
    "elsewhere.share": st.floats(0, 1).map(repr),
    "elsewhere.both": one_of("(,)", '(2026-01-02,"{a,NULL}")'),
}
SETTINGS = {
    "datestyle": one_of("SQL, DMY", "Postgres, MDY", "German"),
    "intervalstyle": one_of("sql_standard", "iso_8601", "postgres_verbose"),
    "timezone": one_of("Asia/Kolkata", "Europe/Amsterdam", "America/St_Johns"),
    "extra_float_digits": one_of("-15", "0"),
    "bytea_output": one_of("escape"),
    "xmloption": one_of("document"),
    "array_nulls": one_of("off"),
    "standard_conforming_strings": one_of("off"),
    "backslash_quote": one_of("off"),
    "transform_null_equals": one_of("on"),
    "quote_all_identifiers": one_of("on"),
    "client_encoding": one_of("LATIN1"),
    "search_path": one_of("", "elsewhere, graphprune"),
}
rows = st.lists(st.tuples(*(st.none() | values | values for values in VALUES.values())), min_size=1, max_size=4)
connection = st.fixed_dictionaries({}, optional=SETTINGS)
COLUMNS = ", ".join(f"c{n}" for n in range(len(VALUES)))
# Also in binary, so that no output setting can hide a difference. A dump changes the OIDs that some types have there.
BINARY = ", ".join(f"x.c{n}" for n, name in enumerate(VALUES) if name != "regclass" and "elsewhere" not in name)
CONTENTS = f"SELECT record_send(ROW({BINARY})), x::text FROM (TABLE thing UNION ALL TABLE part) x ORDER BY 2"


def prepare(db):
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(VALUES))
    generated = "serial integer GENERATED ALWAYS AS IDENTITY, double integer GENERATED ALWAYS AS (2 * serial) STORED"
    db(f"""{TYPES}
        CREATE TABLE thing (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, {generated}, {columns});
        CREATE TABLE part (id integer PRIMARY KEY REFERENCES thing, {generated}, {columns});
        CREATE TABLE shelf (thing integer PRIMARY KEY REFERENCES thing);
        SELECT graphprune.attach_table('thing', owns => '{{part.id}}')""")


def connect(db, options):
    session = db.session()
    for name, value in options.items():
        session("SELECT set_config(%s, %s, false)", name, value)
    return session


def write_and_collect(db, values, options):
    """Returns the keys."""
    for row in values:
        db(f"""WITH new AS (INSERT INTO thing ({COLUMNS}) VALUES ({", ".join(map(quote, row))}) RETURNING id, {COLUMNS})
            INSERT INTO part (id, {COLUMNS}) TABLE new""")
    keys, contents = db("SELECT array_agg(id::text) FROM thing"), db.rows(CONTENTS)
    db("SELECT graphprune.enqueue('public.thing', keys => %s)", keys)
    with connect(db, options).conn as collector:
        collector.execute("SELECT graphprune.prune_batch('public.thing')")
    assert db.rows(CONTENTS) == []
    return keys, contents


def bring_back(db, keys, options, rescue):
    with connect(db, options).conn as conn:
        if rescue:
            conn.execute("INSERT INTO public.shelf SELECT unnest(%s::integer[])", [keys])
        else:
            errors = conn.execute("SELECT max(error) FROM graphprune.restore('public.thing', %s)", [keys])
            assert errors.fetchone() == (None,)


def quickly(examples):
    return settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def test_a_restore_or_a_rescue_gives_back_exactly_what_was_deleted(db):
    prepare(db)
    # Beside a trigger of the host's, each value is also read a second time, and then compared.
    add_trigger(db, "BEFORE INSERT ON thing", "NULL")

    @seed(0)
    @quickly(20)
    @given(rows, connection, connection, st.booleans())
    def check(values, collector, restorer, rescue):
        db("DELETE FROM shelf; DELETE FROM part; DELETE FROM thing")
        keys, contents = write_and_collect(db, values, collector)
        bring_back(db, keys, restorer, rescue)
        assert db.rows(CONTENTS) == contents

    check()


def test_also_across_a_dump(db, bare, pg_dump):
    prepare(db)
    written = []

    @seed(1)
    @quickly(12)
    @given(rows, connection)
    def write(values, collector):
        written.append(write_and_collect(db, values, collector))

    write()
    dump = subprocess.run([pg_dump, db.dsn], capture_output=True, check=True).stdout
    subprocess.run(
        [pg_dump.with_name("psql"), "-Xqv", "ON_ERROR_STOP=1", bare.dsn], input=dump, capture_output=True, check=True
    )
    for n, (keys, _) in enumerate(written):
        bring_back(bare, keys, {"datestyle": "German", "intervalstyle": "sql_standard"}, rescue=n % 2)
    assert sorted(bare.rows(CONTENTS)) == sorted(row for _, contents in written for row in contents)


@pytest.mark.parametrize(
    "setting",
    [
        "standard_conforming_strings = off",
        "quote_all_identifiers = on",
        "array_nulls = off; SET transform_null_equals = on; SET intervalstyle = sql_standard",
    ],
)
def test_a_graph_is_collected_listed_and_restored_under_an_odd_setting(graph, db, setting):
    session, rule = db.session(), "note = 'mine'"
    db(graph.adding("E") + f"ALTER TABLE {graph.table} ADD migrated integer")
    session(f"SET {setting}")
    session("UPDATE graphprune.graphs SET keep = %s WHERE name = %s", rule, graph.name)
    assert db("SELECT keep FROM graphprune.graphs WHERE name = %s", graph.name) == rule
    session("SELECT graphprune.rescan(%s)", graph.name)
    assert session("SELECT key FROM graphprune.unused(%s)", graph.name) == graph.key("E")
    session("CALL graphprune.drain(%s, no_grace => true)", graph.name)
    assert session("SELECT key FROM graphprune.deleted") == graph.key("E")
    session("SELECT graphprune.restore(%s, since => '-infinity')", graph.name)
    assert (graph.entities(), session("SELECT max(problem) FROM graphprune.problems")) == ("E", None)
