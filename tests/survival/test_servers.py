"""Servers that are set up otherwise than ours."""

import shutil
from urllib.request import urlopen

import numpy as np
import pytest

import graphprune
from graphprune.db.database import SQL
from graphprune.db.migrate import applied, migrate
from harness.embedded import free_port
from tests.graphs import BOTH_KINDS
from tests.support import until
from tests.survival.site import DEFERRED, SiteGraph, build


@pytest.fixture(scope="session")
def template18(pg18):
    with pg18.database() as db:
        build(db)
        name = db.conn.info.dbname
        db.close()
        yield name


@pytest.fixture(params=BOTH_KINDS, ids=["schema", "table"])
def g18(request, pg18, template18):
    with pg18.database(template18) as db:
        yield SiteGraph(db, request.param)


@pytest.mark.parametrize(
    "settings",
    [
        ["DateStyle = 'SQL, DMY'", "IntervalStyle = iso_8601", "TimeZone = 'Asia/Kolkata'"],
        ["DateStyle = German", "IntervalStyle = sql_standard", "extra_float_digits = -15", "bytea_output = escape"],
        ["standard_conforming_strings = off", "array_nulls = off", "transform_null_equals = on"],
        ["quote_all_identifiers = on"],
        ["default_transaction_isolation = serializable", "search_path = ''"],
    ],
    ids=lambda settings: settings[0],
)
def test_every_command_works_under_other_settings(g, settings):
    g("ALTER TABLE {entities} ADD born timestamptz DEFAULT '2026-03-01 12:00Z', ADD nothing text")
    g.db(";".join(f"ALTER DATABASE {g.db.conn.info.dbname} SET {setting}" for setting in settings))
    writer = g.db.session()
    g.write("A B", writer), g.create("S", writer), g("SELECT graphprune.enqueue({graph}, keys => ARRAY[{S}])")
    assert g.db.json("status")["problems"] == []
    assert not any(graph["attached"] for graph in g.db.json("install", "--all")["graphs"])
    assert g.db.json("run", "--no-grace", "--graph", g.name)["orphan_entities_pruned"] == 2
    assert g.db.json("status", "--check")["runs"]
    assert g.db.json("deleted", "--graph", g.name)["entities"]
    assert g.db.json("restore", "--graph", g.name, "--since", "600")["restored"]
    assert g("SELECT (born, nothing) IS NOT DISTINCT FROM ('2026-03-01 12:00Z', NULL) FROM {entities} WHERE id = {S}")
    assert g.db.json("uninstall", "--all")["removed"]


def test_a_batch_that_transaction_timeout_ends_is_tried_again_smaller(g18):
    g = g18
    g.add("A B C D E F G H"), g.release("A B C D E F G H"), g.wait()
    g("""
        CREATE FUNCTION {schema}.slow() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF (SELECT count(*) FROM gone) > 4 THEN
                SET LOCAL transaction_timeout = '1 ms';
                PERFORM pg_sleep(60);
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER slow AFTER DELETE ON {entities} REFERENCING OLD TABLE gone EXECUTE FUNCTION {schema}.slow()
    """)
    graphprune.run(g.db.dsn, graph=g.name, batch_size=8)
    assert g.entities() == ""


def test_a_key_that_is_not_enforced_keeps_what_an_open_transaction_names(g18):
    g = g18
    g.add("G P"), g.release("G P")
    g("CREATE TABLE {schema}.stars (starred {type} PRIMARY KEY REFERENCES {entities} NOT ENFORCED)")
    assert g.is_stopped()
    g.follow_hints()

    writer = g.db.session()
    g("BEGIN; INSERT INTO {schema}.stars VALUES ({P})", writer)
    assert g.settle() == "P"
    writer("COMMIT")
    assert g.settle() == "P"
    g("DELETE FROM {schema}.stars")
    assert g.settle() == ""


def test_a_deferred_key_that_stops_being_enforced_keeps_what_an_open_transaction_names(g18):
    g = g18
    g(DEFERRED)
    g("ALTER TABLE {schema}.pins ALTER CONSTRAINT pin NOT ENFORCED")
    g.add("P"), g.release("P")
    assert g.is_stopped()
    g.follow_hints()
    g("BEGIN; INSERT INTO {schema}.pins VALUES ({P})", g.db.session())
    assert g.settle() == "P"


