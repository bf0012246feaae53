"""Upgrading the database of release 0.1.0, which tests/released/79c7bf3.psql describes."""

import asyncio
import json

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

import graphprune
from graphprune.admin.install import install as run_install
from tests.installing.releases import waiting_for
from tests.support import cli, until

COUNTERS = [
    "entities_examined",
    "orphan_entities_pruned",
    "stale_cooccurrences_pruned",
    "relink_units_processed",
    "relink_links_added",
    "queues_drained",
]
SETTINGS = """
    SELECT schema_name, paused, grace, max_lag, temporal_cap, temporal_window, semantic_cap, semantic_threshold
    FROM graphprune.graphs ORDER BY 1
"""
HISTORY = (
    "SELECT id, graph, bank, kind, state, started_at, finished_at, counters, error FROM graphprune.runs ORDER BY id"
)

# What each kind of backlog stands for: entities, pairs, and units that are short of links.
DUE = {"A", "A-B", "B-C", "Enqueued", "X-Y", "u1", "u9", "u11", "u12"}
IN_GRACE = {"Seen", "Unseen", "B-X", "C-X"}
REFUSED = {"Refused", "P-Q", "u5"}
LIVE = {"B", "C", "P", "Q", "X", "Y", "Ada", "Bob", "Ada-Bob", "Kept"}
TENANT_RESCANNED = {f"e{number}" for number in range(10, 40)} | {"L-M"}
TENANT_LIVE = {"L", "M", "Archived"}


@pytest.fixture
def old(released):
    return released("0.1.0")


@pytest.fixture
def upgraded(old):
    old.json("install")
    return old


def contents(db, schema="public"):
    rows = db.rows(f"""
        SELECT canonical_name FROM "{schema}".entities
        UNION ALL
        SELECT least(a.canonical_name, b.canonical_name) || '-' || greatest(a.canonical_name, b.canonical_name)
        FROM "{schema}".entity_cooccurrences, "{schema}".entities a, "{schema}".entities b
        WHERE (a.id, b.id) = (entity_id_1, entity_id_2)
        UNION ALL
        SELECT t.name(id) FROM "{schema}".memory_units
        WHERE event_date IS NOT NULL AND (SELECT count(*) FROM "{schema}".memory_links WHERE from_unit_id = id) < 2
    """)
    return {name for (name,) in rows}


def after(db, span, schema="public"):
    db("SELECT t.pass(%s)", span)
    db("CALL graphprune.drain(%s)", schema)
    return contents(db, schema)


def stop_refusing(db):
    db("DROP FUNCTION refuse CASCADE")


def test_the_upgrade_deletes_nothing_and_keeps_settings_and_history(old):
    def seen():
        return old.rows(SETTINGS), old.rows(HISTORY), contents(old), contents(old, "Tenant")

    before = seen()
    assert before[2:] == (LIVE | DUE | IN_GRACE | REFUSED, TENANT_LIVE | TENANT_RESCANNED | {"Due"})
    for _ in range(2):
        old.json("install")
        assert seen() == before
    new_settings = "SELECT name, collect_never_used, undo_window::text, keep FROM graphprune.graphs ORDER BY id"
    assert old.rows(new_settings) == [("public", True, "7 days", None), ("Tenant", True, "7 days", None)]

    old.json("run", "--schema=public")
    assert old.rows(HISTORY)[:-1] == before[1]


def test_what_was_due_stays_due_and_a_running_grace_ends_on_time(upgraded):
    db = upgraded
    assert after(db, "0") == LIVE | IN_GRACE | REFUSED
    stop_refusing(db)
    assert after(db, "20 minutes") == LIVE | IN_GRACE
    assert after(db, "11 minutes") == LIVE


def test_failing_candidates_keep_their_errors_and_their_backoff(upgraded):
    db = upgraded
    assert db("SELECT sum(failing) FROM graphprune.status") == len(REFUSED)
    assert db("SELECT array_agg(DISTINCT problem ~ 'the host says no') FROM graphprune.problems") == [True]
    stop_refusing(db)
    assert after(db, "0") >= REFUSED


