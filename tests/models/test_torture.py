"""Many writers on hot entities, three workers that get kill -9, and a server crash. Beside some of them, an operator
restores tables and loads rows in replica mode (see restorer.py).

Each writer keeps a ledger of its acknowledged commits. The test goes in rounds of so many commits, each ending in a
kill, so a slow machine only takes longer. `--torture SECONDS` adds rounds.
"""

import itertools
import random
import threading
import time
from collections import Counter

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from graphprune.db.local_server import local_server
from tests.graphs import JOINS, PLAIN_USES, SOURCES, UNRESCUED, graph_of
from tests.models.restorer import Restorer
from tests.support import Cluster, Session, until

COMMITS_A_ROUND, FEWEST_ROUNDS, CRASH_IN_ROUND = 200, 3, 2


class Writer:
    """Never retries: any error but a lost connection fails the test."""

    def __init__(self, graph, number):
        self.graph, self.number, self.rng = graph, number, random.Random(number)
        self.dsn = make_conninfo(graph.db.dsn, options=f"-c search_path={graph.schema}")
        self.ledger = {}  # document: names
        self.counts = Counter()

    def run(self, stop):
        self.connect()
        for n in itertools.count():
            if stop.is_set():
                return self.sql.conn.close()
            # Few live units and few names, so that entities and pairs keep dying and coming back.
            document = self.rng.choice(sorted(self.ledger)) if len(self.ledger) > 3 else f"{self.number}.{n}"
            old = self.ledger.get(document)
            new = self.names() if old is None else self.rng.choice([None, None, self.more(old), self.names()])
            committing = False
            try:
                self.sql("BEGIN")
                self.check(document, old)
                self.change(document, old, new)
                time.sleep(self.rng.random() * 0.004)
                committing = self.rng.random() > 0.15
                self.sql("COMMIT" if committing else "ROLLBACK")
            except psycopg.OperationalError as error:
                if not self.sql.conn.broken:
                    raise
                self.counts["interrupted"] += 1
                self.connect()
                # A commit that was never acknowledged may have gone either way.
                committing = committing and self.stored(document) == new
                assert error.sqlstate != "40P01"
            self.counts["commits" if committing else "rollbacks"] += 1
            if committing and new is None:
                del self.ledger[document]
            elif committing:
                self.ledger[document] = new

    def connect(self):
        def connected():
            try:
                return Session(self.dsn)
            except psycopg.OperationalError:
                return None

        self.sql = until(connected, 120)


class UnitWriter(Writer):
    """Locks in one order and only its own units, so any deadlock would be graphprune's doing."""

    @property
    def bank(self):
        return "ab"[self.number % 2]

    def names(self, count=3):
        return frozenset(f"n{int(60 ** self.rng.random())}" for _ in range(count))

    def more(self, old):
        return old | self.names(1)

    def stored(self, document):
        names = self.sql(
            """SELECT ARRAY(
                SELECT canonical_name FROM unit_entities JOIN entities e ON e.id = entity_id WHERE unit_id = u.id)
            FROM memory_units u WHERE document_id = %s""",
            document,
        )
        return None if names is None else frozenset(names)

    def check(self, document, names):
        """Every unit is checked before it is changed, so a loss cannot be covered up by a later delete."""
        assert self.stored(document) == names, "a posting was lost"
        missing = """
            SELECT count(*) FROM memory_units u
            JOIN unit_entities a ON a.unit_id = u.id
            JOIN unit_entities b ON b.unit_id = u.id AND a.entity_id < b.entity_id
            WHERE u.document_id = %s AND NOT EXISTS (
                SELECT FROM entity_cooccurrences WHERE (entity_id_1, entity_id_2) = (a.entity_id, b.entity_id))
        """
        assert self.sql(missing, document) == 0, "a pair was lost"

    def change(self, document, old, new):
        if new is None:
            self.sql("DELETE FROM documents WHERE id = %s", document)
            return
        resolve = "SELECT array_agg(entity_id) FROM graphprune.resolve_entities('public', %s, %s)"
        ids = self.sql(resolve, self.bank, list(new))
        if old is None:
            self.sql("INSERT INTO documents VALUES (%s, %s)", document, self.bank)
            self.sql("INSERT INTO memory_units (bank_id, document_id, text) VALUES (%s, %s, '')", self.bank, document)
        unit = self.sql("SELECT id FROM memory_units WHERE document_id = %s", document)
        self.sql("DELETE FROM unit_entities WHERE unit_id = %s AND entity_id <> ALL (%s)", unit, ids)
        self.sql("INSERT INTO unit_entities SELECT %s, unnest(%s::uuid[]) ON CONFLICT DO NOTHING", unit, ids)
        action = "NOTHING" if old is None else "UPDATE SET entity_id_1 = entity_cooccurrences.entity_id_1"
        self.sql(
            f"""INSERT INTO entity_cooccurrences SELECT a, b FROM unnest(%s::uuid[]) a, unnest(%s::uuid[]) b
            WHERE a < b ORDER BY a, b ON CONFLICT (entity_id_1, entity_id_2) DO {action}""",
            ids,
            ids,
        )


