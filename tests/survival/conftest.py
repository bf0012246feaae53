"""These tests dump, replicate and change roles, so they have a local server to themselves."""

import pytest
from psycopg.conninfo import make_conninfo

from graphprune.db.local_server import local_server
from tests.graphs import BOTH_KINDS
from tests.support import Cluster
from tests.survival.site import SiteGraph, build


@pytest.fixture(scope="session")
def cluster():
    with local_server({"fsync": "off", "wal_level": "logical", "autovacuum": "off"}) as server:
        cluster = Cluster(server.dsn)
        cluster.run("CREATE ROLE other LOGIN")
        yield cluster


@pytest.fixture(scope="session")
def templates(cluster):
    """The names of the site's templates, by whether they have agent memory."""
    with cluster.database() as core, cluster.database(memory=True) as both:
        build(core, ["immediate"]), build(both)
        names = {False: core.conn.info.dbname, True: both.conn.info.dbname}
        core.close(), both.close()
        yield names


@pytest.fixture
def template(templates, needs_memory):
    return templates[needs_memory]


@pytest.fixture
def site(cluster, template):
    """A database with the table graph `blog.tag` and, if the test needs agent memory, the schema graph `app`."""
    with cluster.database(template) as db:
        yield db


@pytest.fixture(params=BOTH_KINDS, ids=["schema", "table"])
def g(request, site):
    """Each of the site's two graphs in turn."""
    return SiteGraph(site, request.param)


@pytest.fixture
def app(site, memory):
    return SiteGraph(site, "schema")


@pytest.fixture
def blog(site):
    return SiteGraph(site, "immediate")


@pytest.fixture
def other(site):
    """A session of the role `other`, which has no rights."""
    return site.session(make_conninfo(site.dsn, user="other"))