def test_an_entity_that_was_kept_goes_with_what_kept_it(upgraded):
    stop_refusing(upgraded)
    assert "Kept" in after(upgraded, "1 day")
    upgraded("DELETE FROM notes")
    assert "Kept" not in after(upgraded, "0")


def test_a_paused_graph_stays_paused_and_then_finishes_its_rescan(upgraded):
    db = upgraded
    assert after(db, "0", "Tenant") == TENANT_LIVE | TENANT_RESCANNED | {"Due"}
    db("SELECT graphprune.resume('Tenant')")
    assert after(db, "50 minutes", "Tenant") == TENANT_LIVE | TENANT_RESCANNED
    assert after(db, "11 minutes", "Tenant") == TENANT_LIVE


def test_hindsights_queues_and_archive_are_still_served(upgraded):
    db = upgraded
    db("""
        SELECT graphprune.resume('Tenant');
        INSERT INTO "Tenant".entity_maintenance_queue VALUES ('b', t.id('L'));
        INSERT INTO "Tenant".graph_maintenance_queue VALUES ('b', t.id('l'))
    """)
    assert db.rows('TABLE "Tenant".entity_maintenance_queue UNION TABLE "Tenant".graph_maintenance_queue') == []
    assert after(db, "2 hours", "Tenant") == TENANT_LIVE
    db('DELETE FROM "Tenant".invalidated_memory_units')
    assert after(db, "0", "Tenant") == {"L", "M"}


def test_roles_that_were_granted_by_the_released_recipe_lose_nothing_and_see_no_saved_row(upgraded, cluster):
    db = upgraded
    monitor, writer = (make_conninfo(db.dsn, user=f"{cluster.owner}_{role}") for role in ("monitor", "writer"))
    stop_refusing(db)
    after(db, "1 hour")
    assert db("SELECT count(*) FROM graphprune.deleted") > 0

    assert cli("status", "--check", "--schema=public", "--dsn", monitor).returncode == 0
    assert cli("pause", "--dsn", monitor).returncode == 1
    for dsn in (monitor, writer):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.session(dsn)("SELECT * FROM graphprune.deleted")

    write = "SELECT units_written FROM graphprune.write_document('public', 'alice', 'notes', %s)"
    chunks = [{"text": "Cy", "units": [{"text": "Cy", "entities": ["Cy"]}]}]
    assert db.session(writer)(write, json.dumps(chunks)) == 1
    assert db.session(writer)("SELECT count(*) FROM graphprune.resolve_entities('public', 'alice', '{Cy}')") == 1
    assert after(db, "0") & {"Ada", "Bob", "Cy"} == {"Cy"}


@pytest.mark.parametrize("view", ["status", "runs", "problems", "graphs"])
def test_a_users_view_over_one_of_ours_survives(old, view):
    old(f"CREATE VIEW mine AS SELECT * FROM graphprune.{view}")
    old.json("install")
    assert len(old.rows("TABLE mine")) == len(old.rows(f"TABLE graphprune.{view}")) > 0


# Between them, these hold the upgrade up in each of its steps.
LONG_TRANSACTIONS = {
    "a reader of status": "SELECT count(*) FROM graphprune.status",
    "a writer in one graph": "SELECT t.unit('long', 'Long'), t.drop('long')",
    "a writer in the other": """SET LOCAL search_path = "Tenant"; SELECT t.unit('long', 'Long'), t.drop('long')""",
    "a dump of the backlog": "LOCK graphprune._queue IN ACCESS SHARE MODE",
    "a batch": "SELECT graphprune.prune_batch('public', batch_size => 1)",
}


def held_up(db, query):
    """Starts an upgrade behind an open transaction, and returns both once it waits for that."""
    long = db.session()
    long(f"BEGIN; {query}")
    install = db.start("install")
    until(lambda: waiting_for(db, long) or install.popen.poll() is not None)
    assert install.popen.poll() is None, install.log
    return long, install


def make_garbage(db):
    for schema in ("Tenant", "public"):
        db(f"""SET search_path = "{schema}"; SELECT t.unit('w', 'W1 W2'), t.unit('w1', 'W1'), t.drop('w')""")