class TagWriter(Writer):
    """Takes no lock. It looks its own tags up by name, as an ORM does, and knows the shared ones by key.

    A transaction names one shared tag at most, since two rescues can deadlock as two inserts can.
    """

    SHARED = 60

    def names(self):
        own = {f"w{self.number}.{int(40 ** self.rng.random())}" for _ in range(2)}
        return frozenset({*own, str(int(self.SHARED ** self.rng.random()))})

    def more(self, old):
        return old | {min(self.names())}

    @property
    def value(self):
        """What `tagged.tag_id` holds to name a row of `tag`."""
        return self.graph.value_from("id", "name")

    def stored(self, document):
        query = f"SELECT array_agg(name) FROM tagged LEFT JOIN tag ON tag_id = {self.value} WHERE item = %s"
        names = self.sql(query, document)
        return names and frozenset(names)

    def check(self, document, names):
        assert self.stored(document) == names, "a use lost its tag, or went with it"
        unlabelled = f"""SELECT count(*) FROM tagged
            WHERE item = %s AND tag_id NOT IN (SELECT {self.value} FROM label JOIN tag ON id = label.tag)"""
        assert self.sql(unlabelled, document) == 0, "an owned row was lost"

    def change(self, document, old, new):
        old, new = old or frozenset(), new or frozenset()
        added = [self.naming(self.look_up(name), name) for name in sorted(new - old)]
        time.sleep(self.rng.random() * 0.01)
        found = self.sql.rows("SELECT id, name FROM tag WHERE name = ANY (%s)", list(old - new))
        dropped = [self.naming(*tag) for tag in found]
        if added and dropped:
            self.sql(f"UPDATE tagged SET tag_id = {added.pop()} WHERE item = %s AND tag_id = {dropped.pop()}", document)
        if dropped:
            self.sql(f"DELETE FROM tagged WHERE item = %s AND tag_id IN ({', '.join(dropped)})", document)
        if added:
            self.sql("INSERT INTO tagged VALUES " + ", ".join(f"('{document}', {value})" for value in added))

    def naming(self, id, name):
        return self.graph.value_from(id, f"'{name}'")

    def look_up(self, name):
        if name.isdigit():
            return int(name)
        create = """WITH new AS (INSERT INTO tag (name) VALUES (%s) RETURNING id)
            INSERT INTO label SELECT id FROM new RETURNING tag"""
        return self.sql("SELECT id FROM tag WHERE name = %s", name) or self.sql(create, name)


class UpsertingWriter(TagWriter):
    """Writes a row that gains a source with ON CONFLICT DO UPDATE, since writing the source holds nothing."""

    def look_up(self, name):
        upsert = "INSERT INTO tag (name) VALUES (%s) ON CONFLICT (name) DO UPDATE SET note = 'reused' RETURNING id"
        id = self.sql(upsert, name)
        self.sql("INSERT INTO label VALUES (%s) ON CONFLICT DO NOTHING", id)
        return id


class HoldingWriter(TagWriter):
    """Holds a row that it reuses, as a swept graph asks, and looks again if another writer has just made it."""

    def look_up(self, name):
        create = """WITH new AS (INSERT INTO tag (name) VALUES (%s) ON CONFLICT DO NOTHING RETURNING id)
            INSERT INTO label SELECT id FROM new RETURNING tag"""
        found = self.sql("SELECT id FROM tag WHERE name = %s FOR KEY SHARE", name)
        return found or self.sql(create, name) or self.look_up(name)


WRITERS = {"schema": UnitWriter, "swept": HoldingWriter} | dict.fromkeys(SOURCES, UpsertingWriter)


def prepare(db, kind):
    """Returns a graph of that kind, and the work that the workers must do on it in each round."""
    graph = graph_of(db, kind, schema="public" if kind == "schema" else f"{kind}_site")
    graph.set(grace="0.2 s", **({"sweep": "0.2 s"} if kind == "swept" else {}))
    tables = [graph.table]
    if kind == "schema":
        tables.append("entity_cooccurrences")
    else:
        prepare_tags(graph)
    for table in tables:
        db(f"CREATE TRIGGER tally AFTER DELETE ON {table} REFERENCING OLD TABLE gone EXECUTE FUNCTION tally('{table}')")
    return graph, tables + [f"rescued in {graph.name}"] * (kind != "schema" and graph.use_kind.rescues)


