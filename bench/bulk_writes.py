"""What graphprune adds to statements that write many rows, in the processor time of the writer's server process."""

import statistics
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait

import psutil

from bench.cpu import cpu_time
from bench.lab import FULL, Connection, Lab, Measure, Size, note
from bench.samples import BULK_WRITES, OURS, PLAIN, Sample, Samples
from graphprune.admin.install import install

# Each attached table has 12,000 rows, and the last 2,000 are collected and saved. Tags are named in every form of use.
TABLES = """
    CREATE SCHEMA {schema};
    SET search_path = {schema};
    CREATE TABLE tag (id serial PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE item (id integer PRIMARY KEY);
    CREATE TABLE tagging (
        item integer REFERENCES item ON DELETE CASCADE, tag_id integer REFERENCES tag, PRIMARY KEY (tag_id, item));
    CREATE INDEX ON tagging (item);
    CREATE TABLE declared (id integer PRIMARY KEY, tag_id integer);
    CREATE INDEX ON declared (tag_id);
    CREATE TABLE follow (id integer PRIMARY KEY, kind text, target integer);
    CREATE INDEX ON follow (target);
    CREATE TABLE listing (id integer PRIMARY KEY, tag_ids integer[]);
    CREATE TABLE draft (id integer PRIMARY KEY, body jsonb);
    CREATE TABLE setting (id integer PRIMARY KEY, value text);
    CREATE TABLE event (id integer PRIMARY KEY, tag_id integer REFERENCES tag) PARTITION BY HASH (id);
    CREATE TABLE event_0 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE event_1 PARTITION OF event FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE INDEX ON event (tag_id);
    CREATE TABLE word (id serial PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE post (id integer PRIMARY KEY, words text[]);
    CREATE TABLE chunk (id integer PRIMARY KEY);
    CREATE TABLE entity (name text PRIMARY KEY, chunk_ids integer[] NOT NULL);
    CREATE INDEX ON entity USING gin (chunk_ids);
    CREATE TABLE blob (id serial PRIMARY KEY, path text UNIQUE);
    CREATE TABLE upload (blob_id integer PRIMARY KEY REFERENCES blob);

    INSERT INTO tag (name) SELECT 'tag ' || n FROM generate_series(1, 12000) n;
    INSERT INTO word (name) SELECT 'word ' || id FROM tag ORDER BY id;
    INSERT INTO blob (path) SELECT 'file ' || id FROM tag ORDER BY id;
    INSERT INTO item SELECT generate_series(0, 3020);
    INSERT INTO tagging SELECT 21 + n % 3000, n FROM generate_series(1, 10000) n;
    INSERT INTO event SELECT n, n FROM generate_series(1, 3000) n;
    INSERT INTO post SELECT -id, ARRAY[name] FROM word WHERE id <= 10000;
    INSERT INTO upload SELECT generate_series(1, 10000);
    INSERT INTO chunk SELECT generate_series(1, 10000);
    INSERT INTO entity SELECT 'entity ' || id, ARRAY[id] FROM tag;
"""
ATTACH = """
    SELECT graphprune.attach_table('tag', grace => '0', uses => ARRAY[
        'declared.tag_id', $$follow.target WHERE kind = 'Tag'$$,
        'listing.tag_ids', 'draft.body:$.tags', 'setting.value']);
    SELECT graphprune.attach_table('word', grace => '0', uses => '{post.words=name}');
    SELECT graphprune.attach_table('entity', grace => '0', sources => '{chunk_ids=chunk.id}');
    SELECT graphprune.attach_table('blob', grace => '0', outbox => 'path');
    SELECT graphprune.rescan(name) FROM (SELECT name FROM graphprune.graphs OFFSET 0) graphs
"""
ROWS, FEWER_ROWS = "FROM generate_series(1, 3000) n", "FROM generate_series(1, 1000) n"
TAGS = f"INSERT INTO tag (name) SELECT 'tag ' || n {ROWS} ON CONFLICT (name) DO"
OLD_SNAPSHOT = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;"
STATEMENTS = {
    "3,000 existing tags, `ON CONFLICT DO NOTHING`": f"{TAGS} NOTHING",
    "the same with `DO UPDATE`": f"{TAGS} UPDATE SET name = excluded.name",
    "3,000 rows of the GraphRAG upsert": f"""
        INSERT INTO entity SELECT 'entity ' || n, ARRAY[n + 1] {ROWS}
        ON CONFLICT (name) DO UPDATE SET chunk_ids = entity.chunk_ids || excluded.chunk_ids""",
    "an update of the outbox's column in 3,000 rows": "UPDATE blob SET path = path || '.png' WHERE id <= 3000",
    "1,000 rows with a known name in an array": f"INSERT INTO post SELECT n, ARRAY['word ' || n] {FEWER_ROWS}",
    "the same with an unknown name": f"INSERT INTO post SELECT n, ARRAY['typo ' || n] {FEWER_ROWS}",
    "3,000 new tags": f"INSERT INTO tag (name) SELECT 'new ' || n {ROWS}",
    "3,000 new uses": f"INSERT INTO tagging SELECT 0, n {ROWS}",
    "100,000 new uses": "INSERT INTO tagging SELECT n / 10000, 1 + n % 10000 FROM generate_series(0, 99999) n",
    "`COPY` of 3,000 uses": "COPY tagging FROM STDIN",
    "`MERGE` of 3,000 uses": f"""
        MERGE INTO tagging USING (SELECT n {ROWS}) new ON (item, tag_id) = (0, n)
        WHEN NOT MATCHED THEN INSERT VALUES (0, n)""",
    "a cascade from 3,000 items to 10,000 uses": "DELETE FROM item",
    "3,000 uses in a partitioned table": f"INSERT INTO event SELECT -n, n {ROWS}",
    "a delete of 3,000 uses there": "DELETE FROM event",
    "3,000 declared uses": f"INSERT INTO declared SELECT n, n {ROWS}",
    "the same at REPEATABLE READ": f"{OLD_SNAPSHOT} INSERT INTO declared SELECT n, n {ROWS}",
    "3,000 uses with a condition": f"INSERT INTO follow SELECT n, 'Tag', n {ROWS}",
    "3,000 keys in text": f"INSERT INTO setting SELECT n, n {ROWS}",
    "3,000 arrays of five keys": f"INSERT INTO listing SELECT n, ARRAY[n, n + 1, n + 2, n + 3, n + 4] {ROWS}",
    "3,000 JSON documents with five keys": f"""
        INSERT INTO draft SELECT n, jsonb_build_object('tags', ARRAY[n, n + 1, n + 2, n + 3, n + 4]) {ROWS}""",
}
MEMORY, DELETED_SOURCES = "memory", 1_500_000


