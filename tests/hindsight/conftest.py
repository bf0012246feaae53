"""Real Hindsight, on the embedded server that it ships with."""

import asyncio
import inspect
from contextlib import contextmanager

import pytest

from harness.hindsight import Hindsight, migrate
from tests.support import ROOT, Db


class Blocking:
    """Calls an object's coroutine methods to their end."""

    def __init__(self, runner, target):
        self.wait, self._target = runner.run, target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return (lambda *a, **k: self.wait(found(*a, **k))) if inspect.iscoroutinefunction(found) else found


@pytest.fixture(scope="session")
def migrated(pg18):
    """The name of a template with Hindsight's schema."""
    with pg18.database("template0") as db:
        migrate(db.url)
        db.superuser((ROOT / "tests/helpers.sql").read_text())
        name = db.conn.info.dbname
        pg18.run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
        yield name


@pytest.fixture
def host_database(pg18, migrated):
    """Makes a database with Hindsight's schema and no graphprune, used by the role that Hindsight uses."""

    @contextmanager
    def make():
        with pg18.database(migrated) as copy, Db(copy.admin_dsn, copy.admin_dsn) as db:
            yield db

    return make


@pytest.fixture
def host(host_database):
    with host_database() as db:
        yield db


@pytest.fixture
def engine():
    """Starts Hindsight on a database."""

    @contextmanager
    def start(db, schema="public"):
        with asyncio.Runner() as runner:
            hindsight = Hindsight(db.url, schema, run_migrations=False)
            runner.run(hindsight.__aenter__())
            try:
                yield Blocking(runner, hindsight)
            finally:
                runner.run(hindsight.__aexit__())

    return start


@pytest.fixture
def h(host, engine):
    with engine(host) as hindsight:
        yield hindsight