def prepare_tags(graph):
    """Adds generated keys, the shared tags, and a label that each tag owns."""
    key = "tenant, tag" if graph.use_kind.has_tenant else "tag"
    graph(f"""ALTER TABLE {{entities}} ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START 1000);
        CREATE INDEX ON {{uses}} (item);
        CREATE TABLE {{schema}}.label (
            tag bigint PRIMARY KEY, tenant integer DEFAULT 7, FOREIGN KEY ({key}) REFERENCES {{entities}});
        INSERT INTO {{entities}} SELECT i, i FROM generate_series(1, {TagWriter.SHARED}) i;
        INSERT INTO {{schema}}.label SELECT id FROM {{entities}};
        SELECT graphprune.attach_table({{graph}}, owns => ARRAY['label.tag']), graphprune.rescan({{graph}})""")


def prepare_tally(db):
    db("""CREATE TABLE pruned (what text, n bigint);
        CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO public.pruned SELECT TG_ARGV[0], count(*) FROM gone HAVING count(*) > 0;
            RETURN NULL;
        END $$""")


def work_done(db):
    return Counter(
        dict(
            db.rows("""SELECT what, sum(n)::bigint FROM pruned GROUP BY what
                UNION ALL
                SELECT 'rescued in ' || g.name, sum(rescued)::bigint
                FROM graphprune._returns JOIN graphprune._attached g ON g.id = graph_id GROUP BY g.name""")
        )
    )


def end_leases(db):
    """Or a killed worker's bank would rest for 20 s, and the writers would have it easy."""
    db("""UPDATE graphprune._run SET heard_at = heard_at - interval '20 s'
        WHERE id IN (
            SELECT id FROM graphprune._run WHERE heard_at < now() - interval '1 s' AND state = 'running'
            FOR UPDATE SKIP LOCKED)""")


@pytest.mark.timeout(0)
@pytest.mark.parametrize("kinds", [["schema"], *([kind] for kind in PLAIN_USES), JOINS, UNRESCUED], ids="+".join)
def test_no_kill_or_crash_loses_a_live_row_fails_a_writer_or_leaves_garbage(request, background, kinds):
    """Several kinds can share one server and its crash, with fewer writers each, which keeps the suite short."""
    with local_server() as server, Cluster(server.dsn).database(memory="schema" in kinds) as db:
        prepare_tally(db)
        graphs = dict(prepare(db, kind) for kind in kinds)
        wanted = [work for works in graphs.values() for work in works]
        workers = [starting.result() for starting in [background(db.worker) for _ in range(3)]]
        numbers = range(8 if len(graphs) == 1 else 4)
        writers = [WRITERS.get(graph.kind, TagWriter)(graph, number) for graph in graphs for number in numbers]
        stop, rng = threading.Event(), random.Random(0)
        restorers = [Restorer(db)] if kinds == ["declared"] else []
        writing = [background(writer.run, stop) for writer in writers + restorers]
        started = time.monotonic()

        def one_round():
            """Whether the writers are still at it, once they and the workers have done their share."""
            goal, before = sum(writer.counts["commits"] for writer in writers) + COMMITS_A_ROUND, work_done(db)

            def is_over():
                end_leases(db)
                news = work_done(db) - before
                return sum(writer.counts["commits"] for writer in writers) >= goal and all(news[w] for w in wanted)

            until(lambda: any(future.done() for future in writing) or is_over(), 300)
            return not any(future.done() for future in writing)

        kills = 0
        try:
            while one_round():
                workers.pop(rng.randrange(3)).kill()
                kills += 1
                is_long_enough = time.monotonic() > started + request.config.getoption("--torture")
                if kills >= FEWEST_ROUNDS and is_long_enough and all(each.has_done_all() for each in restorers):
                    break
                if kills == CRASH_IN_ROUND:
                    server.stop("immediate"), server.start(), db.reconnect()
                workers.append(db.worker())
        finally:
            stop.set()
        for future in writing:
            future.result()
        seconds, counts = time.monotonic() - started, sum((writer.counts for writer in writers), Counter())

        for restorer in restorers:
            restorer.check(lambda: end_leases(db))

        # A swept graph always has its next sweep in the queue.
        backlog = "SELECT EXISTS (SELECT FROM graphprune._queued WHERE (kind, reason) <> ('rescan', 'swept'))"
        until(lambda: end_leases(db) or not db(backlog), 400)
        assert counts["interrupted"] >= len(writers)
        for graph in graphs:
            if graph.kind == "swept":
                until(lambda graph=graph: end_leases(db) or not graph("SELECT t.garbage({graph})"), 400)
            assert graph("SELECT t.garbage({graph})") == 0
            documents = "count(*) FROM memory_units" if graph.kind == "schema" else "count(DISTINCT item) FROM {uses}"
            assert graph(f"SELECT {documents}") == sum(len(w.ledger) for w in writers if w.graph is graph)
        for writer in writers:
            writer.sql = db.session(writer.dsn)
            for document, names in writer.ledger.items():
                writer.check(document, names)
        assert "deadlock" not in (server.home / "server.log").read_text()
        print(
            f"\n{kinds}: {seconds:.0f} s, {kills} kills,",
            dict(counts),
            dict(work_done(db)),
            *(r.counts for r in restorers),
        )
