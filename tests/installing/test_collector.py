"""A collector collects with no right on the tables, and gets nothing else out of that."""

import re

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from graphprune.admin.install import install
from graphprune.db.database import SQL
from tests.installing.releases import TABLES_ONLY
from tests.installing.test_privileges import DEFAULTS, KEY_COLUMNS
from tests.support import until
from tests.undo.hosts import add_trigger
from tests.undo.test_secrecy import all_of

SECRET = "hush"
# The tag hush-1 is used, hush-2 is due, and hush-3 is in its grace.
TAGS = """
    CREATE TABLE tag (id text PRIMARY KEY, name text);
    CREATE TABLE post (tag_id text PRIMARY KEY REFERENCES tag);
    INSERT INTO tag SELECT 'hush-' || n, 'hush' FROM generate_series(1, 3) n; INSERT INTO post SELECT id FROM tag;
    SELECT graphprune.attach_table('tag');
    DELETE FROM post WHERE tag_id = 'hush-2'; SELECT t.pass('2 hours'); DELETE FROM post WHERE tag_id = 'hush-3'
"""
BATCH = """
    SELECT graphprune._run_batch_as_owner(id, 'prune', NULL, 10, false, NULL, false)::text
    FROM graphprune._attached WHERE name = 'public.tag'
"""
# A call of each public routine, and whether a collector and a monitor may make it.
CALLS = {
    "attach": ("SELECT graphprune.attach('{graph}')", False, False),
    "attach_table": ("SELECT graphprune.attach_table('{graph}', grace => '0')", False, False),
    "audit": ("SELECT * FROM graphprune.audit('{graph}')", False, False),
    "detach": ("SELECT graphprune.detach('{graph}')", False, False),
    "drain": ("CALL graphprune.drain('{graph}')", True, False),
    "enqueue": ("SELECT graphprune.enqueue('{graph}', keys => '{{1}}')", False, False),
    "grant_rights": ("SELECT graphprune.grant_rights(current_user::text, 'outbox')", False, False),
    "matches": ("SELECT graphprune.matches('a', 'a')", True, True),
    "pause": ("SELECT graphprune.pause('{graph}')", False, False),
    "prune_batch": ("SELECT graphprune.prune_batch('{graph}')", False, False),
    "rescan": ("SELECT graphprune.rescan('{graph}')", False, False),
    "restore": ("SELECT * FROM graphprune.restore('{graph}', since => '-infinity')", False, False),
    "resume": ("SELECT graphprune.resume('{graph}')", False, False),
    "unused": ("SELECT * FROM graphprune.unused('{graph}')", False, False),
    "why": ("SELECT * FROM graphprune.why('{graph}', '1')", False, False),
    "words": ("SELECT graphprune.words('a b'::text)", True, True),
}
VIEWS = dict.fromkeys(["graphs", "problems", "runs", "status"], True) | dict.fromkeys(
    ["deleted", "outbox", "saved_rows"], False
)
DEFINERS = """
    SELECT array_agg(proname::text ORDER BY proname) FROM pg_proc
    WHERE pronamespace::regnamespace::text ~ '^graphprune' AND prosecdef
      AND has_schema_privilege(%s, pronamespace, 'USAGE') AND has_function_privilege(%s, oid, 'EXECUTE')
"""


@pytest.fixture
def collector(db, cluster):
    """A collector's session. `heard` is every notice that it got."""
    db(TAGS)
    with cluster.stranger(db) as (name, dsn):
        db("SELECT graphprune.grant_rights(%s, 'collector')", name)
        session = db.session(dsn)
        session.name, session.dsn, session.heard = name, dsn, []
        session.conn.add_notice_handler(lambda notice: session.heard.append(all_of(notice)))
        yield session
        session.conn.close()


def tags(db):
    return db("SELECT string_agg(right(id, 1), '' ORDER BY id) FROM tag")


def is_allowed(session, statement):
    try:
        session(statement)
    except psycopg.errors.InsufficientPrivilege:
        return False
    except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
        # The database of 0.3.0 has a candidate that a host's trigger refuses, which only a batch can find out.
        assert re.search("permission denied|a candidate failed", str(refusal))
        return "permission denied" not in str(refusal)
    return True


@pytest.mark.parametrize("way", ["run", "worker", "drain"])
def test_it_collects_what_is_due_and_erases_what_has_expired(db, collector, way):
    collect = {
        "run": lambda: db.json("run", dsn=collector.dsn),
        "worker": lambda: None,
        "drain": lambda: collector("CALL graphprune.drain()"),
    }[way]
    worker = way == "worker" and db.worker(dsn=collector.dsn)
    collect()
    until(lambda: tags(db) == "13")
    assert db.json("status", "--check", dsn=collector.dsn)["saved"] == 1

    db("INSERT INTO post VALUES ('hush-3'); ALTER TABLE post ADD note text; SELECT t.pass('8 days')"), collect()
    until(lambda: db("SELECT count(*) FROM graphprune.deleted") == 0)
    if worker:
        worker.kill()
        assert "ERROR" not in worker.log and SECRET not in worker.log


