"""`graphprune sql`, `graphprune.attach`, and copies made with pg_dump --schema-only."""

import shutil
import subprocess

import psycopg
import pytest
from psycopg.rows import dict_row

import graphprune
from graphprune.db import migrate
from graphprune.db.database import SQL
from tests.hosts.support import shell
from tests.installing.releases import COMMITS, assert_equal, psql
from tests.support import ROOT, cli

TAGS = """
    CREATE TABLE tag (id integer PRIMARY KEY, name text);
    CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag, pinned integer UNIQUE)
"""
SETTINGS = "SELECT name, setting FROM pg_settings UNION ALL SELECT 'role', current_user ORDER BY 1"
CATALOG = """
    SELECT xmin::text, oid FROM pg_proc WHERE oid > 16383 UNION ALL SELECT xmin::text, oid FROM pg_class ORDER BY 2, 1
"""
INSTALLED = "SELECT to_regnamespace('graphprune') IS NOT NULL"


@pytest.fixture
def app(bare):
    bare(TAGS)
    return bare


@pytest.fixture(scope="module")
def script():
    done = cli("sql")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def collected(db):
    """Lets three tags lose their use, and returns those that are left."""
    db("INSERT INTO tag VALUES (1, 'plain'), (2, 'featured'), (3, 'pinned'), (4, 'used')")
    db("INSERT INTO post VALUES (1), (2), (3); INSERT INTO post VALUES (4, 3); DELETE FROM post WHERE tag_id < 4")
    db("CALL graphprune.drain(no_grace => true)")
    return {name for (name,) in db.rows("SELECT name FROM tag")}


def copy_of(db, target, pg_dump, *options):
    psql(target.dsn, subprocess.check_output([pg_dump, "--schema-only", *options, db.dsn], text=True))
    return target


def test_the_manuals_plain_sql_recipe_collects_a_tag(app, tmp_path):
    recipe = (ROOT / "docs/shipping.md").read_text().split("## Plain SQL")[1].split("```")[1].removeprefix("sh")
    shell(app, f"cd {tmp_path}; {recipe}")
    assert collected(app) == {"used"}


def test_the_script_is_one_statement_in_ascii_that_a_rollback_undoes(app, script):
    assert script.isascii()
    with app.conn.transaction(force_rollback=True):
        app.conn.execute(script, prepare=True)
        assert app(INSTALLED)
    assert not app(INSTALLED)


def test_the_script_can_be_repeated_in_one_transaction_and_leaves_the_settings_as_they_were(app, script):
    app(script)
    admin = app.session(app.admin_dsn)
    admin("SET search_path = 'odd, one', public; SET lock_timeout = '7 s'; DO $$ BEGIN END $$")
    before = admin.rows(SETTINGS)
    admin("BEGIN; SET LOCAL check_function_bodies = on; SET LOCAL client_min_messages = debug1")
    inside = admin.rows(SETTINGS)
    for statement in (script, "SELECT graphprune.attach_table('tag')", script):
        admin(statement)
        assert admin.rows(SETTINGS) == inside
    admin("COMMIT")
    assert admin.rows(SETTINGS) == before
    assert collected(app) == {"used"}


def test_the_script_repairs_a_graph(app, script):
    app(script), app("SELECT graphprune.attach_table('tag')")
    app("CREATE TABLE pin (tag_id integer PRIMARY KEY REFERENCES tag)")
    assert app.rows("TABLE graphprune.problems") != []
    app(script)
    assert app.rows("TABLE graphprune.problems") == []


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("newer_by", ["migration", "version"])
def test_a_script_older_than_the_database_changes_nothing(
    app, cluster, script, pg_dump, tmp_path, monkeypatch, newer_by, copied
):
    sql = shutil.copytree(SQL, tmp_path / "sql")
    with monkeypatch.context() as patch:
        if newer_by == "migration":
            (sql / "migrations/9001_more.sql").write_text("CREATE TABLE graphprune._more ();")
        else:
            patch.setattr(migrate, "VERSION", "0.10.0")
        app(migrate.script(sql=sql))
    with cluster.database("template0") as empty:
        db = copy_of(app, empty, pg_dump) if copied else app
        before = db.rows(CATALOG), migrate.applied(db.conn)
        db(script)
        assert "upgrade the client" in db.json("install", status=1)["errors"][0]
        assert (db.rows(CATALOG), migrate.applied(db.conn)) == before


def test_the_script_refuses_a_publication_for_all_tables_unless_allowed(app, script):
    app.superuser("CREATE PUBLICATION everything FOR ALL TABLES")
    with pytest.raises(psycopg.Error, match="--allow-publication"):
        app(script)
    app(cli("sql", "--allow-publication").stdout)
    assert app(INSTALLED)


