"""Runs each pgTAP file of this folder as a test."""

import subprocess

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from graphprune.db.local_server import find_programs
from tests.support import ROOT

FILES = sorted(path.name for path in (ROOT / "tests/pgtap").glob("*.sql"))


def load_pgtap(db):
    """From its SQL file, so that the server needs no extension."""
    share = subprocess.check_output([find_programs() / "pg_config", "--sharedir"], text=True).strip()
    (source,) = [path for path in (ROOT / share / "extension").glob("pgtap--*.sql") if path.name.count("--") == 1]
    db("CREATE SCHEMA tap; SET search_path = tap;" + source.read_text())


def pg_prove(dsn, path):
    """pg_prove takes no DSN."""
    given = conninfo_to_dict(dsn)
    return ["env", *(f"PG{key.replace('dbname', 'database').upper()}={given[key]}" for key in given), "pg_prove", path]


def prove(dsn, name):
    done = subprocess.run(pg_prove(dsn, ROOT / "tests/pgtap" / name), capture_output=True, text=True)
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


@pytest.mark.parametrize("name", FILES)
def test_pgtap(db, container, name):
    load_pgtap(db)
    if container:
        done = container.exec(pg_prove(make_conninfo(db.dsn, host="127.0.0.1", port=5432), f"/pgtap/{name}"))
        assert done.exit_code == 0, done.output.decode()
    else:
        prove(db.dsn, name)


@pytest.mark.parametrize("name", FILES)
def test_pgtap_on_postgresql_18(pg18, name):
    with pg18.database() as db:
        load_pgtap(db)
        prove(db.dsn, name)