def assert_nothing_was_lost(db):
    stop_refusing(db)
    db("SELECT graphprune.resume('Tenant')")
    assert db("SELECT count(*) FROM graphprune.problems WHERE problem !~ 'the host says no'") == 0
    assert after(db, "0", "Tenant") == TENANT_LIVE | TENANT_RESCANNED | {"W1"}
    assert after(db, "20 minutes") == LIVE | IN_GRACE | {"W1"}
    assert after(db, "11 minutes") == LIVE | {"W1"}
    assert after(db, "30 minutes", "Tenant") == TENANT_LIVE | {"W1"}


@pytest.mark.parametrize("holder", LONG_TRANSACTIONS)
def test_writers_pass_while_the_upgrade_waits_and_their_garbage_is_found(old, holder):
    long, install = held_up(old, LONG_TRANSACTIONS[holder])
    make_garbage(old)  # behind a plain lock request, this would last until the upgrade gave up
    assert install.popen.poll() is None, install.log
    long("COMMIT")
    assert install.popen.wait() == 0, install.log
    assert_nothing_was_lost(old)


@pytest.mark.parametrize("holder", ["a reader of status", "a writer in the other", "a dump of the backlog"])
def test_writers_pass_an_upgrade_to_a_version_with_more_migrations_and_renamed_routines(
    old, holder, next_version, background
):
    long = old.session()
    long(f"BEGIN; {LONG_TRANSACTIONS[holder]}")
    upgrade = background(run_install, old.session().conn, sql=next_version)
    until(lambda: waiting_for(old, long) or upgrade.done())
    make_garbage(old)
    assert not upgrade.done()
    long("COMMIT")
    assert upgrade.result()["errors"] == []
    assert_nothing_was_lost(old)


def kill(db, long, install):
    install.kill()
    until(lambda: (db("SELECT pg_terminate_backend(%s)", waiting_for(db, long)), not db.clients())[1])


def time_out(db, long, install):
    """A cancelled statement ends with the error that statement_timeout gives."""
    until(lambda: (db("SELECT pg_cancel_backend(%s)", waiting_for(db, long)), install.popen.poll())[1] is not None)
    assert install.popen.returncode == 1 and "Traceback" not in install.log


@pytest.mark.parametrize(
    "holder, interrupt",
    [
        ("a reader of status", kill),
        ("a writer in one graph", time_out),
        ("a writer in the other", kill),
        ("a dump of the backlog", kill),
        ("a dump of the backlog", time_out),
    ],
)
def test_an_interrupted_upgrade_loses_nothing_and_the_next_install_finishes_it(old, holder, interrupt):
    long, install = held_up(old, LONG_TRANSACTIONS[holder])
    interrupt(old, long, install)
    long("COMMIT")
    make_garbage(old)
    assert old.cli("status", "--check", "--schema=Tenant").returncode == 1
    old.json("install")
    assert_nothing_was_lost(old)


def columns(db, query):
    return [column.name for column in db.conn.execute(query).description]


