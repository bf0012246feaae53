"""A host's migration fails no write and loses no used row, even on a connection with our triggers' plans cached."""

import json
import re

import psycopg
import pytest

from graphprune.db.database import SQL
from tests.support import until
from tests.survival.site import DEFERRED

DROP_KEYS = """
    DO $$ DECLARE k record; BEGIN
        FOR k IN SELECT * FROM pg_constraint WHERE contype = 'f' AND connamespace = '{schema}'::regnamespace LOOP
            EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', k.conrelid::regclass, k.conname);
        END LOOP;
    END $$;
"""
PARTITIONED = """
    CREATE TABLE {schema}.events (day integer, subject {type} REFERENCES {entities}) PARTITION BY LIST (day);
    CREATE INDEX ON {schema}.events (subject);
    CREATE TABLE {schema}.day1 PARTITION OF {schema}.events FOR VALUES IN (1);
    CREATE TABLE {schema}.day2 PARTITION OF {schema}.events FOR VALUES IN (2);
    SELECT graphprune.attach({graph})
"""


MIGRATIONS = {
    "rename a use's column": ("ALTER TABLE {uses} RENAME {column} TO renamed", {"column": "renamed"}),
    "rename the key": ("ALTER TABLE {entities} RENAME id TO renamed", {"id": "renamed"}),
    "rename the item": ("ALTER TABLE {uses} RENAME {item} TO renamed", {"item": "renamed"}),
    "rename a keeping column": ("ALTER TABLE {schema}.pins RENAME pinned TO renamed", {}),
    "rename an array": ("ALTER TABLE {drafts} RENAME {array} TO renamed", {"array": "renamed"}),
    "rename the uses": ("ALTER TABLE {uses} RENAME TO renamed", {"uses": "renamed"}),
    "rename the drafts": ("ALTER TABLE {drafts} RENAME TO renamed", {"drafts": "renamed"}),
    "rename the entities": ("ALTER TABLE {entities} RENAME TO renamed", {"entities": "renamed"}),
    "retype the bank": ("ALTER TABLE {entities} ALTER bank_id TYPE varchar(9)", {}),
    "retype the item": (DROP_KEYS + "ALTER TABLE {uses} ALTER {item} TYPE text", {}),
    "retype an array": ("ALTER TABLE {drafts} ALTER {array} TYPE text[]", {}),
    "retype the key": (DROP_KEYS + "ALTER TABLE {entities} ALTER id TYPE text", {}),
    "retype a use's column": (DROP_KEYS + "ALTER TABLE {uses} ALTER {column} TYPE text", {}),
    "drop a keeping column": ("ALTER TABLE {schema}.pins DROP pinned, ALTER note SET DEFAULT ''", {}),
}


@pytest.mark.parametrize("name", MIGRATIONS)
def test_no_write_fails_and_no_used_row_goes_after_a_migration(g, name):
    migration, names = MIGRATIONS[name]
    g.write("A B"), g.add("D"), g("INSERT INTO {drafts} VALUES (ARRAY[{D}::{type}])"), g.release("D")
    g(migration)
    g = g.changed(**names)
    g.write("M N")
    if g.is_stopped():
        assert g.faults() and g.entities() == "A B D M N"
    else:
        assert g.settle() == "A M"


@pytest.mark.parametrize("name", [name for name in MIGRATIONS if name.startswith(("rename", "drop"))])
def test_a_table_graph_follows_renames_once_the_hints_are_followed(blog, name):
    migration, names = MIGRATIONS[name]
    blog.write("A B"), blog(migration)
    g = blog.changed(**names)
    g.write("M N")
    if g.faults():
        g.follow_hints()
    assert g.settle() == "A M"
    g.use("N")
    assert g.entities() == "A M N"


