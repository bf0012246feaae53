"""Semantic links, on the server that has pgvector."""

import asyncio
from uuid import UUID

import numpy as np
import pytest

import graphprune
from harness.vectors import Clusters

SCANS = "SELECT pg_stat_get_xact_numscans(%s::regclass)"


@pytest.fixture
def db(pg18):
    """A built-in graph `g`, with pgvector in a schema that is on nobody's path."""
    with pg18.database(memory=True) as db:
        db.superuser("CREATE SCHEMA ext; GRANT USAGE ON SCHEMA ext TO PUBLIC; CREATE EXTENSION vector SCHEMA ext")
        db("SELECT graphprune.create_graph('g'); ALTER TABLE g.memory_units ALTER embedding TYPE ext.vector(384)")
        db("ALTER TABLE g.memory_units SET (autovacuum_enabled = off); SET search_path = g, ext")
        yield db


def relink(db, index):
    """Returns how often the index was scanned."""
    collector = db.session()
    collector("BEGIN")
    while not collector("SELECT queues_drained FROM graphprune.relink_batch('g')"):
        pass
    scans = collector(SCANS, f"g.{index}")
    collector("COMMIT")
    return scans


def neighbours(db, unit, link_type):
    query = "SELECT to_unit_id FROM memory_links WHERE from_unit_id = %s AND link_type = %s"
    return {found.int for (found,) in db.rows(query, UUID(int=unit), link_type)}


def delete(db, units):
    db("DELETE FROM memory_units WHERE id = ANY (%s)", [UUID(int=unit) for unit in units])


@pytest.mark.timeout(600)
def test_recall_on_20000_clustered_vectors_through_a_partial_hnsw_index(db):
    clusters, linked, deleted = Clusters(20_000), range(300), list(range(1000, 3000))
    clusters.load(db.conn, linked)
    delete(db, deleted)
    assert relink(db, "bank_hnsw") >= 250
    assert clusters.recall(db.conn, linked, deleted) >= 0.95

    alive = ~np.isin(np.arange(clusters.size), deleted)
    for unit in linked:
        assert len(neighbours(db, unit, "semantic")) == 50
        seconds = [abs(clusters.seconds[n] - clusters.seconds[unit]) for n in neighbours(db, unit, "temporal")]
        exact = [abs(clusters.seconds[n] - clusters.seconds[unit]) for n in clusters.nearest(unit, "temporal", alive)]
        assert sorted(seconds) == exact


@pytest.mark.parametrize("shared_index", [False, True])
def test_dead_index_entries_leave_no_unit_short(db, shared_index):
    clusters = Clusters(1600)
    clusters.load(db.conn, range(1))
    # Another bank has the very same vectors.
    db("INSERT INTO memory_units (bank_id, text, embedding) SELECT 'other', '', embedding FROM memory_units")
    if shared_index:
        db("DROP INDEX bank_hnsw; CREATE INDEX bank_hnsw ON memory_units USING hnsw (embedding vector_cosine_ops)")
    nearest = [int(n) for n in np.argsort(-clusters.vectors @ clusters.vectors[0])[1:]]
    delete(db, nearest[:100])

    assert relink(db, "bank_hnsw") > 0
    found = neighbours(db, 0, "semantic")
    assert len(found) == 50 and found < set(nearest[100:200]) and len(found & set(nearest[100:150])) >= 45


def test_the_cap_and_the_threshold_are_settings_of_the_graph(db):
    clusters = Clusters(400)
    clusters.load(db.conn, range(1))
    similarity = np.sort(clusters.vectors @ clusters.vectors[0])[::-1][1:]
    for cap, threshold, expected in [(7, 0.7, 7), (50, float(similarity[11:13].mean()), 12), (0, 0.7, 0)]:
        db("UPDATE graphprune.graphs SET semantic_cap = %s, semantic_threshold = %s", cap, threshold)
        db("DELETE FROM memory_links"), relink(db, "bank_hnsw")
        weights = db.rows("SELECT weight FROM memory_links WHERE link_type = 'semantic' ORDER BY 1 DESC")
        assert [weight for (weight,) in weights] == pytest.approx(similarity[:expected], abs=1e-5)


@pytest.mark.parametrize("dimensions", [None, 2])
def test_retain_links_units_by_their_embeddings(db, dimensions):
    vectors = {"east": [1, 0], "nearly east": [1, 0.1], "north": [0, 1], "nowhere": [0, 0], "none": None}

    async def extract(chunk):
        return [graphprune.Unit(chunk, [], embedding=vectors[chunk])]

    db("SELECT graphprune.create_graph('notes', %s::integer)", dimensions), db("SET search_path = notes")
    documents = [graphprune.Document("d", list(vectors))]
    asyncio.run(graphprune.retain(db.dsn, "b", documents, extract=extract, schema="notes"))
    assert db.rows("""
        SELECT a.text, b.text, link_type FROM memory_links
        JOIN memory_units a ON a.id = from_unit_id JOIN memory_units b ON b.id = to_unit_id ORDER BY 1
    """) == [("east", "nearly east", "semantic"), ("nearly east", "east", "semantic")]
