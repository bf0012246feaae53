"""The databases of the released versions, and the sources of a version that is still to come."""

import gzip
import re
import shutil
from contextlib import ExitStack

import pytest

from graphprune.db.database import SQL
from tests.installing.releases import COMMITS, ROLES, WITHOUT_MEMORY, psql
from tests.support import ROOT

# These move a dump's times, as if it had been made just now.
CATCH_UP = {
    "0.1.0": """
        CREATE TEMP TABLE gap AS SELECT now() - max(queued_at) AS gap FROM graphprune._queue;
        UPDATE graphprune._queue
        SET queued_at = queued_at + gap, due_at = due_at + gap, tried_at = tried_at + gap FROM gap
    """,
    "0.2.0": """
        CREATE TEMP TABLE gap AS SELECT now() - max(queued_at) AS gap FROM graphprune._queued;
        UPDATE graphprune._queued
        SET queued_at = queued_at + gap, counted_from = counted_from + gap, tried_at = tried_at + gap FROM gap;
        UPDATE graphprune_private._saved SET deleted_at = deleted_at + gap FROM gap
    """,
    "0.3.0": """
        CREATE TEMP TABLE gap AS SELECT now() - max(queued_at) AS gap FROM graphprune._queued;
        UPDATE graphprune._queued
        SET queued_at = queued_at + gap, counted_from = counted_from + gap, tried_at = tried_at + gap FROM gap;
        UPDATE graphprune_private._saved_rows SET deleted_at = deleted_at + gap FROM gap;
        UPDATE graphprune_private._outbox SET noted_at = noted_at + gap FROM gap;
        UPDATE graphprune._recent_deletes SET minute = minute + gap, last_at = last_at + gap FROM gap
    """,
}

# Loading a dump is a restore, which would hold every delete back for a grace. A database that is upgraded where it
# stands has had none, so the release's own code takes note of it, and it is then forgotten.
FORGET_THE_RESTORE = {
    "0.2.0": """
        UPDATE graphprune._graph SET files = '{}', watchers = '{}';
        SELECT graphprune._store(d) FROM graphprune._graph g, graphprune._describe(g) d;
        UPDATE graphprune._graph g SET files = graphprune._files(g), reloaded_at = NULL;
    """,
    "0.3.0": """
        SELECT graphprune._store_layouts(d), graphprune._store(d)
        FROM graphprune._attached g, graphprune._describe(g) d;
        UPDATE graphprune._attached g SET files = graphprune._files(g), reloaded_at = NULL;
    """,
}

# The release's own code detaches the schema graphs. Their tables go too, or `install` would find them.
LEAVE_AGENT_MEMORY = """
    SELECT graphprune.detach(nspname) FROM pg_namespace WHERE nspname IN ('public', 'Tenant');
    DROP SCHEMA IF EXISTS "Tenant" CASCADE;
    SELECT format('DROP TABLE %s CASCADE', string_agg(tablename, ', ')) FROM pg_tables WHERE schemaname = 'public'
    \\gexec
"""

REACHED_BY_TRIGGERS = r"\b(_queue_changes|_on_row_unheld|_on_uses_lost|_on_entities_new|_on_uses_truncated)\b"


@pytest.fixture(scope="package")
def templates(cluster):
    """Returns a function from a release to the name of a database that holds its dump."""
    names = {}

    def template(release):
        if release in names:
            return names[release]
        if release.endswith(WITHOUT_MEMORY):
            db = stack.enter_context(cluster.database(template(release.removesuffix(WITHOUT_MEMORY))))
            psql(db.dsn, LEAVE_AGENT_MEMORY)
        else:
            dump = gzip.decompress((ROOT / f"tests/released/{COMMITS[release]}.sql.gz").read_bytes()).decode()
            db = stack.enter_context(cluster.database("template0"))
            helpers = (ROOT / "tests/helpers.sql").read_text()
            psql(db.dsn, f"{dump.replace('released_', f'{cluster.owner}_')}; RESET search_path; {helpers}")
            if release in FORGET_THE_RESTORE:
                db(FORGET_THE_RESTORE[release])
        names[release] = db.conn.info.dbname
        db.conn.close()
        return names[release]

    with ExitStack() as stack:
        for role in ROLES:
            cluster.run(f"CREATE ROLE {cluster.owner}_{role} LOGIN PASSWORD '{cluster.password}'")
            stack.callback(cluster.run, f"DROP ROLE {cluster.owner}_{role}")
        yield template


@pytest.fixture
def released(cluster, templates):
    """Returns a function that makes a database of that release."""

    def database(release):
        db = stack.enter_context(cluster.database(templates(release)))
        db(CATCH_UP[release.removesuffix(WITHOUT_MEMORY)])
        return db

    with ExitStack() as stack:
        yield database


@pytest.fixture(scope="package")
def next_version(tmp_path_factory):
    """A copy of sql/ with a migration after the cleanups, a routine that needs it, and private routines renamed."""
    sql = shutil.copytree(SQL, tmp_path_factory.mktemp("next") / "sql")
    renamed = 0
    for path in [*sql.glob("functions/**/*.sql"), *sql.glob("memory/**/*.sql")]:
        text, count = re.subn(REACHED_BY_TRIGGERS, r"\1_renamed", path.read_text())
        path.write_text(text)
        renamed += count
    assert renamed
    (sql / "migrations/9001_more.sql").write_text("CREATE TABLE graphprune._more (id integer PRIMARY KEY);")
    (sql / "functions/api/more.sql").write_text(
        "CREATE OR REPLACE FUNCTION graphprune._count(graphprune._more) RETURNS integer LANGUAGE sql AS 'SELECT 1';"
    )
    return sql