@pytest.mark.parametrize(
    "migration",
    [
        "ALTER TABLE app.memory_links RENAME link_type TO kind",
        "ALTER TABLE app.memory_links DROP bank_id",
        "ALTER TABLE app.memory_links ALTER bank_id TYPE integer USING 1",
        "ALTER TABLE app.memory_links ALTER link_type TYPE integer USING 1",
        "ALTER TABLE app.entity_cooccurrences DROP entity_id_2",
        "ALTER TABLE app.entity_cooccurrences RENAME entity_id_2 TO second",
        DROP_KEYS
        + "ALTER TABLE app.entity_cooccurrences DROP CONSTRAINT smaller_id_is_first, ALTER entity_id_2 TYPE text",
    ],
)
def test_pairs_and_links_stay_writable_after_a_migration_which_is_reported(app, migration):
    app.add("A B")
    app("INSERT INTO app.entity_cooccurrences VALUES ({A}, {B})")
    app("INSERT INTO app.memory_links VALUES ({U}, {V}, 'temporal', 1, 'b')")

    def rewrite():
        for table in ("app.entity_cooccurrences", "app.memory_links"):
            app(f"""
                CREATE TEMP TABLE rows AS TABLE {table}; DELETE FROM {table}; INSERT INTO {table} TABLE rows;
                DROP TABLE rows;
                UPDATE app.entity_cooccurrences SET entity_id_1 = entity_id_1
            """)
            assert app(f"SELECT count(*) FROM {table}") == 1

    rewrite(), app(migration), rewrite()
    assert app.faults() and app.is_stopped()


@pytest.mark.parametrize("type", ["varchar(200)", "varchar", "app.bank"])
def test_collection_goes_on_when_the_bank_becomes_another_kind_of_text(app, type):
    app.write("A B"), app(f"CREATE DOMAIN app.bank AS text; ALTER TABLE app.entities ALTER bank_id TYPE {type}")
    app.write("M N")
    assert (app.faults(), app.settle()) == ([], "A M")


def test_a_key_can_be_widened_and_collection_goes_on(blog):
    blog.write("A B")
    blog("""
        ALTER TABLE {entities} ALTER id TYPE bigint; ALTER TABLE {uses} ALTER tag_id TYPE bigint;
        ALTER TABLE {drafts} ALTER tag_ids TYPE bigint[]; ALTER TABLE blog.pins ALTER pinned TYPE bigint;
        INSERT INTO {entities} VALUES (5e9, 'b', 'W'); INSERT INTO {uses} VALUES (1, 5e9);
        DELETE FROM {uses} WHERE tag_id = 5e9
    """)
    blog.write("M N")
    if blog.faults():
        blog.follow_hints()
    assert blog.settle() == "A M"


def test_every_column_and_table_can_be_retyped_and_dropped(g):
    g(PARTITIONED), g("ALTER TABLE {schema}.pins ALTER CONSTRAINT pin DEFERRABLE; SELECT graphprune.attach({graph})")
    g.write("A B")
    g("ALTER TABLE {entities} ALTER id TYPE {type}; ALTER TABLE {schema}.events ALTER subject TYPE {type}")
    g("ALTER TABLE {schema}.pins ALTER pinned TYPE {type}; ALTER TABLE {uses} ALTER {column} TYPE {type}")
    g(
        "ALTER TABLE {schema}.events DROP subject; ALTER TABLE {schema}.pins DROP pinned;"
        "ALTER TABLE {uses} DROP {column}"
    )
    g("INSERT INTO {schema}.events VALUES (1); UPDATE {schema}.events SET day = 2; DELETE FROM {schema}.events")
    g("INSERT INTO {schema}.pins VALUES (''); UPDATE {schema}.pins SET note = 'x'; TRUNCATE {schema}.pins, {uses}")
    g("DROP TABLE {uses}, {schema}.pins, {schema}.events; DROP TABLE {entities} CASCADE")
    g("INSERT INTO {drafts} VALUES (ARRAY[{A}::{type}]); DELETE FROM {drafts}; DROP TABLE {drafts}")
    assert "does not exist" in g.faults()[0][0]


