"""A GraphRAG store, whose entities list their chunks in an array: graphprune against an anti-join sweep."""

import random
from collections.abc import Collection

from bench.lab import Copy, Lab, Measure, Size, note
from bench.race import Race
from bench.samples import DOCUMENTS, GRAPHRAG, OURS, TENTH, Samples
from bench.table_graphs import attached, sweeps

ENTITIES = 1_000_000
ENTITIES_A_CHUNK, CHUNKS_A_DOCUMENT = 5, 10

# Each entity names the chunk that it was first found in. Of every five, one names a second, and one a third as well.
STORE = """
    CREATE TABLE documents (id bigint PRIMARY KEY);
    CREATE TABLE chunks (id bigint PRIMARY KEY, document_id bigint NOT NULL REFERENCES documents ON DELETE CASCADE);
    CREATE TABLE entities (id bigint NOT NULL, title text NOT NULL, description text, chunk_ids bigint[] NOT NULL);
    INSERT INTO documents SELECT generate_series(0, {documents} - 1);
    INSERT INTO chunks SELECT n, n / {chunks_a_document} FROM generate_series(0, {chunks} - 1) n;
    INSERT INTO entities
    SELECT n, 'entity ' || n, repeat(md5(n::text), 3), (ARRAY[
        n / {entities_a_chunk}, abs(hashint4(n) % {chunks}), abs(hashint4(-n) % {chunks})
    ])[:greatest(1, n % 5 - 1)]
    FROM generate_series(0, {chunks} * {entities_a_chunk} - 1) n;
    ALTER TABLE entities ADD PRIMARY KEY (id);
    CREATE INDEX ON entities USING gin (chunk_ids);
    CREATE INDEX ON chunks (document_id);
"""
CHECKSUM = "SELECT (count(*), sum(hashint8(id)))::text FROM entities"
ANTI_JOIN = "DELETE FROM entities e WHERE NOT EXISTS (SELECT FROM chunks c WHERE c.id = ANY (e.chunk_ids){fence})"


def delete(copy: Copy, documents: list[int]) -> None:
    copy.conn.execute("DELETE FROM documents WHERE id = ANY (%s::bigint[])", [documents])


def _race(lab: Lab, size: Size, graph: str, entities: float) -> Race:
    template = f"{graph.replace('-', '_')}_{size.name}"
    documents = round(entities / ENTITIES_A_CHUNK / CHUNKS_A_DOCUMENT)
    with lab.building(template) as conn:
        conn.execute(
            STORE.format(
                documents=documents,
                chunks=documents * CHUNKS_A_DOCUMENT,
                chunks_a_document=CHUNKS_A_DOCUMENT,
                entities_a_chunk=ENTITIES_A_CHUNK,
            )
        )
        conn.execute("VACUUM ANALYZE")
    note(f"built {template}")
    contestants = {
        OURS: attached("entities", delete, "--source", "chunk_ids=chunks.id"),
        **sweeps(ANTI_JOIN, delete),
    }
    order = random.Random(1).sample(range(documents), documents)
    return Race(lab, size, graph, template, order, delete, CHECKSUM, {DOCUMENTS: contestants})


def prepare(lab: Lab, size: Size) -> Measure:
    entities = ENTITIES * size.scale
    races = [_race(lab, size, GRAPHRAG, entities), _race(lab, size, TENTH, entities / 10)]

    async def measure(chosen: Collection[str]) -> Samples:
        return Samples([sample for race in races for sample in await race.measure(chosen)])

    return measure
