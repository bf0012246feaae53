"""No role has a right on graphprune's objects that it was not given on purpose."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from graphprune.admin.install import install
from tests.installing.releases import COMMITS
from tests.installing.test_installer import TAGS, install_by

DEFAULTS = ";".join(
    f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {{0}}"
    for kind in ("TABLES", "FUNCTIONS", "SEQUENCES", "TYPES", "SCHEMAS")
)
RIGHTS = """
    SELECT name || ' ' || privilege_type
    FROM (
        SELECT oid::regclass::text, relacl FROM pg_class
        UNION ALL SELECT oid::regproc::text, proacl FROM pg_proc
        UNION ALL SELECT oid::regtype::text, typacl FROM pg_type
        UNION ALL SELECT nspname, nspacl FROM pg_namespace
    ) objects (name, acl), aclexplode(acl)
    WHERE grantee = %s::regrole AND name ~ '^graphprune'
    ORDER BY 1
"""
KEY_COLUMNS = """
    SELECT attrelid::regclass || '.' || attname
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relnamespace::regnamespace::text ~ '^graphprune' AND relkind IN ('r', 'v')
      AND attname ~ '^(keys?|next_key|unit_ids?|entity_ids|firsts|seconds|row)$'
      AND format_type(atttypid, NULL) <> 'graphprune._handle'
      AND ('security_invoker=true' = ANY (reloptions)) IS NOT TRUE
      AND has_column_privilege(%s, attrelid, attnum, 'SELECT')
"""


@pytest.fixture
def web(cluster):
    """A role, which outlives the databases of a test that names it first."""
    cluster.run(f"CREATE ROLE {cluster.owner}_web")
    yield f"{cluster.owner}_web"
    cluster.run(f"DROP ROLE {cluster.owner}_web")


@pytest.mark.parametrize("way", ["command", "script"])
def test_default_privileges_give_nothing_on_a_fresh_install(web, bare, way):
    bare(DEFAULTS.format(web))
    install_by(way, bare)
    assert bare.rows(RIGHTS, web) == []


def test_default_privileges_for_public_give_nothing(web, bare):
    bare(DEFAULTS.format("PUBLIC")), bare(TAGS), bare.json("attach", "tag")
    session = bare.session(bare.admin_dsn)
    session(f"GRANT USAGE ON SCHEMA graphprune TO {web}; SET ROLE {web}")
    for forbidden in ("UPDATE graphprune.graphs SET keep = 'true'", "TABLE graphprune._queued"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            session(forbidden)


@pytest.mark.parametrize("release", COMMITS)
def test_default_privileges_give_nothing_in_an_upgrade(web, released, next_version, release):
    (db := released(release))(DEFAULTS.format(web))
    install(db.conn, sql=next_version)
    assert db.rows(RIGHTS, web) == []


@pytest.mark.parametrize("privileges", ["SELECT", "ALL"])
def test_an_upgrade_takes_back_what_default_privileges_gave_under_an_older_version(web, released, privileges):
    (db := released("0.2.0"))(f"""
        ALTER DEFAULT PRIVILEGES GRANT {privileges} ON TABLES TO {web};
        GRANT {privileges} ON ALL TABLES IN SCHEMA graphprune TO {web};
        SELECT graphprune._grant_again()
    """)
    db.json("install")
    assert db.rows(RIGHTS, web) == []


def test_what_was_granted_on_purpose_outlasts_an_install_under_default_privileges(web, bare):
    bare(DEFAULTS.format(web)), bare.json("install")
    bare("SELECT graphprune.grant_rights(%s, 'writer')", web), bare(f"GRANT UPDATE ON graphprune.graphs TO {web}")
    before = bare.rows(RIGHTS, web)
    bare.json("install")
    assert bare.rows(RIGHTS, web) == before and ("graphprune.graphs UPDATE",) in before


@pytest.mark.usefixtures("memory")
def test_a_role_that_reads_all_data_can_neither_call_nor_attach_what_runs_as_the_owner(db):
    callable_by_readers = """
        SELECT array_agg(DISTINCT has_function_privilege('pg_read_all_data', oid, 'EXECUTE'))
        FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace AND prosecdef
    """
    assert db(callable_by_readers) == [False]


@pytest.mark.parametrize("role", ["monitor", "writer"])
@pytest.mark.parametrize("release", [*COMMITS, "this"])
def test_a_monitor_sees_counts_and_no_key(released, cluster, release, role):
    db, role = released("0.2.0" if release == "this" else release), f"{cluster.owner}_{role}"
    if release == "this":
        db.superuser(f"DROP OWNED BY {role}")
    db.json("install")
    if release == "this":
        db("SELECT graphprune.grant_rights(%s, %s)", role, role.rpartition("_")[2])
    assert db.rows(KEY_COLUMNS, cluster.owner) != [] and db.rows(KEY_COLUMNS, role) == []
    theirs, ours = db.json("status", "--all", dsn=make_conninfo(db.dsn, user=role)), db.json("status", "--all")
    assert theirs["due"] + theirs["waiting"] == ours["due"] + ours["waiting"] > 0
    assert theirs["saved"] == ours["saved"]
