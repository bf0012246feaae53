"""`manage.py graphprune`."""

import json
import re

import typer

from graphprune.cli import app
from tests.hosts.support import database, values
from tests.support import cli

DELETE_A_POST = "post = Post.objects.create(); post.tags.set(['dropped']); post.delete()"


def test_a_command_runs_on_the_projects_database_and_gives_its_exit_status(bare, cluster, manage, monkeypatch):
    with cluster.database("template0") as other:
        monkeypatch.setenv("DATABASE_URL", other.dsn)
        manage("migrate"), manage("shell", "-c", DELETE_A_POST)
        assert "pruned 1 orphan" in manage("graphprune", "run", "--all", "--no-grace", "--settings=settings")
        assert values(bare, "taggit_tag") == set()
        manage("graphprune", "restore", "--graph", "public.taggit_tag", "--key", "99", status=1)
        manage("graphprune", "run", "--budget=soon", status=2)
        assert "--database ALIAS" in manage("graphprune", "status", "--dsn", other.dsn, status=2)
        assert manage("graphprune", "sql") == cli("sql").stdout

        second = f"DATABASES['other'] = {database(other.dsn)}\nGRAPHPRUNE = 'a wrong setting stops no command'"
        assert "not installed" in manage("graphprune", "status", "--database=other", settings=second, status=1)


def test_call_command_gives_the_output_and_raises_on_failure(manage):
    manage("migrate")
    script = """
import io
from django.core.management import call_command, CommandError
call_command("graphprune", "status", "--json", stdout=(out := io.StringIO()), stderr=io.StringIO())
try:
    call_command("graphprune", "pause", "--graph=nothing", stderr=io.StringIO())
except CommandError as error:
    print(f"[{error.returncode}, {out.getvalue()}]")
"""
    status, report = json.loads(manage("shell", "-v0", "-c", script))
    assert (status, report["problems"]) == (1, [])


def test_djangos_own_options_of_a_connection_are_honoured_or_left_out(bare, cluster, manage):
    options = f"DATABASES['default']['OPTIONS'] |= {{'assume_role': {cluster.owner!r}, 'isolation_level': 3}}"
    manage("graphprune", "install", settings=options, dsn=bare.admin_dsn)
    assert bare("SELECT nspowner::regrole::text FROM pg_namespace WHERE nspname = 'graphprune'") == cluster.owner


def test_no_help_or_error_shows_the_password(cluster, manage):
    tries = [[name, "--help"] for name in typer.main.get_command(app).commands]
    tries += [["status", "stray"], ["status", "--nothing"], ["why"], ["attach", "--keep"], ["nothing"], ["status"]]
    script = f"""
from django.core.management import call_command, CommandError
for words in {tries}:
    try:
        call_command("graphprune", *words)
    except CommandError as error:
        print(error)
"""
    said = manage("shell", "-c", script, dsn=cluster.dsn_of("missing"))
    assert len(re.findall("Usage: manage.py graphprune", said)) >= len(tries) - 2 and "cannot connect" in said
    assert cluster.password not in said
