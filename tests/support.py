"""Handles on a real database, and the ways to run the `graphprune` command against it."""

import json
import logging
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import psycopg
from prometheus_client.parser import text_string_to_metric_families
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from typer.testing import CliRunner

from graphprune.admin.install import install
from graphprune.cli import app

ROOT = Path(__file__).parents[1]
GRAPHPRUNE = [sys.executable, "-m", "graphprune"]


def until(condition, seconds=90):
    """Polls until the condition is true, and returns its value. The limit only ends a test that is failing."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never happened: line {condition.__code__.co_firstlineno}"
        time.sleep(0.02)
    return result


def scrape(port, query=""):
    """A worker's metrics, as text. No proxy that the environment names is asked."""
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics{query}", timeout=30) as answer:
        return answer.read().decode()


def samples(port):
    return [sample for family in text_string_to_metric_families(scrape(port)) for sample in family.samples]


def metrics_of(port, graph):
    """That graph's figures, by their names without the prefix."""
    return {s.name.removeprefix("graphprune_"): s.value for s in samples(port) if s.labels.get("graph") == graph}


def cli(*arguments, input=""):
    """Runs the command in this process, which saves starting Python. Returns what `subprocess.run` would."""
    if threading.current_thread() is not threading.main_thread():
        # The command handles signals, which only a main thread may do.
        return cli_process(*arguments, input=input)
    arguments = list(map(str, arguments))
    with _standard_input(input), _unconfigured_logging():
        done = CliRunner().invoke(app, arguments, prog_name="graphprune", catch_exceptions=False)
    return subprocess.CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def cli_process(*arguments, **options):
    """Runs the command as a process, for tests of its environment or its streams. Takes `subprocess.run`'s options."""
    return subprocess.run([*GRAPHPRUNE, *map(str, arguments)], capture_output=True, text=True, timeout=150, **options)


@contextmanager
def _standard_input(text):
    """The command reads descriptor 0 itself, so replacing `sys.stdin` would not reach it."""
    with tempfile.TemporaryFile() as file:
        file.write(text.encode())
        file.seek(0)
        original = os.dup(0)
        os.dup2(file.fileno(), 0)
        try:
            yield
        finally:
            os.dup2(original, 0)
            os.close(original)


@contextmanager
def _unconfigured_logging():
    """With pytest's handlers in place, `logging.basicConfig` would do nothing, and no log line would reach stderr."""
    levels = {logger: logger.level for logger in map(logging.getLogger, [None, "graphprune", "psycopg"])}
    handlers, logging.root.handlers = logging.root.handlers, []
    try:
        yield
    finally:
        logging.root.handlers = handlers
        for logger, level in levels.items():
            logger.setLevel(level)


class Session:
    """One connection. Calling it runs SQL, and returns the first value."""

    def __init__(self, dsn):
        self.conn = psycopg.connect(dsn, autocommit=True, prepare_threshold=None)
        self.pid = self.conn.info.backend_pid

    def __call__(self, query, *arguments):
        rows = self.rows(query, *arguments)
        return rows[0][0] if rows and rows[0] else None

    def rows(self, query, *arguments):
        cursor = self.conn.execute(query, arguments or None).set_result(-1)
        return cursor.fetchall() if cursor.description else []


