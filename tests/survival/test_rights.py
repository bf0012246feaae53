"""Whoever owns, installs or attaches, writers keep working, and roles keep what they were granted."""

import json

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.graphs import graph_of
from tests.support import Db, cli
from tests.survival.dumps import run

HAND_OVER = """
    ALTER SCHEMA {schema} OWNER TO other;
    DO $$ DECLARE t regclass; BEGIN
        FOR t IN SELECT oid FROM pg_class WHERE relnamespace = '{schema}'::regnamespace AND relkind = 'r' LOOP
            EXECUTE format('ALTER TABLE %s OWNER TO other', t);
        END LOOP;
    END $$
"""
RELEASED_RECIPE = """
    GRANT USAGE ON SCHEMA graphprune TO other;
    GRANT SELECT ON ALL TABLES IN SCHEMA graphprune TO other;
    DO $$ BEGIN EXECUTE (
        SELECT string_agg(format('GRANT EXECUTE ON ROUTINE %s TO other', oid::regprocedure), ';')
        FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace AND NOT prosecdef);
    END $$;
"""
HOST_RIGHTS = "GRANT USAGE ON SCHEMA {schema} TO other; GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO other"


def dsn_of_other(db):
    return make_conninfo(db.dsn, user="other")


def test_a_writer_needs_no_grant_on_graphprune_even_to_rescue(g, other):
    g(HOST_RIGHTS), g.create("S"), g("SELECT graphprune.enqueue({graph}, keys => ARRAY[{S}])")
    g.changed(other).write("A B")
    assert g.settle() == "A"
    g.use("S", other), g("TRUNCATE {schema}.pins", other)
    assert g.entities() == "A S"


@pytest.mark.parametrize("attached_again", [False, True])
def test_tables_with_a_new_owner_stay_writable_and_the_hint_brings_collection_back(g, other, attached_again):
    g(HOST_RIGHTS), g.changed(other).write("A B")
    if attached_again:
        g("SELECT graphprune.detach({graph})")
    g.db.superuser(g.sql(HAND_OVER))
    if attached_again:
        line = {"schema": "install --schema app", "table": "attach blog.tag --uses drafts.tag_ids"}[g.family]
        assert g.db.json(*line.split(), dsn=g.db.admin_dsn)
        g.db.superuser(g.sql("SELECT graphprune.rescan({graph})"))
    g.changed(other).write("M N"), g("TRUNCATE {schema}.pins", other)
    assert g.is_stopped()
    g.follow_hints(g.db.admin_dsn)
    assert g.settle() == "A M"


def test_the_hint_for_a_new_owner_is_enough_for_a_superusers_worker_and_for_rescue(g, other):
    g.db.superuser(g.sql(HAND_OVER))
    as_superuser = g.changed(g.db.enter_context(Db(g.db.admin_dsn, g.db.admin_dsn)))
    g.create("S", other), as_superuser.follow_hints()
    as_superuser("SELECT graphprune.enqueue({graph}, keys => ARRAY[{S}])")
    assert as_superuser.settle() == ""
    g.use("S", other)
    assert g.entities(other) == "S"


@pytest.mark.usefixtures("memory")
def test_a_superusers_install_leaves_everything_to_its_owner(g):
    g("ALTER TABLE {schema}.pins RENAME pinned TO renamed")
    g.db.json("install", "--schema", "app", dsn=g.db.admin_dsn)
    owners = """
        SELECT proowner FROM pg_proc WHERE pronamespace::regnamespace::text LIKE 'graphprune%'
        UNION SELECT relowner FROM pg_class WHERE relnamespace::regnamespace::text LIKE 'graphprune%'
        EXCEPT SELECT current_user::regrole
    """
    assert g.db.rows(owners) == []
    g.write("A B")
    assert (g.settle(), g.faults()) == ("A", [])
    g.db.json("install", "--schema", "app")


def test_reassigning_everything_to_another_role_changes_nothing(cluster, g, other):
    g.write("A B")
    # REASSIGN OWNED also takes every database of that role, so it is undone.
    admin = g.db.session(g.db.admin_dsn)
    admin(f"BEGIN; REASSIGN OWNED BY {cluster.owner} TO other; SET LOCAL ROLE other")
    moved = g.changed(admin)
    moved.write("M N")
    assert (moved.settle(), moved.faults()) == ("A M", [])
    admin("ROLLBACK")


