"""Static checks of every routine, the generated ones too, against tables that have all the optional parts."""

import re
from collections import Counter

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.usefixtures("memory")


EVERY_SHAPE_OF_MEMORY = """
    ALTER TABLE memory_links ADD entity_id uuid REFERENCES entities;
    CREATE TABLE invalidated_memory_units (bank_id text, entity_ids uuid[]);
    CREATE TABLE entity_maintenance_queue (bank_id text, entity_id uuid);
    CREATE TABLE graph_maintenance_queue (bank_id text, unit_id uuid);
    SELECT graphprune.attach('public');
"""
EVERY_SHAPE = """
    CREATE TABLE tag (id int PRIMARY KEY, slug text UNIQUE, day date, parent int REFERENCES tag, UNIQUE (slug, day));
    CREATE TABLE post (
        later int REFERENCES tag INITIALLY DEFERRED, by_slug text REFERENCES tag (slug), day date,
        plain bigint, many int[], doc jsonb, raw json, FOREIGN KEY (by_slug, day) REFERENCES tag (slug, day));
    CREATE TABLE part (tag int REFERENCES tag) PARTITION BY HASH (tag);
    CREATE TABLE label (tag int PRIMARY KEY REFERENCES tag);
    CREATE INDEX ON tag (parent); CREATE INDEX ON post (later); CREATE INDEX ON post (by_slug);
    CREATE INDEX ON post (plain); CREATE INDEX ON part (tag);
    SELECT graphprune.attach_table(
        'tag', uses => '{post.plain, post.many, post.doc:$.tags, post.raw:$.tags}', owns => '{label.tag}')
"""
ROUTINE_FILES = [*(ROOT / "sql/functions").rglob("*.sql"), *(ROOT / "sql/memory").rglob("*.sql")]
OURS = "pronamespace = 'graphprune'::regnamespace"
GENERATED = "pronamespace = 'graphprune_private'::regnamespace"


def findings(db):
    checker = db.session(db.admin_dsn)
    # Entry points choose their graph at run time, so the checker needs one on their path.
    for (routine,) in checker.rows(f"SELECT oid::regprocedure::text FROM pg_proc WHERE {OURS} OR {GENERATED}"):
        checker(f"ALTER ROUTINE {routine} RESET search_path")
    # A function of several triggers is checked as the one that has the most transition tables.
    return checker.rows(f"""
        SELECT f.proname, c.lineno, c.message
        FROM pg_proc f
        JOIN pg_language l ON l.oid = f.prolang AND l.lanname = 'plpgsql'
        LEFT JOIN LATERAL (
            SELECT * FROM pg_trigger WHERE tgfoid = f.oid ORDER BY num_nulls(tgoldtable, tgnewtable) LIMIT 1
        ) t ON true,
            plpgsql_check_function_tb(
                f.oid, coalesce(t.tgrelid, 0), oldtable => t.tgoldtable, newtable => t.tgnewtable,
                anyelememttype => 'graphprune.counters', fatal_errors => false, extra_warnings => false) c
        -- Later versions of the checker warn of these. They take every EXECUTE as volatile, and format() as stable.
        WHERE ({OURS} OR {GENERATED})
          AND c.message !~ '^routine is marked as (STABLE, .* is VOLATILE|IMMUTABLE, .* is STABLE)$'
    """)


@pytest.mark.parametrize("needs_memory", [False, True], ids=["the core alone", "with agent memory"])
def test_every_routine_passes_plpgsql_check(server, needs_memory):
    _, db = server
    if needs_memory:
        db(EVERY_SHAPE_OF_MEMORY)
    assert db("SELECT to_regclass('graphprune._lost_postings') IS NOT NULL") == needs_memory
    db(EVERY_SHAPE)
    assert db(f"SELECT count(*) FROM pg_proc WHERE {GENERATED}") > 15
    db.superuser("CREATE EXTENSION plpgsql_check")
    # Functions in plain SQL are checked by PostgreSQL itself, when they are made again with checking on.
    for (source,) in db.rows(f"SELECT pg_get_functiondef(oid) FROM pg_proc WHERE {OURS} AND prolang = 14"):
        db(source)
    assert not (found := findings(db)), "\n".join(map(str, found))

    db("CREATE FUNCTION graphprune._wrong() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN nonsense FROM tag; END'")
    assert {name for name, *_ in findings(db)} == {"_wrong"}


def test_each_routine_has_one_source_and_a_caller(db):
    sources = "".join(path.read_text() for path in ROUTINE_FILES)
    defined = Counter(re.findall(r"CREATE OR REPLACE (?:FUNCTION|PROCEDURE) graphprune\.(\w+)", sources))
    hooks = Counter({name for name in defined if name.startswith("_hook_")})
    defined -= hooks
    assert defined == Counter(name for (name,) in db.rows(f"SELECT proname FROM pg_proc WHERE {OURS}"))
    assert set(defined.values()) == {1}

    sources += (ROOT / "sql/install.sql").read_text()
    uses = Counter(re.findall(r"\w+", sources + "".join(p.read_text() for p in (ROOT / "python_client").rglob("*.py"))))
    assert [name for name in defined if name.startswith("_") and uses[name] < 2 + hooks[name]] == []


def test_each_public_routine_is_in_the_file_of_its_name(db):
    files = {path.stem for path in ROUTINE_FILES}
    assert {name for (name,) in db.rows(f"SELECT proname FROM pg_proc WHERE {OURS} AND proname !~ '^_'")} <= files


def test_public_routines_have_a_comment_and_a_fixed_path_and_none_is_open_to_public(db):
    # attach_table only reads its caller's path, and hands it on.
    assert (
        db.rows(f"""
        SELECT proname FROM pg_proc
        WHERE {OURS} AND (
            has_function_privilege('public', oid, 'EXECUTE')
            OR left(proname, 1) <> '_' AND obj_description(oid) IS NULL
            OR (prosecdef OR left(proname, 1) <> '_' AND prokind = 'f' AND proname <> 'attach_table')
                AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE)
    """)
        == []
    )
