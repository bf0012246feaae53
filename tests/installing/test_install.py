import json
import shutil
import subprocess

import psycopg
import pytest
import yoyo
from psycopg.conninfo import make_conninfo

import graphprune
from graphprune.db.database import SQL
from graphprune.db.migrate import applied, migrate
from tests.installing.releases import hosts_yoyo
from tests.support import until

INSTALLED = "SELECT to_regnamespace('graphprune') IS NOT NULL"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE tgname LIKE 'graphprune%'"


@pytest.fixture
def host(db, memory):
    """Tables with garbage in them, and no graphprune."""
    db("SELECT graphprune.detach('public')"), db("DROP SCHEMA graphprune, graphprune_private CASCADE")
    db("SELECT t.unit('u', 'A B'), t.unit('v', 'B'), t.drop('u')")
    return db


def refused(db, *arguments, saying):
    done = db.cli(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
    assert saying in done.stderr


def test_install_deletes_nothing_says_what_will_and_can_be_repeated(host):
    done = host.cli("install")
    assert "rescan" in done.stdout and "graphprune audit" in done.stdout and host.conn.info.dbname in done.stderr
    queue = host("SELECT t.queue()")
    assert "already attached" in host.cli("install").stdout
    assert (host("SELECT t.queue()"), host("SELECT t.graph()")) == (queue, "A B | A-B")

    assert host.json("run")["orphan_entities_pruned"] == 0
    assert host.json("run", "--no-grace")["orphan_entities_pruned"] == 1


@pytest.mark.parametrize(
    "damage, saying",
    [
        ("DROP TABLE unit_entities", "public.unit_entities does not exist"),
        ("ALTER TABLE entities DROP bank_id", "no column bank_id"),
        ("ALTER TABLE memory_units DROP event_date", "no column event_date"),
        ("ALTER TABLE unit_entities DROP CONSTRAINT unit_entities_entity_id_fkey", "ADD FOREIGN KEY (entity_id)"),
        ("ALTER TABLE entity_cooccurrences DROP CONSTRAINT entity_cooccurrences_pkey", "ADD PRIMARY KEY"),
        ("DROP INDEX entity_cooccurrences_entity_id_2_idx", "CREATE INDEX CONCURRENTLY"),
        ("CREATE TABLE child () INHERITS (entities)", "inheritance"),
        ("DROP TABLE unit_entities; CREATE TABLE unit_entities (x int) PARTITION BY HASH (x)", "is partitioned"),
    ],
)
def test_tables_that_do_not_fit_are_refused_with_the_fix_and_nothing_changes(host, damage, saying):
    host(damage)
    refused(host, "install", saying=saying)
    assert not host(INSTALLED)


def test_one_unknown_schema_undoes_the_whole_install(host):
    refused(host, "install", "--schema=public", "--schema=nowhere", saying="schema 'nowhere' does not exist")
    assert not host(INSTALLED)


@pytest.mark.parametrize(
    "grant, saying",
    [
        ("SELECT 1", "permission denied for database"),
        ("GRANT CREATE ON DATABASE {db} TO {role}", "permission denied"),
        ("GRANT CREATE ON DATABASE {db} TO {role}; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}", "does not own"),
    ],
)
def test_too_few_rights_are_refused(host, cluster, grant, saying):
    with cluster.stranger(host) as (role, dsn):
        host(grant.format(db=host.conn.info.dbname, role=role))
        host.dsn = dsn
        refused(host, "install", saying=saying)
    assert not host(INSTALLED)


@pytest.mark.parametrize("command", ["run", "worker", "status", "audit", "pause", "uninstall"])
def test_other_commands_need_the_install(bare, command):
    refused(bare, command, saying="graphprune attach TABLE" if command == "audit" else "run graphprune install")


def test_a_newer_database_is_refused(db):
    db("INSERT INTO graphprune._yoyo_migrations VALUES ('hash', '9999_future', now())")
    for command in ("install", "run", "worker"):
        refused(db, command, saying="upgrade the client")


@pytest.mark.usefixtures("memory")
def test_an_upgrade_applies_only_what_is_new_and_all_or_nothing(db, tmp_path):
    db("SELECT t.unit('u', 'A'), t.drop('u')")
    queue, migrations = db("SELECT t.queue()"), applied(db.conn)
    newer = shutil.copytree(SQL, tmp_path / "sql")
    (newer / "migrations/9001_a.sql").write_text("ALTER TABLE graphprune._queued ADD extra int;")
    (broken := newer / "migrations/9002_b.sql").write_text("SELECT 1 / 0;")
    with pytest.raises(psycopg.errors.DivisionByZero):
        migrate(db.conn, sql=newer)
    assert applied(db.conn) == migrations

    broken.unlink()
    for _ in range(2):
        migrate(db.conn, sql=newer)
    assert (db("SELECT count(extra) FROM graphprune._queued"), db("SELECT t.queue()")) == (0, queue)


def test_a_killed_install_leaves_nothing_and_two_at_once_both_succeed(bare):
    blocker = bare.session()
    blocker("BEGIN; CREATE SCHEMA g")
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    victim = bare.start("install", "--create", "--schema=g")
    until(lambda: bare(waiting))
    victim.kill()
    assert not bare(INSTALLED)

    installs = [bare.start("install", "--create", "--schema=g") for _ in range(2)]
    until(lambda: bare(waiting) == 3)
    blocker("ROLLBACK")
    assert [install.popen.wait() for install in installs] == [0, 0]
    assert bare.json("status", "--check")["problems"] == []


def test_a_hosts_own_yoyo_is_left_alone(bare, tmp_path):
    (tmp_path / "0001_tables.sql").write_text("CREATE TABLE hosts_own ();")
    with hosts_yoyo(bare) as backend:
        migrations = yoyo.read_migrations(str(tmp_path))
        backend.apply_migrations(backend.to_apply(migrations))
        with backend.lock():
            bare.json("install", "--create")
        bare.json("uninstall")
        assert list(backend.to_apply(migrations)) == []


def test_install_lets_writers_pass_while_it_waits_for_a_long_transaction(host):
    long, writer = host.session(), host.session()
    long("BEGIN; SELECT t.entity('L')")
    install = host.start("install")
    until(lambda: host("SELECT count(*) FROM pg_locks WHERE mode = 'ShareRowExclusiveLock' AND NOT granted"))
    writer("SELECT t.unit('w', 'W')")  # would wait for ever behind a plain CREATE TRIGGER
    assert install.popen.poll() is None
    long("COMMIT")
    assert install.popen.wait() == 0


@pytest.mark.usefixtures("memory")
def test_attach_gives_up_in_the_end(db):
    db("SELECT graphprune.detach('public')")
    db.session()("BEGIN; SELECT t.entity('L')")
    with pytest.raises(psycopg.errors.LockNotAvailable, match=r"could not lock public\.entities"):
        db("SELECT graphprune.attach('public', patience => '0.2 s')")
    assert db(TRIGGERS) == 0


@pytest.mark.usefixtures("memory")
def test_install_all_attaches_the_sound_schemas_and_names_the_others(db):
    db.json("install", "--create", "--schema=a", "--schema=b")
    db.json("uninstall", "--all")
    db("DROP INDEX a.unit_entities_entity_id_unit_id_idx")
    report = db.json("install", "--all", status=1)
    assert [graph["graph"] for graph in report["graphs"]] == ["b", "public"]
    assert "a.unit_entities has no index" in report["errors"][0]


@pytest.mark.usefixtures("memory")
def test_uninstall_keeps_host_data_and_built_in_tables_stay_writable(db):
    db("SELECT t.unit('u', 'A B'), graphprune.create_graph('other')")
    per_graph = db(TRIGGERS) // 2
    assert db.cli("uninstall").returncode == 2
    db.json("uninstall", "--schema=other")
    assert db(TRIGGERS) == per_graph
    db.json("uninstall")
    assert (db(INSTALLED), db(TRIGGERS), db("SELECT t.graph()")) == (False, 0, "A B | A-B")

    db.json("install")
    assert db.json("retain", "-", "--bank=b", input=json.dumps({"id": "d", "units": []}))["documents_written"] == 1


@pytest.mark.parametrize("theirs", ["CREATE VIEW mine AS TABLE graphprune.status", "CREATE TABLE graphprune.mine ()"])
@pytest.mark.usefixtures("memory")
def test_uninstall_takes_nothing_of_anyone_elses(db, theirs):
    db(theirs)
    refused(db, "uninstall", saying="mine")
    assert db(TRIGGERS) > 0


@pytest.mark.usefixtures("memory")
def test_a_dump_restores_with_its_backlog_which_waits_for_one_grace(server):
    local, db = server
    db("SELECT t.unit('u', 'A B'), t.unit('v', 'B'), t.drop('u')")
    db.superuser("CREATE DATABASE restored")
    restored = make_conninfo(db.admin_dsn, dbname="restored")
    dump = subprocess.check_output([local.programs / "pg_dump", db.admin_dsn])
    subprocess.run([local.programs / "psql", "-Xqv", "ON_ERROR_STOP=1", restored], input=dump, check=True)
    assert graphprune.run(restored).prune.orphan_entities_pruned == 0
    db.session(restored)("SELECT t.pass('2 hours')")
    assert graphprune.run(restored).prune.orphan_entities_pruned == 1
    assert db.session(restored)("SELECT count(*) FROM graphprune.problems") == 0


@pytest.mark.parametrize(
    "damage, saying",
    [
        ("ALTER TABLE unit_entities DISABLE TRIGGER ALL", "no enforced"),
        (
            """CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p WITH (connect = false);
            INSERT INTO pg_subscription_rel SELECT oid, 'unit_entities'::regclass, 'r' FROM pg_subscription""",
            "logical replication",
        ),
    ],
)
@pytest.mark.usefixtures("memory")
def test_collection_stops_where_writers_bypass_the_keys(server, damage, saying):
    _, db = server
    db("SELECT t.unit('u', 'A'), t.drop('u')")
    db.superuser(damage)
    assert saying in db.json("run", status=1)["errors"][0]
    assert saying in db.json("status", "--check", status=1)["problems"][0]["problem"]
    assert db("SELECT t.graph()") == "A |"
    db.superuser("DELETE FROM pg_subscription_rel; DELETE FROM pg_subscription")