@pytest.mark.parametrize("watched_by_rows", [False, True])
def test_a_renamed_schema_keeps_its_settings_backlog_and_saved_rows(g, watched_by_rows):
    if watched_by_rows:
        g(PARTITIONED)
    g("UPDATE graphprune.graphs SET grace = '7 minutes' WHERE name = {graph}")
    g.create("S"), g("SELECT graphprune.enqueue({graph}, keys => ARRAY[{S}])"), g.settle()
    g.write("A B"), g("ALTER SCHEMA {schema} RENAME TO renamed")
    g = g.changed(schema="renamed")
    g.write("M N")
    assert g("SELECT grace::text FROM graphprune.graphs WHERE name = {graph}") == "00:07:00"
    assert (g.faults(), g.settle()) == ([], "A M")
    g.use("S")
    assert g.entities() == "A M S"


def test_two_schemas_that_swap_names_keep_their_own_graphs(app):
    app("SELECT graphprune.create_graph('next'); UPDATE graphprune.graphs SET paused = true WHERE name = 'next'")
    app.write("A B")
    app("ALTER SCHEMA app RENAME TO old; ALTER SCHEMA next RENAME TO app; ALTER SCHEMA old RENAME TO next")
    assert app.db.rows("SELECT name FROM graphprune.graphs WHERE paused") == [("app",)]
    assert app.changed(schema="next").settle() == "A"


@pytest.mark.parametrize("migration", ["RENAME TO label", "SET SCHEMA public"])
@pytest.mark.usefixtures("memory")
def test_a_renamed_table_keeps_its_settings_and_backlog(blog, migration):
    blog("UPDATE graphprune.graphs SET grace = '7 minutes' WHERE name = {graph}")
    blog.write("A B"), blog("INSERT INTO {drafts} VALUES (ARRAY[{A}::integer])"), blog.release("A")
    blog(f"ALTER TABLE blog.tag {migration}")
    g = blog.changed(entities="label") if "RENAME" in migration else blog.changed(schema="public")
    assert g("SELECT grace::text FROM graphprune.graphs WHERE name = {graph}") == "00:07:00"
    assert (g.faults(), g.settle()) == ([], "A")


def test_a_table_that_takes_the_name_of_the_entities_is_not_mistaken_for_them(blog):
    blog.write("A B"), blog.settle()
    blog("ALTER TABLE blog.tag RENAME TO label; CREATE TABLE blog.tag (LIKE blog.label INCLUDING ALL)")
    blog.create("A B")
    g = blog.changed(entities="label")
    g.release("A")
    if g.faults():
        g.follow_hints()
    assert (g.settle(), blog.entities()) == ("", "A B")
    g.use("B")
    assert g.entities() == "B"


def test_a_use_can_become_a_partition_of_a_new_table(g):
    g.add("A G"), g("INSERT INTO {schema}.pins VALUES ({A}, 'a'), ({G}, 'g')"), g.release("A G"), g.settle()
    g("""
        CREATE TABLE {schema}.all_pins (pinned {type} REFERENCES {entities} ON DELETE CASCADE, note text)
        PARTITION BY LIST (note);
        CREATE INDEX ON {schema}.all_pins (pinned);
        ALTER TABLE {schema}.all_pins ATTACH PARTITION {schema}.pins DEFAULT;
        DELETE FROM {schema}.all_pins WHERE note = 'g'
    """)
    if g.family == "table":
        g.follow_hints()
    assert g.settle() == "A"
    g("DELETE FROM {schema}.all_pins")
    assert g.settle() == ""


def test_a_partition_can_be_added_by_a_role_that_does_not_own_graphprune(g, other):
    g(PARTITIONED), g.add("A G")
    g.db.superuser(
        g.sql("""
            ALTER TABLE {schema}.events OWNER TO other; GRANT ALL ON SCHEMA {schema} TO other;
            GRANT REFERENCES ON {entities} TO other
        """)
    )
    g("GRANT SELECT ON {schema}.events TO PUBLIC", other)
    g("CREATE TABLE {schema}.day3 PARTITION OF {schema}.events FOR VALUES IN (3)", other)
    g("CREATE TABLE {schema}.day4 (subject {type}, day integer)", other)
    g("ALTER TABLE {schema}.events ATTACH PARTITION {schema}.day4 FOR VALUES IN (4)", other)
    g("INSERT INTO {schema}.events VALUES (3, {A}), (3, {G}); UPDATE {schema}.events SET day = 4", other)
    g.release("A G")
    assert (g.settle(), g.faults()) == ("A G", [])
    g("UPDATE {schema}.day4 SET subject = {A}", other)
    assert g.settle() == "A"