def _cost(conn: Connection, statement: str) -> float:
    """The run is rolled back, and its dead rows are removed before the next."""
    with conn.transaction(force_rollback=True), cpu_time(conn) as spent:
        if statement.startswith("COPY"):
            with conn.cursor().copy(statement) as copy:
                copy.write("".join(f"0\t{n}\n" for n in range(1, 3001)))
        else:
            conn.execute(statement, prepare=False)
    written = "SELECT string_agg(relid::regclass::text, ', ') FROM pg_stat_user_tables WHERE n_dead_tup > 0"
    conn.execute("SELECT pg_stat_force_next_flush()")
    for (tables,) in conn.execute(written).fetchall():
        conn.execute(f"VACUUM {tables or 'item'}")
    return spent.seconds


def costs(conn: Connection, case: str, runs: int) -> list[Sample]:
    """The median on the attached tables and on their plain twins, which take turns after one run that only plans."""
    seconds: dict[str, list[float]] = {PLAIN: [], OURS: []}
    for _ in range(1 + runs):
        for who, schema in [(PLAIN, "plain"), (OURS, "attached")]:
            conn.execute(f"SET search_path = {schema}")
            seconds[who].append(_cost(conn, STATEMENTS[case]))
    plain, ours = (Sample(BULK_WRITES, case, who, statistics.median(times[1:])) for who, times in seconds.items())
    note(f"{case}: {ours.seconds / plain.seconds:.1f} times as long")
    return [plain, ours]


def memory(conn: Connection, sources: int) -> Sample:
    """The most private memory that the server process has while one statement deletes that many sources."""
    conn.execute("SET search_path = attached; SET work_mem = '4 MB'")
    conn.execute("INSERT INTO chunk SELECT -generate_series(1, %s::integer)", [sources])
    process, most = psutil.Process(conn.info.backend_pid), 0
    with ThreadPoolExecutor(1) as thread:
        deleting = thread.submit(conn.execute, "DELETE FROM chunk WHERE id < 0")
        while wait([deleting], timeout=0.005).not_done:
            used = process.memory_info()
            most = max(most, used.rss - used.shared)
    deleting.result()
    note(f"a delete of {sources:,} sources: {most / 1e6:.0f} MB")
    return Sample(BULK_WRITES, MEMORY, OURS, megabytes=most / 1e6)


def prepare(lab: Lab, size: Size) -> Measure:
    with lab.building(BULK_WRITES) as conn:
        install(conn)
        for schema in ("plain", "attached"):
            conn.execute(TABLES.format(schema=schema))
        conn.execute(ATTACH)
        conn.execute("CALL graphprune.drain()")
        for table in ("tag", "word", "blob"):
            conn.execute(f"DELETE FROM plain.{table} WHERE id > 10000")
        conn.execute("DELETE FROM plain.entity WHERE chunk_ids[1] > 10000")
        conn.execute("VACUUM ANALYZE")
    note(f"built {BULK_WRITES}")

    async def measure(chosen: Collection[str]) -> Samples:
        if OURS not in chosen:
            return Samples()
        with lab.copy(BULK_WRITES) as copy:
            if copy.value("SELECT count(*) FROM graphprune.deleted") != 4 * 2000:
                raise SystemExit("the graphs do not have the saved rows that they were built with")
            samples = [sample for case in STATEMENTS for sample in costs(copy.conn, case, 5 if size is FULL else 1)]
        # A connection of its own has none of the memory that the other statements have left behind.
        with lab.copy(BULK_WRITES) as copy:
            return Samples([*samples, memory(copy.conn, round(DELETED_SOURCES * size.scale))])

    return measure
