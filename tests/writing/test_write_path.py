"""write_document and delete_document beside other writers, and their cost."""

import re

import psycopg
import pytest
from psycopg.types.json import Jsonb

from tests.support import ROOT, until

pytestmark = pytest.mark.usefixtures("memory")


DELETE = "SELECT graphprune.delete_document('public', 'b', %s)"


def write(session, document, text, count=1, **unit):
    units = [{"text": text, "entities": [text, "Hub"]} | unit] * count
    query = "SELECT units_written FROM graphprune.write_document('public', 'b', %s, %s)"
    return session(query, document, Jsonb([{"text": text, "units": units}]))


CHANGES = {
    "replace": lambda session, document: write(session, document, "new", 3, event_date="2026-03-01"),
    "delete": lambda session, document: session(DELETE, document),
}


@pytest.mark.parametrize("changes", [("delete", "delete"), ("delete", "replace"), ("replace", "replace")], ids=str)
def test_changes_to_documents_that_share_links_do_not_deadlock(db, background, changes):
    """A third session holds each link in turn, so that both are stopped halfway through their locks."""
    holder, sessions = db.session(), {"x": db.session(), "y": db.session()}
    for turn in range(8):
        db("DELETE FROM documents"), write(db, "x", "old", 2), write(db, "y", "old", 2)
        db("""
            INSERT INTO memory_links (from_unit_id, to_unit_id, link_type, bank_id)
            SELECT a.id, b.id, 'temporal', 'b' FROM memory_units a JOIN memory_units b ON a.document_id <> b.document_id
        """)
        holder("BEGIN")
        holder(
            "SELECT FROM memory_links WHERE ctid = (SELECT ctid FROM memory_links OFFSET %s LIMIT 1) FOR UPDATE", turn
        )
        calls = [background(CHANGES[change], sessions[name], name) for change, name in zip(changes, "xy", strict=True)]
        until(lambda: all(map(db.is_blocked, sessions.values())))
        holder("COMMIT")
        assert all(call.result() for call in calls)
        assert db("SELECT count(*) FROM memory_units") == 3 * changes.count("replace")


def test_a_document_that_is_being_written_is_deleted_whole(db, background):
    writer, deleter = db.session(), db.session()
    write(db, "d", "old"), writer("BEGIN"), write(writer, "d", "new")
    deleting = background(deleter, DELETE, "d")
    until(lambda: db.is_blocked(deleter))
    writer("COMMIT")
    assert (deleting.result(), db("SELECT count(*) FROM memory_units")) == (True, 0)


def test_two_writers_cannot_give_a_bank_two_lengths_of_embedding(pg18, background):
    with pg18.database("template0") as db:
        db.superuser("CREATE EXTENSION vector"), db.json("install", "--create")
        first, second = db.session(), db.session()
        first("BEGIN"), write(first, "a", "a", embedding=[1, 2], entities=[])
        racing = background(write, second, "b", "b", embedding=[1, 2, 3], entities=[])
        until(lambda: db.is_blocked(second))
        first("COMMIT")
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="not both 2 and 3"):
            racing.result()

        # Once the length is set, writers do not wait for each other.
        first("BEGIN"), write(first, "c", "c", embedding=[1, 2], entities=[])
        write(second, "d", "d", embedding=[1, 2], entities=[]), first("COMMIT")
        assert db("SELECT count(*) FROM memory_links WHERE link_type = 'semantic'") == 2
        assert db("SELECT graphprune.create_graph('widest', dimensions => 2000)")


@pytest.mark.parametrize("statistics", ["ANALYZE", "SELECT"], ids=["fresh statistics", "none"])
def test_a_document_costs_the_same_in_a_graph_ten_times_as_large(db, statistics):
    for table in ("documents", "chunks", "memory_units", "memory_links"):
        db(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")

    def grow(first, last):
        db.superuser(f"""
            SET session_replication_role = replica;
            CREATE TEMP TABLE new AS
            SELECT n, n::text AS name, md5(n::text)::uuid AS id FROM generate_series({first}, {last}) n;
            INSERT INTO documents SELECT name, 'b' FROM new;
            INSERT INTO chunks SELECT name, name, 'b' FROM new;
            INSERT INTO memory_units SELECT id, 'b', name, name, name FROM new;
            INSERT INTO memory_links
            SELECT id, md5((n - back)::text)::uuid, 'temporal', 1, 'b'
            FROM new, generate_series(1, 3) back WHERE n > back;
            {statistics}
        """)

    def pages(change):
        write(db, "d", "old", 5, event_date="2026-03-01")
        session = db.session()
        session("BEGIN"), change(session)
        touched = session("""
            SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int
            FROM pg_class WHERE relnamespace = 'public'::regnamespace
        """)
        session("ROLLBACK")
        return touched

    def replace(session):
        chunks = [{"text": "new", "units": [{"text": "t", "embedding": [1], "event_date": "2026-03-01"}]}]
        session("SELECT graphprune.write_document('public', 'b', 'd', %s)", Jsonb([*chunks, {"text": "old"}]))
        write(session, "d", "newer", 5, event_date="2026-03-01")

    costs = []
    for first, last in [(1, 2_000), (2_001, 20_000)]:
        grow(first, last)
        costs.append([pages(change) for change in (replace, lambda session: session(DELETE, "d"))])
    assert all(0 < large < 1.5 * small for small, large in zip(*costs, strict=True)), costs


def test_the_documented_queries_rank_a_banks_entities_and_an_entitys_neighbours(db):
    page = (ROOT / "docs/memory/writing.md").read_text().partition("## Reading the graph")[2]
    top, neighbours = re.findall(r"```sql\n(.*?)```", page, re.S)[:2]
    for bank, mentions in [("alice", ["Ada Bob", "Ada Bob Cy", "Ada", "Di"]), ("other", ["Ada Cy"] * 5)]:
        chunks = [{"text": "c", "units": [{"text": names, "entities": names.split()} for names in mentions]}]
        db("SELECT graphprune.write_document('public', %s, 'd', %s)", bank, Jsonb(chunks))
    assert db.rows(top) == [("Ada", 3), ("Bob", 2), ("Cy", 1), ("Di", 1)]
    assert db.rows(neighbours) == [("Bob", 2), ("Cy", 1)]