@pytest.mark.parametrize("change", ["DROP TABLE {schema}.day2", "TRUNCATE {schema}.day2", "TRUNCATE {schema}.events"])
def test_what_a_lost_partition_used_is_collected_or_reported(g, change):
    g(PARTITIONED), g.add("A G"), g("INSERT INTO {schema}.events VALUES (2, {G})"), g.release("G")
    assert g.settle() == "A G"
    g(change)
    if g.family == "table":
        g.follow_hints()
    assert (g.settle(), g.faults()) == ("A", [])


def test_a_detached_partition_keeps_its_entities_through_its_own_key(g):
    g(PARTITIONED), g.add("A G"), g("INSERT INTO {schema}.events VALUES (2, {A}), (2, {G})"), g.release("G")
    g("ALTER TABLE {schema}.events DETACH PARTITION {schema}.day2"), g.release("A")
    assert g.settle() == "A G"
    if g.faults():
        g.follow_hints()
    g("DELETE FROM {schema}.day2 WHERE subject = {G}")
    assert g.settle() == "A"

    g("ALTER TABLE {schema}.events ATTACH PARTITION {schema}.day2 FOR VALUES IN (2)")
    if g.faults():
        g.follow_hints()
    assert g.settle() == "A"
    g("DELETE FROM {schema}.events")
    assert g.settle() == ""


def test_a_migration_can_update_rows_and_then_alter_a_table_with_a_deferred_key(g):
    g(DEFERRED), g.add("A"), g("INSERT INTO {schema}.pins VALUES ({A})")
    g("BEGIN; UPDATE {schema}.pins SET note = 'x'; ALTER TABLE {schema}.pins ALTER note SET NOT NULL; COMMIT")
    assert g.faults() == []


@pytest.mark.parametrize("first", ["SELECT", "ALTER TABLE {schema}.pins DROP CONSTRAINT pin"])
def test_a_migration_can_insert_rows_and_then_alter_the_table_once_all_constraints_are_immediate(g, first):
    g(DEFERRED), g.add("A")
    g(f"BEGIN; {first}; INSERT INTO {{schema}}.pins VALUES ({{A}}); SET CONSTRAINTS ALL IMMEDIATE")
    g("ALTER TABLE {schema}.pins ADD extra integer; COMMIT")
    assert g("SELECT count(*) FROM {schema}.pins WHERE extra IS NULL") == 1


@pytest.mark.usefixtures("memory")
def test_a_delete_does_not_wait_for_a_reindex_of_the_entities(g):
    g.write("A B")
    g("BEGIN; REINDEX TABLE {entities}", g.db.session())
    g("SET lock_timeout = '1 ms'"), g.release("A")
    g("DELETE FROM app.memory_units")
    assert g("SELECT count(*) FROM {uses}") == 0


def test_a_writer_that_has_deleted_does_not_deadlock_with_a_migration_of_the_entities(g, background):
    g.write("A B"), g("CREATE TABLE {schema}.log (line text)")
    writer, migration = g.db.session(), g.db.session()
    writer("BEGIN"), g.release("A", writer)
    g("BEGIN; ALTER TABLE {schema}.log ADD extra integer", migration)
    inserting = background(g, "INSERT INTO {schema}.log VALUES (''); COMMIT", writer)
    until(lambda: g.db.is_blocked(writer))
    g("SET LOCAL lock_timeout = '1 ms'; ALTER TABLE {entities} ADD extra integer; COMMIT", migration)
    inserting.result()
    assert g.settle() == ""


