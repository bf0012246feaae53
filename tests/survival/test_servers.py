"""graphprune works under a database's other settings and encodings, or refuses it by name."""

import shutil

import pytest

from graphprune.db.database import SQL
from graphprune.db.migrate import applied, migrate
from harness.embedded import free_port
from tests.support import scrape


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


@pytest.mark.usefixtures("memory")
def test_metrics_can_be_asked_for_by_name(blog):
    blog("DROP INDEX blog.pins_pinned_idx")
    blog.db.worker(f"--metrics-port={(port := free_port())}")
    samples = {line for line in scrape(port, "?name[]=graphprune_problems").splitlines() if not line.startswith("#")}
    assert samples == {'graphprune_problems{graph="app"} 0.0', 'graphprune_problems{graph="blog.tag"} 1.0'}