def test_the_released_sql_calls_still_work(upgraded):
    db = upgraded
    stop_refusing(db)
    for call in ("prune_batch", "relink_batch"):
        named = f"SELECT * FROM graphprune.{call}(graph => 'public', bank => 'b', batch_size => 1)"
        assert columns(db, named)[:6] == COUNTERS
        assert db(f"SELECT queues_drained FROM graphprune.{call}('public', 'nobody', 10)")
    drain = "CALL graphprune.drain(graph => NULL, bank => NULL, budget => '50 s', batch_size => 9, no_grace => true)"
    assert columns(db, drain)[:6] == COUNTERS
    assert contents(db) == LIVE

    db("SELECT graphprune.create_graph(graph => 'third', dimensions => NULL)")
    db("UPDATE graphprune.graphs SET grace = '10 minutes', max_lag = DEFAULT WHERE schema_name = 'third'")
    resolved = db.rows("SELECT name, entity_id FROM graphprune.resolve_entities('third', 'b', ARRAY['Ada', ' bob '])")
    (_, ada), (_, bob) = sorted(resolved, key=lambda row: row[0].strip().lower())
    audit = "SELECT bank, orphan_entities, stale_cooccurrences, kept_entities FROM graphprune.audit(graph => 'third')"
    assert db.rows(audit) == [("b", 2, 0, 0)]
    assert db("SELECT graphprune.enqueue(graph => 'third', entity_ids => %s)", [ada]) == 1
    assert db("SELECT graphprune.enqueue('third', %s)", [ada]) == 1
    assert db(f"SELECT graphprune.enqueue('third', '{{{ada}}}')") == 1
    db("SELECT graphprune.pause(graph => 'third')")
    assert db("SELECT orphan_entities_pruned FROM graphprune.prune_batch('third')") == 0
    db("SELECT graphprune.resume(graph => 'third'), graphprune.rescan(graph => 'third')")
    db("CALL graphprune.drain('third')")
    assert db.rows("SELECT id FROM third.entities") == [(bob,)]

    chunks = json.dumps([{"text": "Cy", "units": [{"text": "Cy", "entities": ["Cy"]}]}])
    written = "chunks_written, chunks_kept, chunks_removed, units_written"
    assert db.rows(f"SELECT {written} FROM graphprune.write_document('third', 'b', 'd', %s)", chunks) == [(1, 0, 0, 1)]
    assert db("SELECT graphprune.missing_chunks('third', 'b', 'd', ARRAY['Cy', 'Di'])") == [2]

    db("SELECT graphprune.detach(graph => 'third', patience => '5 seconds')")
    assert db("SELECT graphprune.attach(graph => 'third', patience => '5 seconds')") is True
    assert db("SELECT graphprune.attach('third')") is False


@pytest.mark.parametrize(
    "view, released",
    [
        ("status", "graph bank paused due waiting failing oldest_due_seconds error"),
        ("runs", "id graph bank kind state stage stage_seconds started_at finished_at counters error"),
        ("problems", "graph problem hint"),
    ],
)
def test_the_views_begin_with_their_released_columns(db, view, released):
    assert columns(db, f"TABLE graphprune.{view}")[: len(released.split())] == released.split()


def test_the_released_commands_still_work(upgraded):
    db = upgraded
    stop_refusing(db)
    audit = db.json("audit", "--schema=public")
    assert [audit[key] for key in ("orphan_entities", "stale_cooccurrences", "kept_entities")] == [5, 6, 1]
    assert {"banks", "errors"} <= set(audit)
    assert {"due", "waiting", "oldest_due_seconds", "banks", "problems", "runs"} <= set(db.json("status", "--all"))

    limits = ["--budget=99", "--batch-size=5", "--batch-timeout=0", "--wall-timeout=0", "--acquire-timeout=0"]
    ran = db.json("run", "--schema=public", "--bank=b", *limits)
    assert {*COUNTERS, "seconds", "errors"} <= set(ran) and ran["orphan_entities_pruned"] == 2
    for command in ("pause", "rescan", "resume"):
        assert db.json(command, "--all")["graphs"]
    db.json("run", "--all", "--no-grace")
    assert (contents(db), contents(db, "Tenant")) == (LIVE, TENANT_LIVE)

    retained = db.json("retain", "-", "--bank=alice", input='{"id": "notes", "units": []}')
    assert (retained["documents_written"], retained["chunks_removed"]) == (1, 1)
    worker = db.worker("--slots=1", "--schema=public", *limits)
    until(lambda: "Ada" not in contents(db))
    worker.kill()

    db.json("uninstall", "--schema=Tenant")
    db.json("uninstall", "--all")
    assert db("SELECT to_regnamespace('graphprune')") is None


def test_the_released_python_calls_still_work(upgraded):
    result = graphprune.run(upgraded.dsn, schema=["public"], bank=None, budget=240, batch_size=10, no_grace=False)
    assert (result.prune.orphan_entities_pruned, result.prune.stale_cooccurrences_pruned) == (2, 2)
    assert result.relink.relink_links_added > 0 and result.queues_drained and not result.errors

    async def extract(chunk):
        return [graphprune.Unit(chunk, chunk.split())]

    documents = [graphprune.Document(id="notes", chunks=["Ada Cy"])]
    assert asyncio.run(graphprune.retain(upgraded.dsn, "alice", documents, extract=extract)).units_written == 1
    assert asyncio.run(graphprune.run_async(upgraded.dsn, schema="public")).prune.orphan_entities_pruned == 1