@pytest.mark.parametrize("half", [0, 1])
def test_other_columns_are_ignored_whatever_they_are_called(g, half):
    """Each table gets a column for every identifier in our SQL, which leaves out comments, sentences and functions.

    They are tried a half at a time, because a table can have only 1,600 columns.
    """
    code = " ".join(path.read_text() for part in ("functions", "memory") for path in (SQL / part).rglob("*.sql"))
    code = re.sub(r"--.*|'[^'A-Z\n]*(?: [a-z]+){3}[^'A-Z\n]*'|\w+\(|SET \w+ =", "", code)
    system = {"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid", "tag_id", "tag_ids"}
    words = sorted({*re.findall(r"\b[a-z][a-z0-9_]*\b", code), "new", "old", "found", "tg_op", "tg_argv"} - system)
    words = words[half::2]
    g(PARTITIONED)
    tables = g.db.rows(
        "SELECT oid::regclass::text FROM pg_class "
        "WHERE relnamespace = %s::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition",
        g.schema,
    )
    for (table,) in tables:
        own = g.db("SELECT array_agg(attname::text) FROM pg_attribute WHERE attrelid = %s::regclass", table)
        g.db(f"ALTER TABLE {table} " + ", ".join(f'ADD "{word}" point' for word in words if word not in own))
    g("UPDATE graphprune.graphs SET keep = '{label} = ''K''' WHERE name = {graph}")

    g.write("A B"), g.add("C K"), g.release("K")
    g(
        "INSERT INTO {schema}.events VALUES (1, {B}); UPDATE {schema}.events SET subject = {A};"
        "DELETE FROM {schema}.events"
    )
    if g.family == "schema":
        g("""
            INSERT INTO app.entity_cooccurrences VALUES ({A}, {C});
            UPDATE app.unit_entities SET unit_id = {V} WHERE entity_id = {C};
            UPDATE app.memory_units SET event_date = now();
            INSERT INTO app.memory_links VALUES ({U}, {V}, 'temporal', 1, 'b'); DELETE FROM app.memory_links
        """)
    g.create("S"), g("SELECT graphprune.rescan({graph})"), g.wait()
    assert g("SELECT count(*) FROM graphprune.unused({graph})") == 3
    assert g("SELECT sum(orphan_entities) FROM graphprune.audit({graph})") == 2
    g("CALL graphprune.drain({graph})")
    assert (g.settle(), g.faults()) == ("A C K", [])
    g.use("S")
    assert g.entities() == "A C K S"
    if g.family == "schema":
        assert g("SELECT count(*) FROM app.entity_cooccurrences") == 0
        assert g("SELECT count(*) FROM app.memory_links") == 1
        for text in ("first", "second"):
            unit = {"text": text, "entities": ["A", "Y"], "event_date": "2026-01-01", "embedding": [1, 0]}
            g.db("SELECT graphprune.write_document('app', 'b', 'd', %s)", json.dumps([{"text": text, "units": [unit]}]))
        assert (g.entities(), g("SELECT count(*) FROM app.chunks")) == ("A C K S Y", 1)
        g("SELECT graphprune.delete_document('app', 'b', 'd')")
        assert g.settle() == "A C K S"


def test_a_partition_that_is_half_detached_keeps_its_entities(g):
    """Queries of its parent no longer see it, and it has no key of its own yet."""
    g(PARTITIONED), g.add("P"), g("INSERT INTO {schema}.events VALUES (2, {P})"), g.release("P")
    reader, migration = g.db.session(), g.db.session()
    g("BEGIN; TABLE {schema}.events", reader)
    migration("SET lock_timeout = '10 ms'")
    with pytest.raises(psycopg.errors.LockNotAvailable):
        g("ALTER TABLE {schema}.events DETACH PARTITION {schema}.day2 CONCURRENTLY", migration)
    reader("COMMIT")
    assert g.is_stopped() and g.entities() == "P"
    g.follow_hints()
    assert g.settle() == "P"
