"""What only the embedded PostgreSQL 18 has: `transaction_timeout`, keys that are not enforced, and pgvector."""

import numpy as np
import pytest

import graphprune
from tests.graphs import BOTH_KINDS
from tests.hosts.support import problems
from tests.survival.site import DEFERRED, SiteGraph, build


@pytest.fixture(scope="session")
def template18(pg18):
    with pg18.database(memory=True) as db:
        build(db)
        name = db.conn.info.dbname
        db.close()
        yield name


@pytest.fixture(params=BOTH_KINDS, ids=["schema", "table"])
def g18(request, pg18, template18):
    with pg18.database(template18) as db:
        yield SiteGraph(db, request.param)


def test_a_batch_that_transaction_timeout_ends_is_tried_again_smaller(g18):
    g = g18
    g.add("A B C D E F G H"), g.release("A B C D E F G H"), g.wait()
    g("""
        CREATE FUNCTION {schema}.slow() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF (SELECT count(*) FROM gone) > 4 THEN
                SET LOCAL transaction_timeout = '1 ms';
                PERFORM pg_sleep(60);
            END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER slow AFTER DELETE ON {entities} REFERENCING OLD TABLE gone EXECUTE FUNCTION {schema}.slow()
    """)
    graphprune.run(g.db.dsn, graph=g.name, batch_size=8)
    assert g.entities() == ""


def test_a_key_that_is_not_enforced_keeps_what_an_open_transaction_names(g18):
    g = g18
    g.add("G P"), g.release("G P")
    g("CREATE TABLE {schema}.stars (starred {type} PRIMARY KEY REFERENCES {entities} NOT ENFORCED)")
    assert g.is_stopped()
    g.follow_hints()

    writer = g.db.session()
    g("BEGIN; INSERT INTO {schema}.stars VALUES ({P})", writer)
    assert g.settle() == "P"
    writer("COMMIT")
    assert g.settle() == "P"
    g("DELETE FROM {schema}.stars")
    assert g.settle() == ""


def test_a_deferred_key_that_stops_being_enforced_keeps_what_an_open_transaction_names(g18):
    g = g18
    g(DEFERRED)
    g("ALTER TABLE {schema}.pins ALTER CONSTRAINT pin NOT ENFORCED")
    g.add("P"), g.release("P")
    assert g.is_stopped()
    g.follow_hints()
    g("BEGIN; INSERT INTO {schema}.pins VALUES ({P})", g.db.session())
    assert g.settle() == "P"


@pytest.mark.parametrize("index, version", [("hnsw", "0.8.0.google-4"), ("ivfflat", None)])
def test_relinking_finds_the_nearest_units_with_a_vendors_pgvector_and_with_many_lists(pg18, index, version):
    vectors = np.random.default_rng(0).normal(size=(1500, 6))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with pg18.database(memory=True) as db:
        db.superuser("CREATE EXTENSION vector")
        db.superuser("UPDATE pg_extension SET extversion = coalesce(%s, extversion) WHERE extname = 'vector'", version)
        db("SELECT graphprune.create_graph('g'); ALTER TABLE g.memory_units ALTER embedding TYPE vector(6)")
        db("UPDATE graphprune.graphs SET semantic_cap = 10, semantic_threshold = 0.1")
        db(
            "INSERT INTO g.memory_units (bank_id, text, embedding) SELECT 'b', n - 1, v::vector "
            "FROM unnest(%s::text[]) WITH ORDINALITY u (v, n)",
            [str(vector.tolist()) for vector in vectors],
        )
        lists = "WITH (lists = 50)" * (index == "ivfflat")
        db(f"CREATE INDEX near ON g.memory_units USING {index} (embedding vector_cosine_ops) {lists}; ANALYZE")
        db("INSERT INTO g.memory_links SELECT id, id, 'semantic', 1, 'b' FROM g.memory_units WHERE text::integer < 30")
        db("DELETE FROM g.memory_links; BEGIN; SELECT graphprune.relink_batch('g')")
        assert db("SELECT pg_stat_get_xact_numscans('g.near'::regclass)") >= 30
        found = db.rows("""
            SELECT a.text::integer, b.text::integer
            FROM g.memory_links JOIN g.memory_units a ON a.id = from_unit_id JOIN g.memory_units b ON b.id = to_unit_id
        """)
    nearest = {(unit, int(other)) for unit in range(30) for other in np.argsort(-vectors @ vectors[unit])[1:11]}
    assert len(nearest & set(found)) >= 0.95 * len(nearest)


@pytest.mark.parametrize("attached_before", [False, True])
def test_a_key_whose_not_null_is_not_valid_is_refused_until_it_is_validated(pg18, attached_before):
    with pg18.database(memory=True) as db:
        db("CREATE TABLE tag (id int NOT NULL UNIQUE); CREATE TABLE post (tag_id int UNIQUE REFERENCES tag (id))")
        if attached_before:
            db.json("attach", "tag")
        db("ALTER TABLE tag ALTER id DROP NOT NULL; INSERT INTO tag VALUES (NULL)")
        db("ALTER TABLE tag ADD CONSTRAINT filled NOT NULL id NOT VALID")
        assert "unique index on NOT NULL" in db.json("attach", "tag", status=1)["errors"][0]
        assert len(problems(db)) == attached_before
        db("DELETE FROM tag; ALTER TABLE tag VALIDATE CONSTRAINT filled")
        db.json("attach", "tag")
        assert problems(db) == []
