"""graphprune on both ends of logical replication."""

from contextlib import ExitStack

import pytest
from psycopg.conninfo import make_conninfo

from graphprune.db.local_server import local_server
from tests.attaching.posts import TAGS, drop_post
from tests.graphs import BOTH_KINDS
from tests.hosts.support import problems
from tests.support import Cluster, Db, until
from tests.survival.site import SiteGraph


@pytest.mark.parametrize("line", ["install --create", "attach tag"])
def test_new_tables_under_a_publication_for_all_tables_are_refused_unless_allowed(bare, line):
    bare("CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)")
    bare.superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    assert "--allow-publication" in bare.json(*line.split(), status=1)["errors"][0]
    assert bare("SELECT to_regnamespace('graphprune') IS NULL")
    bare.json(*line.split(), "--allow-publication")
    bare.json(*line.split())  # which now creates no table
    assert "--allow-publication" in bare.json("install", "--create", "--schema", "more", status=1)["errors"][0]


@pytest.mark.usefixtures("memory")
def test_every_table_of_ours_can_be_changed_under_a_publication(site):
    site.superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    tables = site.rows("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname LIKE 'graphprune%'")
    assert len(tables) > 10
    for (table,) in tables:
        site(f"DELETE FROM {table} WHERE false")


@pytest.mark.usefixtures("memory")
def test_a_subscriber_follows_the_publishers_deletes_and_collects_nothing_itself(site, cluster, template):
    site("""
        ALTER TABLE blog.post_tag REPLICA IDENTITY FULL; ALTER TABLE blog.pins REPLICA IDENTITY FULL;
        ALTER TABLE blog.drafts REPLICA IDENTITY FULL; ALTER TABLE app.pins REPLICA IDENTITY FULL;
        ALTER TABLE app.invalidated_memory_units REPLICA IDENTITY FULL
    """)
    site.superuser("CREATE PUBLICATION hosts FOR TABLES IN SCHEMA app, blog")
    site.superuser("SELECT pg_create_logical_replication_slot('follower', 'pgoutput')")
    with cluster.database(template) as follower:
        follower.superuser(f"""
            CREATE SUBSCRIPTION follower CONNECTION $${site.admin_dsn}$$ PUBLICATION hosts
            WITH (create_slot = false, copy_data = false)
        """)
        try:
            for kind in BOTH_KINDS:
                g, copied = SiteGraph(site, kind), SiteGraph(follower, kind)
                g.write("A B")
                until(lambda: copied.entities() == "A B")  # noqa: B023
                assert copied.is_stopped() and "publisher" in copied.faults()[0][1]
                assert g.settle() == "A"
                until(lambda: copied.entities() == "A")  # noqa: B023
        finally:
            follower.superuser("DROP SUBSCRIPTION follower")


def test_a_subscriber_of_pglogical_is_refused_and_its_provider_is_not():
    settings = {"fsync": "off", "wal_level": "logical", "shared_preload_libraries": "pglogical"}
    with local_server(settings) as server, ExitStack() as connections:
        cluster = Cluster(server.dsn)

        def node(name):
            """Its database goes with the server, because DROP DATABASE can wait for ever on pglogical's workers."""
            cluster.run(f"CREATE DATABASE {name} OWNER {cluster.owner}")
            db = connections.enter_context(Db(cluster.dsn_of(name), make_conninfo(server.dsn, dbname=name)))
            db(TAGS)
            # Without this right, pglogical fails every DROP of the role.
            db.superuser("CREATE EXTENSION pglogical; GRANT USAGE ON SCHEMA pglogical TO PUBLIC")
            db.superuser("SELECT pglogical.create_node(%s, %s)", name, db.admin_dsn)
            db.json("attach", "tag")
            return db

        provider, follower = node("provider"), node("follower")
        superuser = follower.session(follower.admin_dsn)
        provider.superuser("SELECT pglogical.replication_set_add_table('default', 'tag')")
        superuser("SELECT pglogical.create_subscription('tags', %s, synchronize_data := false)", provider.admin_dsn)
        drop_post(follower)

        # The tables' owner may not read pglogical's own, and a superuser may.
        for dsn in (follower.dsn, follower.admin_dsn):
            for command in ("run --no-grace", "attach tag"):
                assert "pglogical" in follower.json(*command.split(), dsn=dsn, status=1)["errors"][0]
        assert problems(provider) == []

        superuser("SELECT pglogical.drop_subscription('tags')")
        superuser("GRANT SELECT ON pglogical.subscription TO PUBLIC")
        follower.json("run")
        assert problems(follower) == []
