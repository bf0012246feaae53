"""The examples in the docs, run as they stand. Some pages have theirs beside their subject's tests."""

import ast
import asyncio
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from psycopg.conninfo import make_conninfo

import graphprune
from graphprune.cli import app
from graphprune.db.fleet import read_fleet
from graphprune.db.local_server import find_programs, local_server
from harness.embedded import free_port
from tests.support import ROOT, Cluster, cli, until
from tests.survey.test_survey import BLOG

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


(COLLECTOR,) = [block for block in blocks("operating.md", "sql") if "'collector'" in block]


def psql(dsn, script):
    done = subprocess.run(
        [find_programs() / "psql", "-Xv", "ON_ERROR_STOP=1", dsn], input=script, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def shell(db, command, folder=None):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(find_programs()), os.environ["PATH"]])
    env = os.environ | {"DATABASE_URL": db.dsn, "PATH": path, "COLUMNS": "120"}
    done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done
    return done.stdout


def play(db, page, folder=None):
    """Runs a page's console blocks. Each line that they show must be printed, but for times. Returns how many ran."""

    def timeless(text):
        return [line.rstrip() for line in re.sub(r"\d+\.\d\d s|[-\d]{10} [:\d]{8}([-+][:\d]+)?", "", text).splitlines()]

    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
    for command, shown in steps:
        printed = timeless(shell(db, command, folder))
        assert [line for line in timeless(shown) if line not in printed] == [], printed
    return len(steps)


@pytest.fixture
def blog(db):
    db(*blocks("tutorial.md", "sql"))
    return db


def test_the_readme(bare):
    bare(*blocks("tutorial.md", "sql"))
    assert play(bare, "../README.md") == 5


def test_the_survey(bare):
    bare(BLOG)
    assert play(bare, "survey.md") == 1


def test_the_tutorial(bare, tmp_path):
    (tmp_path / "blog.sql").write_text(*blocks("tutorial.md", "sql"))
    assert play(bare, "tutorial.md", tmp_path) == 12


def test_the_tutorial_for_agent_memory(bare, tmp_path):
    (tmp_path / "notes.py").write_text(*blocks("memory/tutorial.md", "python"))
    assert play(bare, "memory/tutorial.md", tmp_path) == 7


@pytest.mark.parametrize(
    "page", ["../README.md", "tutorial.md", "attaching.md", "undo.md", "promises.md", "operating.md", "commands.md"]
)
def test_the_way_from_the_readme_to_production_has_no_word_of_agent_memory(page):
    text = (ROOT / "docs" / page).read_text().partition("## Agent memory")[0].replace("[Unit]", "")
    assert re.findall(r"\b(?:banks?|units?|pairs?|postings?|hindsight|schema graphs?)\b", text, re.I) == []


def test_the_file_of_many_databases(tmp_path):
    (tmp_path / "fleet").write_text(*blocks("operating.md", "text"))
    names = [member.name for member in read_fleet([], [tmp_path / "fleet"])]
    assert names == ["gc@db1:5432/tenant_a", "gc@db2:5432/tenant_b"]


def test_the_sql_reference(blog):
    blog("DELETE FROM post WHERE id = 1")
    psql(blog.dsn, "".join(blocks("sql.md", "sql")))
    assert blog.rows("SELECT key, reason FROM graphprune.deleted") == [("2", "enqueue")]
    assert blog("SELECT grace::text FROM graphprune.graphs WHERE name = 'public.tag'") == "00:10:00"


