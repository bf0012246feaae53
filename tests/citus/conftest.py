"""The Citus cluster that --dsn names. `make test-citus` runs these tests, and `make test` does not.

They work in that database itself, since only it is known to the workers. They move its shards and crash its servers.
"""

import secrets

import pytest
from psycopg.conninfo import make_conninfo

from tests.attaching.posts import INSTALLED
from tests.citus.cluster import TAGS, WORKERS, attach, drop_graphprune, install_graphprune
from tests.support import Db


@pytest.fixture(scope="session")
def owner_dsn(request):
    """A plain role that owns the tests' tables and graphprune."""
    if not (dsn := request.config.getoption("--dsn")):
        pytest.exit("name a throwaway Citus coordinator: make test-citus DSN=...", returncode=4)
    role, password = f"graphprune_test_{secrets.token_hex(4)}", secrets.token_hex(8)
    with Db(dsn, dsn) as admin:
        if not admin("SELECT to_regclass('pg_dist_node')") or len(admin.rows(WORKERS)) < 2:
            pytest.exit("that database is not a Citus coordinator with at least two workers", returncode=4)
        if admin(INSTALLED) or admin("SELECT count(*) FROM pg_dist_partition") or admin("SELECT to_regnamespace('t')"):
            pytest.exit("that database is in use, and these tests crash its server; name an empty one", returncode=4)
        admin(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
        admin(f"ALTER ROLE {role} SET search_path = app; ALTER ROLE {role} SET citus.shard_count = 4")
        admin(f'GRANT CREATE ON DATABASE "{admin.conn.info.dbname}" TO {role}')
    owner_dsn = make_conninfo(dsn, user=role, password=password)
    try:
        yield owner_dsn
    finally:
        with Db(dsn, dsn) as admin:
            drop_graphprune(admin)
            admin("CALL citus_cleanup_orphaned_resources()")
            admin(f"DROP OWNED BY {role}")
            admin(f"DROP ROLE {role}")


@pytest.fixture
def db(request, owner_dsn):
    """The coordinator, with graphprune, no graph, and an empty schema `app`."""
    admin_dsn = request.config.getoption("--dsn")
    with Db(owner_dsn, admin_dsn) as db:
        if not db(INSTALLED):
            install_graphprune(db)
        db("CREATE SCHEMA app")
        yield db
    with Db(owner_dsn, admin_dsn) as db:
        if db(INSTALLED):
            db("SELECT graphprune.detach(name) FROM (SELECT name FROM graphprune.graphs OFFSET 0) graphs")
        db("DROP SCHEMA app CASCADE")


@pytest.fixture
def changed_routines(db):
    """For a test that changes graphprune's routines. The next test installs them anew."""
    db("SET citus.enable_ddl_propagation = off")
    yield
    db.close()
    with Db(db.admin_dsn, db.admin_dsn) as admin:
        drop_graphprune(admin)


@pytest.fixture
def tags(db):
    """The tenants 1 to 8 have the tags 1 to 3, and use only the first. Not attached yet."""
    db(TAGS)
    return db


@pytest.fixture
def swept(tags):
    attach(tags)
    return tags