@pytest.mark.usefixtures("memory")
def test_it_collects_agent_memory(db, collector):
    db("SELECT t.unit('u', 'A B'), t.drop('u')")
    worker = db.worker(dsn=collector.dsn)
    until(lambda: db("SELECT t.graph()") == "|" or "ERROR" in worker.log)
    worker.kill()
    assert "ERROR" not in worker.log


def test_it_sets_a_slow_candidate_aside(db, collector):
    add_trigger(db, "BEFORE DELETE ON tag", "PERFORM pg_sleep(1000)")
    report = db.json("run", "--graph=public.tag", "--batch-size=1", "--batch-timeout=3", dsn=collector.dsn, status=1)
    assert "too slow" in report["errors"][0] and db("SELECT sum(failing) FROM graphprune.status") == 1


def test_it_cannot_waive_the_grace(db, collector):
    assert "cannot waive" in db.json("run", "--no-grace", "--all", dsn=collector.dsn, status=1)["errors"][0]
    run = "'00000000-0000-0000-0000-000000000001'"
    assert not is_allowed(collector, "CALL graphprune.drain(no_grace => true)")
    assert db("SELECT count(*) FROM graphprune.runs") == 0
    collector(f"SELECT graphprune._announce('run', 'public.tag', NULL, {run}, '')")
    for private in (
        f"SELECT graphprune._step({run}, 10, now(), 10, '{{}}')",
        f"SELECT graphprune._set_aside({run}, 'prune', 1, now(), '', false)",
        "SELECT graphprune._run_batch(id, 'prune', NULL, 10, now()) FROM graphprune._attached",
    ):
        assert not is_allowed(collector, private)
    collector(BATCH.replace("false, NULL, false", "true, NULL, NULL")), collector(BATCH)
    assert tags(db) == "13"


def test_its_own_forget_reaches_no_graph(db, collector):
    """The host's trigger is deferred, so it fires after the batch has put the caller's setting back."""
    db("""
        CREATE TABLE colour (id int PRIMARY KEY); CREATE TABLE paint (colour_id int PRIMARY KEY REFERENCES colour);
        INSERT INTO colour VALUES (1); INSERT INTO paint VALUES (1); SELECT graphprune.attach_table('colour');
        CREATE FUNCTION unpaint() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM paint; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER unpaint AFTER DELETE ON tag INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION unpaint()
    """)
    collector("SET graphprune.forget = on"), collector("CALL graphprune.drain()"), collector("CALL graphprune.drain()")
    assert (tags(db), db("SELECT count(*) FROM paint"), db("SELECT count(*) FROM colour")) == ("13", 0, 1)
    assert db.rows("SELECT key FROM graphprune.deleted") == [("hush-2",)]


def test_every_setting_that_our_routines_read_is_cleared_for_its_batch():
    source = "".join(path.read_text() for path in SQL.rglob("*.sql") if path.parent.name != "install")
    cleared = re.search(r"FUNCTION graphprune._clear_our_settings.*?\$\$;", source, re.S)[0]
    read = set(re.findall(r"current_setting\('+graphprune\.(\w+)", source))
    assert "forget" in read and [name for name in read if f"'{name}'" not in cleared] == []


@pytest.mark.parametrize(
    "rule, setting",
    [
        (r"id ~ '-\d'", "standard_conforming_strings = off"),
        ("(name = NULL) IS NULL", "transform_null_equals = on"),
        ("date '01/02/2000' < '2000-01-15'", "datestyle = DMY"),
        ("timestamptz '2000-01-01 09:00' = '2000-01-01 00:00Z'", "timezone = 'America/Lima'"),
        ("current_setting('gin_fuzzy_search_limit') = '0'", "gin_fuzzy_search_limit = 1"),
    ],
)
def test_its_settings_do_not_change_what_is_kept(db, collector, rule, setting):
    db(f"ALTER DATABASE {db.conn.info.dbname} SET timezone = 'Asia/Tokyo'")
    db("UPDATE graphprune.graphs SET keep = %s WHERE name = 'public.tag'", rule)
    collector(f"SET {setting}")
    assert collector("CALL graphprune.drain('public.tag')") > 0
    assert tags(db) == "123" and collector("SHOW timezone") != "Asia/Tokyo"


@pytest.mark.parametrize(
    "leak",
    [
        "RAISE NOTICE '%', OLD; RAISE WARNING '%', OLD",
        "RAISE '%', OLD USING DETAIL = OLD, HINT = OLD",
        "RAISE '%', OLD USING ERRCODE = '55000'",
        "ASSERT false, OLD",
        "PERFORM OLD.name::integer",
        "EXECUTE format('SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(9), %L', OLD)",
        "keep rule",
    ],
)
def test_no_value_reaches_it_in_an_error_a_notice_or_a_record(db, collector, leak):
    if leak == "keep rule":
        db("UPDATE graphprune._attached SET keep = 'name::integer > 0' WHERE name = 'public.tag'")
    else:
        add_trigger(db, "BEFORE DELETE ON tag", leak)
    collector("SET client_min_messages = debug5; SET debug_print_plan = on; SET exit_on_error = on")
    try:
        seen = [collector(BATCH)]
    except psycopg.Error as error:
        seen = [all_of(error.diag)]
    assert tags(db) == ("13" if "NOTICE" in leak else "123")
    seen += [str(db.json("status", dsn=collector.dsn)), *collector.heard]
    assert SECRET not in "".join(seen)


