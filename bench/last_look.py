"""A round of the last look over many saved rows, none of which is wanted."""

from collections.abc import Collection

from bench.cpu import cpu_time
from bench.lab import Connection, Lab, Measure, Size, note
from bench.samples import LAST_LOOK, OURS, Sample, Samples
from graphprune.admin.install import install

SAVED, POSTS = 1_000_000, 100_000

# Each post has five of the live tags. The saved tags have other keys.
TABLES = """
    CREATE SCHEMA {schema};
    SET search_path = {schema};
    CREATE TABLE tag (id bigint PRIMARY KEY, name text NOT NULL);
    INSERT INTO tag SELECT n, 'tag ' || n FROM generate_series(1, {posts} + {saved}) n;
    CREATE TABLE post AS SELECT n, ARRAY(SELECT 1 + (n + 7 * i) % {posts} FROM generate_series(1, 5) i) AS tags
    FROM generate_series(1, {posts}) n;
"""
USES = {
    "a foreign key": """
        CREATE TABLE tagging AS SELECT n, unnest(tags)::bigint AS tag_id FROM post;
        CREATE INDEX ON tagging (tag_id);
        ALTER TABLE tagging ADD FOREIGN KEY (tag_id) REFERENCES tag;
        DROP TABLE post;
        SELECT graphprune.attach_table('tag', grace => '0');
    """,
    "a JSON use": """
        ALTER TABLE post ALTER tags TYPE jsonb USING to_jsonb(tags);
        SELECT graphprune.attach_table('tag', uses => '{post.tags:$[*]}', grace => '0');
    """,
}


def _look(conn: Connection, graph: str, use: str) -> Sample:
    """The round's processor time, and that of its longest step."""
    sample = Sample(LAST_LOOK, use, OURS)
    conn.execute("SELECT graphprune.resume(%s)", [graph])
    is_over = False
    while not is_over:
        with cpu_time(conn) as step:
            ((is_over,),) = conn.execute("SELECT queues_drained FROM graphprune.prune_batch(%s)", [graph])
        sample.seconds += step.seconds
        sample.longest_step = max(sample.longest_step, step.seconds)
    return sample


def prepare(lab: Lab, size: Size) -> Measure:
    saved, posts = round(SAVED * size.scale), round(POSTS * size.scale)
    graphs = {use: f"use{n}.tag" for n, use in enumerate(USES)}
    with lab.building(LAST_LOOK) as conn:
        install(conn)
        for use, graph in graphs.items():
            conn.execute(TABLES.format(schema=graph.split(".")[0], saved=saved, posts=posts) + USES[use])
            conn.execute("SELECT graphprune.rescan(%s)", [graph])
            # A batch scans a JSON use once however many rows it deletes, so large batches fill this graph sooner.
            size_of_batch = 1000 if use == "a foreign key" else 50_000
            conn.execute(f"CALL graphprune.drain('{graph}', budget => '1 hour', batch_size => {size_of_batch})")
        conn.execute("VACUUM ANALYZE")
    note(f"built {LAST_LOOK}")

    async def measure(chosen: Collection[str]) -> Samples:
        if OURS not in chosen:
            return Samples()
        with lab.copy(LAST_LOOK) as copy:
            samples = Samples(_look(copy.conn, graph, use) for use, graph in graphs.items())
            if copy.value("SELECT count(*) FROM graphprune.deleted") != saved * len(graphs):
                raise SystemExit("the graphs do not have the saved rows that they were built with")
        for sample in samples:
            note(f"the last look, {sample.case}: {sample.seconds:.2f} s, in steps of up to {sample.longest_step:.2f} s")
        return samples

    return measure