@pytest.mark.parametrize("index, version", [("hnsw", "0.8.0.google-4"), ("ivfflat", None)])
def test_relinking_finds_the_nearest_units_with_a_vendors_pgvector_and_with_many_lists(pg18, index, version):
    vectors = np.random.default_rng(0).normal(size=(1500, 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with pg18.database() as db:
        db.superuser("CREATE EXTENSION vector")
        db.superuser("UPDATE pg_extension SET extversion = coalesce(%s, extversion) WHERE extname = 'vector'", version)
        db("SELECT graphprune.create_graph('g'); ALTER TABLE g.memory_units ALTER embedding TYPE vector(6)")
        db("UPDATE graphprune.graphs SET semantic_cap = 10, semantic_threshold = 0.1")
        db(
            "INSERT INTO g.memory_units (bank_id, text, embedding) SELECT 'b', n - 1, v::vector "
            "FROM unnest(%s::text[]) WITH ORDINALITY u (v, n)",
            [str(vector.tolist()) for vector in vectors],
        )
        lists = "WITH (lists = 50)" * (index == "ivfflat")
        db(f"CREATE INDEX near ON g.memory_units USING {index} (embedding vector_cosine_ops) {lists}; ANALYZE")
        db("INSERT INTO g.memory_links SELECT id, id, 'semantic', 1, 'b' FROM g.memory_units WHERE text::integer < 30")
        db("DELETE FROM g.memory_links; BEGIN; SELECT graphprune.relink_batch('g')")
        assert db("SELECT pg_stat_get_xact_numscans('g.near'::regclass)") >= 30
        found = db.rows("""
            SELECT a.text::integer, b.text::integer
            FROM g.memory_links JOIN g.memory_units a ON a.id = from_unit_id JOIN g.memory_units b ON b.id = to_unit_id
        """)
    nearest = {(unit, int(other)) for unit in range(30) for other in np.argsort(-vectors @ vectors[unit])[1:11]}
    assert len(nearest & set(found)) >= 0.95 * len(nearest)


@pytest.mark.parametrize("line", ["install --create", "attach tag"])
def test_a_sql_ascii_database_is_refused(cluster, line):
    with cluster.database("template0 ENCODING SQL_ASCII LOCALE 'C'") as db:
        db("CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)")
        assert "SQL_ASCII" in db.json(*line.split(), status=1)["errors"][0]
        assert db("SELECT to_regnamespace('graphprune') IS NULL")


def test_a_latin1_database_is_collected(cluster):
    with cluster.database("template0 ENCODING LATIN1 LOCALE 'C'") as db:
        db("""
            CREATE TABLE "clé" ("é" text PRIMARY KEY); CREATE TABLE post ("à" text PRIMARY KEY REFERENCES "clé");
            INSERT INTO "clé" VALUES ('voilà'); INSERT INTO post VALUES ('voilà')
        """)
        db.json("attach", '"clé"'), db("DELETE FROM post")
        assert db.json("run", "--no-grace")["orphan_entities_pruned"] == 1
        assert [entity["key"] for entity in db.json("deleted")["entities"]] == ["voilà"]


def test_install_works_from_a_folder_whose_name_is_a_glob(bare, tmp_path):
    migrate(bare.conn, sql=shutil.copytree(SQL, tmp_path / "[work]" / "sql"))
    assert sorted(applied(bare.conn)) == sorted(path.stem for path in (SQL / "migrations").glob("*.sql"))


def test_metrics_can_be_asked_for_by_name(blog):
    blog("DROP INDEX blog.pins_pinned_idx")
    blog.db.worker(f"--metrics-port={(port := free_port())}")
    with urlopen(f"http://127.0.0.1:{port}/metrics?name[]=graphprune_problems") as answer:
        samples = {line for line in answer.read().decode().splitlines() if not line.startswith("#")}
    assert samples == {'graphprune_problems{graph="app"} 0.0', 'graphprune_problems{graph="blog.tag"} 1.0'}


@pytest.mark.parametrize("line", ["install --create", "attach tag"])
def test_new_tables_under_a_publication_for_all_tables_are_refused_unless_allowed(bare, line):
    bare("CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)")
    bare.superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    assert "--allow-publication" in bare.json(*line.split(), status=1)["errors"][0]
    assert bare("SELECT to_regnamespace('graphprune') IS NULL")
    bare.json(*line.split(), "--allow-publication")
    bare.json(*line.split())  # which now creates no table
    assert "--allow-publication" in bare.json("install", "--create", "--schema", "more", status=1)["errors"][0]


def test_every_table_of_ours_can_be_changed_under_a_publication(site):
    site.superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    tables = site.rows("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname LIKE 'graphprune%'")
    assert len(tables) > 10
    for (table,) in tables:
        site(f"DELETE FROM {table} WHERE false")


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