def test_no_value_reaches_it_from_an_expression_that_raises(db, collector):
    db("CREATE TABLE route (config text)")
    db("SELECT graphprune.attach_table('tag', uses => ARRAY[%s])", "route.(config::int::text)")
    db("INSERT INTO route VALUES ('hush'); SELECT t.pass('2 hours')")
    reports = [db.json("run", dsn=collector.dsn, status=1) for _ in range(2)] + [db.json("status", dsn=collector.dsn)]
    assert tags(db) == "123" and reports[-1]["problems"] and SECRET not in str(reports)


def test_the_owners_run_shows_the_error_that_was_withheld(db, collector):
    add_trigger(db, "BEFORE DELETE ON tag", "RAISE 'not %', OLD.id")
    assert "graphprune's owner (SQLSTATE P0001)" in db.json("run", dsn=collector.dsn, status=1)["errors"][0]
    db("SELECT t.pass('1 minute')")
    assert "not hush-2" in db.json("run", status=1)["errors"][0]


def test_a_batch_fires_no_deferred_trigger_of_the_collectors(db, collector):
    collector("""
        CREATE TEMP TABLE own (id int);
        CREATE FUNCTION pg_temp.tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE INFO '%', user; END $$;
        CREATE CONSTRAINT TRIGGER tell AFTER INSERT ON own INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION pg_temp.tell()
    """)
    with pytest.raises(psycopg.errors.ActiveSqlTransaction):
        collector("INSERT INTO own VALUES (1);" + BATCH)
    assert (collector.heard, tags(db)) == ([], "123")


def test_a_superuser_still_collects_with_its_own_rights(db, collector):
    db("ALTER TABLE post ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assert "row-level security" in db.json("run", dsn=collector.dsn, status=1)["errors"][0]
    assert db.json("run", dsn=db.admin_dsn)["orphan_entities_pruned"] == 1


def test_it_keeps_its_rights_through_an_upgrade_and_gains_none(db, collector, next_version):
    db(DEFAULTS.format(collector.name))
    install(db.conn, sql=next_version)
    collector("CALL graphprune.drain()")
    assert tags(db) == "13" and not db("SELECT has_table_privilege(%s, 'graphprune._run', 'INSERT')", collector.name)


@pytest.mark.parametrize("rights", ["collector", "the monitor of 0.3.0"])
def test_every_public_routine_and_view_gives_only_what_was_granted(released, cluster, rights):
    db, role, is_collector = released(TABLES_ONLY), f"{cluster.owner}_monitor", rights == "collector"
    db.json("install")
    if is_collector:
        db.superuser(f"DROP OWNED BY {role}"), db("SELECT graphprune.grant_rights(%s, 'collector')", role)
    session = db.session(make_conninfo(db.dsn, user=role))
    graph = db("SELECT graph FROM graphprune.deleted GROUP BY graph ORDER BY count(*) DESC, graph")
    settings = db.rows("TABLE graphprune.graphs")

    ours = "::regnamespace::text = 'graphprune' AND {} !~ '^_'"
    routines = db("SELECT array_agg(proname::text) FROM pg_proc WHERE pronamespace" + ours.format("proname"))
    views = db(
        "SELECT array_agg(relname::text) FROM pg_class WHERE relkind <> 'c' AND relnamespace" + ours.format("relname")
    )
    assert {view: is_allowed(session, f"TABLE graphprune.{view}") for view in views} == VIEWS
    assert {name: is_allowed(session, CALLS[name][0].format(graph=graph)) for name in routines} == {
        name: as_collector if is_collector else as_monitor for name, (_, as_collector, as_monitor) in CALLS.items()
    }
    for change in ("UPDATE graphprune.graphs SET grace = '0'", "DELETE FROM graphprune.deleted"):
        assert not is_allowed(session, change)
    assert db.rows("TABLE graphprune.graphs") == settings

    # A private routine can do only what its caller could, unless it is one of these.
    assert db(DEFINERS, role, role) == ["_graphs_awaiting_last_look"] + ["_run_batch_as_owner"] * is_collector
    assert db.rows(KEY_COLUMNS, role) == []
    written = """
        SELECT oid::regclass::text FROM pg_class WHERE relnamespace::regnamespace::text ~ '^graphprune'
        AND relkind IN ('r', 'v') AND has_table_privilege(%s, oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
    """
    assert db.rows(written, role) == [("graphprune._run",)] * is_collector
