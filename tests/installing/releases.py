"""What the tests of installing share."""

import difflib
import re
import subprocess

import yoyo

from graphprune.db.local_server import find_programs

COMMITS = {"0.1.0": "79c7bf3", "0.2.0": "05f7524", "0.3.0": "1e33755"}
WITHOUT_MEMORY = " without agent memory"
TABLES_ONLY = "0.3.0" + WITHOUT_MEMORY
ROLES = ("monitor", "writer", "outbox")


def psql(dsn, script):
    command = [find_programs() / "psql", "-Xq1v", "ON_ERROR_STOP=1", "-f-", dsn]
    subprocess.run(command, input=script, text=True, check=True, stdout=subprocess.DEVNULL)


def hosts_yoyo(db, scheme="postgresql+psycopg"):
    info = db.conn.info
    return yoyo.get_backend(f"{scheme}://{info.user}:{info.password}@/{info.dbname}?host={info.host}&port={info.port}")


def yoyo_apply(db, *sources, scheme="postgresql+psycopg"):
    """What `yoyo apply` does for a host that lists graphprune's source first. Returns the ids that it applied."""
    with hosts_yoyo(db, scheme) as backend, backend.lock():
        pending = backend.to_apply(yoyo.read_migrations("package:graphprune:migrations", *map(str, sources)))
        backend.apply_migrations(pending)
    return [migration.id for migration in pending]


def waiting_for(db, session):
    return db("SELECT pid FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))", session.pid)


def schema_of(db, pg_dump):
    """Its statements, without what each install draws at random: graphs' ids, and the marks in triggers' names."""
    dump = subprocess.check_output([pg_dump, "-s", db.dsn], text=True)
    dump = re.sub(r"[0-9a-f-]{36}|(?<=[_'])[0-9a-f]{10}(?=[_'])", "ID", re.sub(r"(?m)^\\.*", "", dump))
    return "".join(sorted(dump.split("\n--\n"))).splitlines()


def assert_equal(one, other, pg_dump):
    difference = "\n".join(difflib.unified_diff(schema_of(one, pg_dump), schema_of(other, pg_dump), n=1))
    assert not difference, difference
    for record in (
        "SELECT migration_hash, migration_id FROM graphprune._yoyo_migrations ORDER BY 2",
        "SELECT version FROM graphprune._yoyo_version",
    ):
        assert one.rows(record) == other.rows(record) != []