class Process:
    """The command as a process that runs beside the test, which may signal it, kill it or measure it."""

    def __init__(self, *arguments):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen([*GRAPHPRUNE, *map(str, arguments)], stderr=self._log, stdout=self._log)

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Db(ExitStack):
    """A database that a plain role owns. Calling it runs SQL as that role."""

    def __init__(self, dsn, admin_dsn):
        super().__init__()
        self.dsn, self.admin_dsn = dsn, admin_dsn
        self.reconnect()

    def reconnect(self):
        """Opens the connection that calling this object uses. A test repeats it after the server has crashed."""
        self._own = self.session()
        self.rows = self._own.rows
        self.conn = self._own.conn

    def __call__(self, query, *arguments):
        return self._own(query, *arguments)

    @property
    def url(self):
        """The superuser's DSN as a URL, for programs that take no keywords."""
        part = {"password": ""} | conninfo_to_dict(self.admin_dsn)
        return "postgresql://{user}:{password}@{host}:{port}/{dbname}".format(
            **{k: quote(v, safe="") for k, v in part.items()}
        )

    def session(self, dsn=None):
        """Opens another connection, which is closed when the test ends."""
        session = Session(dsn or self.dsn)
        self.callback(session.conn.close)
        return session

    def superuser(self, query, *arguments):
        return self.session(self.admin_dsn)(query, *arguments)

    def cli(self, *arguments, dsn=None, input=""):
        return cli(*arguments, "--dsn", dsn or self.dsn, input=input)

    def cli_process(self, *arguments, **options):
        return cli_process(*arguments, "--dsn", self.dsn, **options)

    def json(self, *arguments, status=0, **options):
        """Runs the command with --json, checks its exit status, and returns its report."""
        done = self.cli(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def start(self, *arguments, dsn=None):
        """Starts the command as a process, and does not wait for it. It is killed when the test ends."""
        process = Process(*arguments, "--dsn", dsn or self.dsn)
        self.callback(process.kill)
        return process

    def worker(self, *options, dsn=None):
        """Starts a worker, and waits until it is working."""
        process = self.start("worker", "--poll=0.05", *options, dsn=dsn)
        until(lambda: "working with" in process.log or process.popen.poll() is not None)
        assert "working with" in process.log, process.log
        return process

    def close_gate(self, table=None):
        """Holds up whatever calls t.gate(), such as deletes from `table`, until the returned function is called."""
        if table:
            self(f"CREATE TRIGGER gate BEFORE DELETE ON {table} EXECUTE FUNCTION t.at_gate()")
        keeper = self.session()
        keeper("SELECT pg_advisory_lock(1)")
        return keeper.conn.close

    def at_gate(self):
        """The pid of a connection that waits at the closed gate, or None."""
        return self("""
            SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
        """)

    def is_blocked(self, session):
        return self("SELECT pg_blocking_pids(%s) <> '{}'", session.pid)

    def clients(self):
        """How many connections graphprune's Python client has to this database."""
        return self("""
            SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'graphprune'
        """)


class Cluster:
    """Makes databases on a server, given its superuser's DSN. It installs once in each template that tests copy."""

    def __init__(self, dsn):
        self.dsn = dsn
        self.owner = f"graphprune_test_{secrets.token_hex(4)}"
        self.password = secrets.token_hex(8)
        # Copying a template's files is the cheaper way, unless each file must then be flushed to disk.
        with psycopg.connect(dsn) as conn:
            self._strategy = "file_copy" if conn.execute("SHOW fsync").fetchone() == ("off",) else "wal_log"
        self.run(f"CREATE ROLE {self.owner} LOGIN PASSWORD '{self.password}'")
        self._templates = set()

    def run(self, query):
        with psycopg.connect(self.dsn, autocommit=True) as conn:
            conn.execute(query)

    def dsn_of(self, name):
        return make_conninfo(self.dsn, dbname=name, user=self.owner, password=self.password)

    @contextmanager
    def database(self, template=None, memory=False):
        """Yields a new database. Unless it is a copy of `template`, it has graphprune's core and helpers.sql.

        With `memory` it also has agent memory, and an empty built-in graph in `public`.
        """
        name = f"{self.owner}_{secrets.token_hex(4)}"
        template = template or self._template(memory)
        self.run(f"CREATE DATABASE {name} OWNER {self.owner} TEMPLATE {template} STRATEGY {self._strategy}")
        try:
            with Db(self.dsn_of(name), make_conninfo(self.dsn, dbname=name)) as db:
                yield db
        finally:
            self.run(f"DROP DATABASE {name} WITH (FORCE)")

    @contextmanager
    def stranger(self, db):
        """Another role, with no rights. Yields its name and DSN."""
        name = f"{self.owner}_stranger"
        self.run(f"CREATE ROLE {name} LOGIN PASSWORD '{self.password}'")
        try:
            yield name, make_conninfo(db.dsn, user=name)
        finally:
            db.superuser(f"DROP OWNED BY {name}; DROP ROLE {name}")

    def close(self):
        for name in self._templates:
            self.run(f"DROP DATABASE {name}")
        self.run(f"DROP ROLE {self.owner}")

    def _template(self, memory):
        name = f"{self.owner}_{'memory' if memory else 'core'}"
        if name not in self._templates:
            self.run(f"CREATE DATABASE {name} OWNER {self.owner}")
            self._templates.add(name)
            with psycopg.connect(self.dsn_of(name), autocommit=True) as conn:
                install(conn, create=memory)
                conn.execute((ROOT / "tests/helpers.sql").read_text())
                conn.execute("SELECT t.forget()")
        return name