def test_the_command_the_script_the_python_call_and_a_repaired_copy_leave_the_same_database(
    app, cluster, script, pg_dump
):
    app.json("attach", "tag", "--uses=post.pinned")
    ways = [
        lambda db: db(f"{TAGS}; {script} SELECT graphprune.attach_table('tag', uses => '{{post.pinned}}')"),
        lambda db: (db(TAGS), graphprune.attach(db.dsn, "tag", uses=["post.pinned"])),
        lambda db: copy_of(app, db, pg_dump, "--no-privileges", "--no-owner").json(
            "attach", "tag", "--uses=post.pinned"
        ),
    ]
    for way in ways:
        with cluster.database("template0") as db:
            way(db)
            assert_equal(app, db, pg_dump)
            assert collected(db) == {"pinned", "used"}


@pytest.fixture
def copy(app, cluster, pg_dump):
    app.json("attach", "tag", "--uses=post.pinned", "--keep=name = 'featured'")
    with cluster.database("template0") as db:
        yield copy_of(app, db, pg_dump, "--no-privileges", "--no-owner", "--no-comments")


def test_a_copy_takes_writes_at_once_and_collects_nothing(copy):
    assert collected(copy) == {"plain", "featured", "pinned", "used"}
    copy("UPDATE tag SET id = 9 WHERE id = 1; TRUNCATE tag, post")
    assert copy.rows("TABLE graphprune.graphs") == []


def test_on_a_copy_the_other_commands_name_one_that_works(copy):
    for command in ("run", "worker", "status", "deleted", "pause", "audit"):
        done = copy.cli(command)
        assert done.returncode == 1 and "graphprune attach TABLE" in done.stderr
    assert copy.json("attach", "tag", "--dry-run")["graph"] == "public.tag"
    copy.json("install")
    assert "graphprune attach public.tag" in copy.json("status")["problems"][0]["hint"]
    copy.json("attach", "tag", "--keep=name = 'featured'")
    assert collected(copy) == {"featured", "used"}
    assert copy.json("status", "--check")["problems"] == []


def test_sql_alone_attaches_a_table_of_a_copy(copy):
    copy("SELECT graphprune.attach_table('tag', uses => '{post.pinned}')")
    assert collected(copy) == {"pinned", "used"}


def test_uninstall_works_on_a_copy(copy):
    copy.json("uninstall")
    assert not copy(INSTALLED) and copy("SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal") == 0


@pytest.mark.parametrize("release", COMMITS)
def test_a_copy_of_an_older_release_is_upgraded(released, bare, pg_dump, release):
    copy_of(released(release), bare, pg_dump)
    assert [graph["graph"] for graph in bare.json("install")["graphs"]] == ["public"]
    assert migrate.is_current(bare.conn)
    bare("SELECT t.unit('u', 'A B'), t.unit('v', 'B'), t.drop('u')")
    bare("CALL graphprune.drain()")
    assert bare("SELECT t.graph()") == "B |"


def test_attach_takes_the_keywords_of_attach_table(app):
    assert graphprune.attach(app.dsn, "tag", name="tags", uses=("post.pinned",), keep="name LIKE 'f%'") == "tags"
    assert collected(app) == {"featured", "pinned", "used"}


def test_attach_joins_a_connections_transaction_and_leaves_its_settings(app):
    with psycopg.connect(app.dsn, row_factory=dict_row, options="-c statement_timeout=1min") as conn:
        for end, installed in ((conn.rollback, False), (conn.commit, True)):
            assert graphprune.attach(conn, "tag") == "public.tag"
            assert conn.execute("SHOW statement_timeout").fetchone() == {"statement_timeout": "1min"}
            assert not app(INSTALLED)
            end()
            assert app(INSTALLED) == installed


@pytest.mark.parametrize(
    "table, keywords, saying",
    [
        ("nothing", {}, "nothing"),
        ("tag", {"use": ["post.pinned"]}, "no keyword 'use'; give one of name, uses"),
        ("tag", {"uses": "post.pinned"}, "uses must be a list of strings"),
        ("tag", {"keep": "nonsense"}, "nonsense"),
    ],
)
def test_a_refused_attach_installs_nothing_and_leaves_the_transaction_usable(app, table, keywords, saying):
    with app.conn.transaction():
        with pytest.raises(graphprune.Error, match=saying):
            graphprune.attach(app.conn, table, **keywords)
        assert not app(INSTALLED)


def test_attach_works_where_the_database_has_a_short_statement_timeout(app):
    app.superuser("""
        CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.6); END';
        CREATE EVENT TRIGGER slow ON ddl_command_end WHEN TAG IN ('CREATE SCHEMA') EXECUTE FUNCTION slow()
    """)
    app(f"ALTER DATABASE {app.conn.info.dbname} SET statement_timeout = '1 s'")
    assert graphprune.attach(app.dsn, "tag") == "public.tag"


def test_attach_upgrades_an_older_release(released):
    (db := released("0.2.0"))(TAGS)
    assert graphprune.attach(db.dsn, "tag") == "public.tag"
    assert migrate.is_current(db.conn) and db("SELECT count(*) FROM graphprune.graphs") == 4
