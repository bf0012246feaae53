"""Runs each pgTAP file as a test. Those in `core` are about table graphs, and those in `memory` about agent memory."""

import re
import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from graphprune.db.local_server import find_programs
from tests.support import ROOT

FOLDER = ROOT / "tests/pgtap"
FILES = sorted(str(path.relative_to(FOLDER)) for path in FOLDER.rglob("*.sql"))


def load_pgtap(db):
    """From its SQL file, so that the server needs no extension."""
    share = subprocess.check_output([find_programs() / "pg_config", "--sharedir"], text=True).strip()
    (source,) = [path for path in (ROOT / share / "extension").glob("pgtap--*.sql") if path.name.count("--") == 1]
    db("CREATE SCHEMA tap; SET search_path = tap;" + source.read_text())


def pg_prove(dsn, path):
    """pg_prove takes no DSN."""
    given = conninfo_to_dict(dsn)
    variables = [f"PG{key.replace('dbname', 'database').upper()}={given[key]}" for key in given]
    return ["env", *variables, "PGCLIENTENCODING=UTF8", "pg_prove", "--failures", "--comments", path]


def prove(dsn, name):
    done = subprocess.run(pg_prove(dsn, FOLDER / name), capture_output=True, text=True)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


@pytest.mark.parametrize("name, needs_memory", [pytest.param(n, n.startswith("memory/"), id=n) for n in FILES])
def test_pgtap(db, container, name):
    load_pgtap(db)
    if container:
        done = container.exec(pg_prove(make_conninfo(db.dsn, host="127.0.0.1", port=5432), f"/pgtap/{name}"))
        assert done.exit_code == 0, done.output.decode()
    else:
        prove(db.dsn, name)


@pytest.mark.parametrize("name", FILES)
def test_pgtap_on_postgresql_18(pg18, name):
    """This also shows that table graphs behave the same once agent memory is installed."""
    with pg18.database(memory=True) as db:
        load_pgtap(db)
        prove(db.dsn, name)


@pytest.mark.parametrize("files, needs_memory", [("core/*.sql", False), ("*/*.sql", True)], ids=["core", "memory"])
def test_pgtap_calls_every_public_routine_and_reads_every_public_view(db, files):
    public = db.rows("""
        SELECT proname || '(' FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace AND proname !~ '^_'
        UNION SELECT viewname FROM pg_views WHERE schemaname = 'graphprune' AND viewname !~ '^_'
    """)
    code = re.sub(r"^ *--.*", "", "".join(path.read_text() for path in FOLDER.glob(files)), flags=re.M)
    used = re.findall(r"graphprune\.(\w+\()", code) + re.findall(r"(?:FROM|TABLE) graphprune\.(\w+)", code)
    assert public and sorted(name for (name,) in public if name not in used) == []
