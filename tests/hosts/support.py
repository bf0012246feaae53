"""Ways to run the examples of docs/attaching.md, and to collect and read whatever tables a test has attached."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import conninfo_to_dict

from graphprune.db.local_server import find_programs
from tests.support import ROOT


def example(heading):
    """The first block of commands under that heading of docs/attaching.md."""
    page = (ROOT / "docs/attaching.md").read_text()
    return re.search(rf"^#+ {heading}\n.*?```\w+\n(.*?)```", page, re.S | re.M)[1]


def shell(db, script, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), str(find_programs()), os.environ["PATH"]])
    env = os.environ | {"DATABASE_URL": db.dsn, "PATH": path} | variables
    done = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def template(cluster, build):
    """Yields the name of a database that `build` has filled, for tests to copy."""
    with cluster.database("template0") as db:
        build(db)
        db((ROOT / "tests/helpers.sql").read_text())
        name = db.conn.info.dbname
        db.conn.close()
        yield name


def collect(db, after="2 hours"):
    """Lets that much time pass, and takes what is then due."""
    db("SELECT t.pass(%s)", after)
    db("CALL graphprune.drain()")


def values(db, table, column="name"):
    return {value for (value,) in db.rows(f"SELECT {column} FROM {table}")}


def problems(db):
    return [f"{problem}; {hint}" for problem, hint in db.rows("SELECT problem, hint FROM graphprune.problems")]


def database(dsn):
    """The DSN as an entry of Django's DATABASES."""
    options = conninfo_to_dict(dsn)
    return {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options}
