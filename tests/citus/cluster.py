"""Distributed tables, and what can happen to a cluster. Everything goes through the coordinator."""

from contextlib import suppress

import psycopg

from tests.support import ROOT, until

WORKERS = "SELECT nodename, nodeport FROM pg_dist_node WHERE groupid <> 0 AND isactive AND noderole = 'primary'"
OURS = "SELECT count(*) FROM pg_namespace WHERE starts_with(nspname, 'graphprune')"
# The key cascades, so PostgreSQL would not stop a wrong delete.
TAGS = """
    CREATE TABLE tag (tenant integer, id bigint, name text, PRIMARY KEY (tenant, id));
    CREATE TABLE post_tag (
        tenant integer, tag_id bigint, post bigint, PRIMARY KEY (tenant, tag_id, post),
        FOREIGN KEY (tenant, tag_id) REFERENCES tag ON DELETE CASCADE);
    SELECT create_distributed_table('tag', 'tenant');
    SELECT create_distributed_table('post_tag', 'tenant', colocate_with => 'tag');
    INSERT INTO tag SELECT tenant, id, 'tag ' || id FROM generate_series(1, 8) tenant, generate_series(1, 3) id;
    INSERT INTO post_tag SELECT tenant, 1, 1 FROM generate_series(1, 8) tenant
"""


def install_graphprune(db):
    db.json("install")
    db.session()("SET citus.enable_ddl_propagation = off;" + (ROOT / "tests/helpers.sql").read_text())


def drop_graphprune(db):
    db.session()("""SET citus.enable_ddl_propagation = off;
        DROP SCHEMA IF EXISTS t, graphprune, graphprune_private CASCADE""")


def attach(db, *options):
    return db.json("attach", "app.tag", "--sweep", "1d", *options)


def refusal(db, *arguments):
    done = db.cli("attach", *arguments)
    assert done.returncode == 1, done.stdout
    return " ".join(done.stderr.split())


def sweep_now(db):
    db.json("run", "--no-grace")


def ids(db, table="tag"):
    """How many tenants have each id."""
    return dict(db.rows(f"SELECT id, count(*) FROM {table} GROUP BY id"))


def on_workers(db, statement):
    """Runs a statement on each worker as the superuser, and returns their answers."""
    answers = db.session(db.admin_dsn).rows("SELECT success, result FROM run_command_on_workers(%s)", statement)
    assert all(success for success, _ in answers), answers
    return [answer for _, answer in answers]


def move_shard(admin, tenant, mode):
    """Moves a tenant's shards to another worker."""
    ((shard, *source),) = admin.rows(
        """SELECT shardid, nodename, nodeport FROM pg_dist_shard_placement
        WHERE shardid = get_shard_id_for_distribution_column('app.tag', %s::integer)""",
        tenant,
    )
    target = next(worker for worker in admin.rows(WORKERS) if list(worker) != source)
    admin("SELECT citus_move_shard_placement(%s, %s, %s, %s, %s, %s)", shard, *source, *target, mode)


def signal(admin, name, pid):
    """Signals a process of the coordinator's, from its own machine."""
    admin(f"COPY (SELECT WHERE false) TO PROGRAM 'kill -{name} {pid}'")


def crash_coordinator(db, admin, pid):
    """Kills one of its processes. PostgreSQL then ends all others, loses what was only in memory, and recovers."""
    with suppress(psycopg.OperationalError):
        signal(admin, "KILL", pid)

    def has_crashed():
        with suppress(psycopg.OperationalError):
            admin("SELECT")
        return admin.conn.closed

    def is_back():
        with suppress(psycopg.OperationalError):
            db.reconnect()
            return True

    until(has_crashed)
    until(is_back, seconds=120)
