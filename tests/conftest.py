"""The servers. Most tests use the one chosen by --dsn or --image, or else a throwaway local one."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from graphprune.db.local_server import find_programs, local_server
from harness.embedded import embedded_server
from tests.long import long_tests
from tests.support import ROOT, Cluster


def pytest_addoption(parser):
    parser.addoption("--dsn", help="a superuser's DSN: test on that server, in databases of the suite's own")
    parser.addoption("--image", help="a Docker image, such as postgres:17: test in a container")
    parser.addoption("--torture", type=float, default=0, metavar="SECONDS", help="the least length of a torture test")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: `make test-long` runs it, and `make test` does not")
    # No test may reach a database that the person running it has configured.
    for name in [name for name in os.environ if name == "DATABASE_URL" or name.startswith("PG")]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in long_tests(items):
        item.add_marker("long")


@pytest.fixture(scope="session")
def container(request):
    """The container that --image asks for, or None."""
    if not (image := request.config.getoption("--image")):
        yield None
        return
    from testcontainers.community.postgres import PostgresContainer

    postgres = PostgresContainer(image, driver=None).with_command("postgres -c fsync=off")
    with postgres.with_volume_mapping(ROOT / "tests/pgtap", "/pgtap") as started:
        install = "apt-get update && apt-get install -y --no-install-recommends libtap-parser-sourcehandler-pgtap-perl"
        done = started.exec(["sh", "-c", install])
        assert done.exit_code == 0, done.output
        yield started


@pytest.fixture(scope="session")
def cluster(request, container):
    if dsn := container.get_connection_url() if container else request.config.getoption("--dsn"):
        with closing(Cluster(dsn)) as cluster:
            yield cluster
    else:
        # Autovacuum locks a table to shorten it, and a batch that a test calls by hand would give way with an error.
        with local_server({"fsync": "off", "autovacuum": "off"}) as server:
            yield Cluster(server.dsn)


@pytest.fixture(scope="session")
def pg18():
    """Hindsight's embedded server, which has pgvector."""
    with embedded_server({"fsync": "off", "maintenance_work_mem": "256MB"}) as dsn:
        yield Cluster(dsn)


@pytest.fixture
def memory():
    """A test or a fixture asks for this to get agent memory, with an empty schema graph in `public`."""


@pytest.fixture
def needs_memory(request):
    """Whether the test has asked for `memory`, or runs on the kind of graph "schema". All others get the bare core."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    return "memory" in request.fixturenames or "schema" in parameters.values()


@pytest.fixture
def db(cluster, needs_memory):
    """A database with graphprune and the routines of helpers.sql."""
    with cluster.database(memory=needs_memory) as db:
        yield db


@pytest.fixture
def bare(cluster):
    """An empty database, without graphprune."""
    with cluster.database("template0") as db:
        yield db


@pytest.fixture
def server(needs_memory):
    """A local server for one test to crash, freeze or reconfigure. Yields it and a database."""
    with local_server({"fsync": "off"}) as server, Cluster(server.dsn).database(memory=needs_memory) as db:
        yield server, db


@pytest.fixture
def background():
    """Starts a call in a thread, and returns its future."""
    pool = ThreadPoolExecutor(32)
    yield pool.submit
    pool.shutdown(wait=False, cancel_futures=True)


@pytest.fixture
def pg_dump(db):
    """The program's path. It cannot read a server that is newer than itself, so the test is then skipped."""
    program = find_programs() / "pg_dump"
    version = re.search(r"\d+", subprocess.check_output([program, "--version"], text=True))[0]
    if int(version) < db.conn.info.server_version // 10000:
        pytest.skip(f"pg_dump {version} is older than the server")
    return program