def test_row_security_that_could_hide_a_use_stops_collection_and_fails_no_write(g):
    g.add("P"), g("INSERT INTO {schema}.pins VALUES ({P})"), g.release("P")
    g("ALTER TABLE {schema}.pins ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assert g.is_stopped() and "row-level security" in g.faults()[0][0]
    g("""
        ALTER TABLE {entities} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON {entities} USING (bank_id = current_setting('app.bank'))
    """)
    writer = g.db.session()
    g("SET row_security = off", writer)
    g.use("P", writer), g.release("P", writer)
    g("SET row_security = on; SET app.bank = 'b'", writer)
    g.use("P", writer)
    assert g.entities(writer) == "P"


def test_a_policy_of_the_hosts_that_raises_fails_no_write_to_a_use(g):
    g.create("A")
    g("""
        CREATE FUNCTION {schema}.tenant() RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'no tenant is set'; END $$;
        ALTER TABLE {entities} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY tenant ON {entities} USING (bank_id = {schema}.tenant())
    """)
    g.use("A")
    assert g.faults()


@pytest.mark.parametrize(
    "grant", ["SELECT graphprune.grant_rights('other', 'monitor')", RELEASED_RECIPE], ids=["call", "recipe"]
)
@pytest.mark.usefixtures("memory")
def test_a_monitor_sees_status_and_no_saved_row_also_after_an_install(blog, other, grant):
    blog.add("G"), blog.release("G"), blog.settle(), blog.db(grant)
    blog("UPDATE graphprune.graphs SET keep = 'false' WHERE name = {graph}")
    blog.db.json("install", "--all")
    dsn = dsn_of_other(blog.db)
    assert blog.db.json("status", "--check", dsn=dsn)["saved"] == 1

    blog("ALTER TABLE {uses} DISABLE TRIGGER USER; ALTER TABLE app.unit_entities RENAME entity_id TO renamed")
    assert {problem["graph"] for problem in blog.db.json("status", dsn=dsn)["problems"]} == {"app", "blog.tag"}
    for forbidden in [
        "TABLE graphprune.deleted",
        "SELECT * FROM graphprune._list_saved(ARRAY['blog.tag'], 1)",
        "UPDATE graphprune.graphs SET paused = true",
        "SELECT graphprune.restore('blog.tag', keys => '{71}')",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other(forbidden)


def test_a_writer_can_use_the_write_path_also_after_an_install(app, other):
    app(HOST_RIGHTS), app.db("SELECT graphprune.grant_rights('other', 'writer')")
    chunks = [{"text": "x", "units": [{"text": "x", "event_date": "2026-01-01"}]}]
    assert other("SELECT units_written FROM graphprune.write_document('app', 'b', 'e', %s)", json.dumps(chunks)) == 1
    app.db.json("install", "--all")
    document = {"id": "d", "units": [{"text": "x", "entities": ["A"], "event_date": "2026-01-01"}]}
    done = cli("retain", "-", "--bank=b", "--schema=app", "--dsn", dsn_of_other(app.db), input=json.dumps(document))
    assert (done.returncode, app.settle()) == (0, "A"), done.stderr
    other("SELECT graphprune.delete_document('app', 'b', 'd')")
    assert app.settle() == ""


def test_a_role_that_reads_all_data_can_dump(blog):
    blog.add("G"), blog.release("G"), blog.settle()
    assert "lost_use" in run("pg_dump", "--role=pg_read_all_data", blog.db.admin_dsn)


def test_nothing_is_deleted_while_a_rescue_could_not_insert_the_owned_rows(db):
    graph = graph_of(db, "immediate")
    db("CREATE TABLE label (tag bigint PRIMARY KEY REFERENCES tag)")
    db("SELECT graphprune.attach_table('tag', owns => '{label.tag}'); REVOKE INSERT ON label FROM CURRENT_USER")
    graph.doom("A")
    assert graph.is_stopped()
    graph.follow_hints()
    assert graph.collect() == ""