@pytest.mark.usefixtures("memory")
def test_the_python_reference(db):
    collecting, retaining = blocks("python.md", "python") + blocks("memory/python.md", "python")
    names = {"graphprune": graphprune, "dsn": db.dsn}
    asyncio.run(eval(compile(retaining, "python.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
    db("DELETE FROM documents"), exec(collecting, names)
    assert names["result"].prune.orphan_entities_pruned == 2


@pytest.mark.usefixtures("memory")
def test_the_file_format(db):
    assert db.json("retain", "-", "--bank=b", input="".join(blocks("memory/files.md", "json")))["units_written"] == 1


@pytest.mark.parametrize("named", ["grafana", "loader"])
@pytest.mark.usefixtures("memory")
def test_the_rights_of_a_monitor_and_of_a_writer(db, cluster, named):
    (grant,) = [
        block for block in blocks("operating.md", "sql") + blocks("memory/reference.md", "sql") if named in block
    ]
    with cluster.stranger(db) as (role, dsn):
        assert cli("status", "--dsn", dsn).returncode == 1
        db(grant.replace(named, role)), db(f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}")
        assert cli("status", "--check", "--dsn", dsn).returncode == 0
        assert cli("pause", "--dsn", dsn).returncode == cli("deleted", "--dsn", dsn).returncode == 1

        retained = cli("retain", "-", "--bank=b", "--dsn", dsn, input="".join(blocks("memory/files.md", "json")))
        assert (retained.returncode == 0) == (named == "loader")
        if named == "loader":
            psql(dsn, "".join(blocks("memory/writing.md", "sql")))


@pytest.mark.parametrize(
    "language, pattern", [("ini", r"ExecStart=\S+ (.*)"), ("yaml", r"command: \[graphprune, (.*)\]")]
)
@pytest.mark.usefixtures("memory")
def test_the_commands_of_the_service_files_collect(db, cluster, language, pattern):
    (command,) = re.findall(pattern, *blocks("operating.md", language))
    command = command.replace(",", "").replace("9477", str(free_port())).replace("0.0.0.0", "127.0.0.1")
    with cluster.stranger(db) as (role, dsn):
        db(COLLECTOR.replace("'gc'", f"'{role}'")), db("SELECT t.unit('u', 'A'), t.drop('u')")
        worker = db.start(*shlex.split(command), dsn=dsn)
        until(lambda: db("SELECT t.graph()") == "|")
        worker.kill()


@pytest.mark.parametrize("background_workers", ["on", "off"])
def test_the_pg_cron_recipe_collects_with_no_superuser(background_workers):
    granting, scheduling = [block for block in blocks("operating.md", "sql") if "cron" in block]
    settings = {
        "fsync": "off",
        "shared_preload_libraries": "pg_cron",
        "cron.use_background_workers": background_workers,
    }
    with local_server(settings) as server, Cluster(server.dsn).database(memory=True) as db:
        db.superuser("CREATE ROLE gc LOGIN"), db(COLLECTOR)
        # A job keeps the host that was set when it was scheduled, and the default is not this server's socket.
        db.superuser(f"ALTER SYSTEM SET cron.host = '{server.home}'")
        server.stop("fast"), server.start(), db.reconnect()

        # A managed server's provider makes the extension, and gives its customer a role that is no superuser.
        provider = db.session(server.dsn)
        provider("""
            CREATE EXTENSION pg_cron; CREATE ROLE administrator LOGIN;
            GRANT USAGE ON SCHEMA cron TO administrator WITH GRANT OPTION;
            GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA cron TO administrator WITH GRANT OPTION
        """)
        db.session(make_conninfo(server.dsn, user="administrator"))(granting)
        db.session(make_conninfo(server.dsn, user="gc"))(scheduling.replace("'app'", f"'{db.conn.info.dbname}'"))

        # pg_cron runs the job when the server starts, which saves waiting for the next minute.
        assert provider("UPDATE cron.job SET schedule = '@reboot' RETURNING nodename") == str(server.home)
        db("SELECT t.unit('u', 'A'), t.drop('u')")
        server.stop("fast"), server.start(), db.reconnect()
        ended = (
            "SELECT status, username, return_message FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')"
        )
        provider = db.session(server.dsn)
        assert until(lambda: provider.rows(ended), 90)[0][:2] == ("succeeded", "gc"), provider.rows(ended)
        assert db("SELECT t.graph()") == "|"


def test_the_way_to_restore_without_our_triggers(server, tmp_path):
    _, db = server
    db(*blocks("tutorial.md", "sql")), db("SELECT graphprune.attach_table('tag')")
    shell(db, 'pg_dump -Fc -N "graphprune*" -N t -f app.dump "$DATABASE_URL"', tmp_path)
    db.json("uninstall", "--all"), db("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    shell(db, "set -e;" + "".join(blocks("operating.md", "sh")), tmp_path)
    assert db("SELECT count(*) FROM post_tag") == 3 and db.json("attach", "tag")["unused"] == 1


def test_every_make_command_has_its_target():
    targets = {target for page in PAGES for target in re.findall(r"(?:^|`)make ([\w-]+)", page.read_text(), re.M)}
    assert targets == {"demo", "test", "test-long", "test-citus", "lint", "bench", "schema"}
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


@pytest.mark.usefixtures("memory")
def test_every_command_option_and_public_routine_is_in_the_reference(db):
    commands = typer.main.get_command(app).commands
    options = {name for command in commands.values() for option in command.params for name in option.opts}
    memory = (ROOT / "docs/memory/reference.md").read_text()
    text = (ROOT / "docs/commands.md").read_text() + memory
    assert [name for name in {*commands, *options} - {"file", "table"} if not re.search(rf"[` ]{name}[` ]", text)] == []

    routines = db.rows(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace AND proname !~ '^_'"
    )
    text = (ROOT / "docs/sql.md").read_text() + memory
    assert [name for (name,) in routines if not re.search(rf"[` ]{name}[`(]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
