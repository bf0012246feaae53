"""For the torture test: an operator who deletes a blog's posts, and brings them back from a backup behind our back.

Post n has attachment n, whose blob n has the file n. A post that comes back while its rows are still live or saved is
promised its file. The oracle is that no such file is ever handed to the job that removes files.
"""

import random
import time
from collections import Counter

import psycopg

from tests.support import Session, until

TABLES = """
    CREATE SCHEMA blog;
    CREATE TABLE blog.posts (id serial PRIMARY KEY);
    CREATE TABLE blog.blobs (id integer PRIMARY KEY, file integer UNIQUE);
    CREATE TABLE blog.attachments (
        id integer PRIMARY KEY, post integer UNIQUE, blob integer UNIQUE REFERENCES blog.blobs);
    CREATE SCHEMA oracle;
    CREATE TABLE oracle.made (n integer); CREATE TABLE oracle.promised (n integer);
    CREATE TABLE oracle.removed (n integer);
    SELECT graphprune.attach_table(
        'blog.attachments', sources => '{post=posts.id}', grace => '0.2 s', undo_window => '2 s');
    SELECT graphprune.attach_table('blog.blobs', outbox => 'file', grace => '0.2 s', undo_window => '1 s')
"""
WRITE_AND_DELETE = """
    BEGIN; INSERT INTO blog.posts VALUES ({n}); INSERT INTO oracle.made VALUES ({n});
    INSERT INTO blog.blobs VALUES ({n}, {n}); INSERT INTO blog.attachments VALUES ({n}, {n}, {n});
    DELETE FROM blog.posts WHERE id = {n}; COMMIT
"""
POST = "INSERT INTO blog.posts VALUES ({n});"
ATTACHMENT = "INSERT INTO blog.attachments VALUES ({n}, {n}, {n}) ON CONFLICT DO NOTHING;"
EACH_GRAPH = "SELECT graphprune.%s FROM graphprune._attached g WHERE schema_name = 'blog' ORDER BY name"
# Each is a list of transactions. The second is what pg_restore --disable-triggers does for each table.
LOADS = {
    "posts alone": [POST],
    "one table after another": [
        f"ALTER TABLE blog.{table} DISABLE TRIGGER ALL; {load} ALTER TABLE blog.{table} ENABLE TRIGGER ALL"
        for table, load in [("posts", POST), ("attachments", ATTACHMENT)]
    ],
    "replica mode": [
        EACH_GRAPH % "pause(name)",
        f"SET LOCAL session_replication_role = replica; {POST} {ATTACHMENT}",
        EACH_GRAPH % "rescan(name)",
        EACH_GRAPH % "resume(name)",
    ],
}
PROMISE = """
    INSERT INTO oracle.promised SELECT {n}
    WHERE 2 = (
        SELECT count(*) FROM (
            SELECT 'blog.blobs', id::text FROM blog.blobs
            UNION SELECT 'blog.attachments', id::text FROM blog.attachments
            UNION SELECT graph, key FROM graphprune.deleted WHERE graph ~ '^blog' AND reason <> 'replaced'
        ) kept (graph, key)
        WHERE key = '{n}')
    RETURNING n
"""
GIVE_UP = """
    DELETE FROM blog.posts WHERE id NOT IN (TABLE oracle.promised);
    DELETE FROM blog.attachments a
    WHERE id NOT IN (TABLE oracle.promised) AND NOT EXISTS (SELECT FROM blog.blobs b WHERE b.id = a.blob)
"""
REMOVE_FILES = """
    WITH taken AS (DELETE FROM graphprune.outbox WHERE graph = 'blog.blobs' RETURNING file)
    INSERT INTO oracle.removed SELECT file::integer FROM taken
"""
BROKEN_PROMISES = "SELECT ARRAY(TABLE oracle.promised INTERSECT TABLE oracle.removed)"


class Restorer:
    def __init__(self, db):
        db(TABLES)
        self.db, self.rng, self.counts, self.deleted = db, random.Random(0), Counter(), []

    def run(self, stop):
        while not stop.is_set():
            sql = until(self._connect, 120)
            try:
                sql(EACH_GRAPH % "resume(name)"), sql(GIVE_UP)
                while not stop.is_set():
                    self._step(sql)
            except psycopg.OperationalError:
                if not sql.conn.broken:
                    raise
            finally:
                sql.conn.close()

    def has_done_all(self):
        """Whether each kind of load has come after its rows were collected, and some file has been removed."""
        return all(self.counts[load] for load in LOADS) and self.db("SELECT EXISTS (TABLE oracle.removed)")

    def check(self, before_each_look):
        """Once the loads have stopped, every promised post can be made whole, and every other file goes."""
        db = self.db
        db(GIVE_UP), db(EACH_GRAPH % "resume(name)")
        unsettled = "SELECT EXISTS (TABLE oracle.made EXCEPT TABLE oracle.removed EXCEPT TABLE oracle.promised)"
        until(lambda: before_each_look() or db(REMOVE_FILES) or not db(unsettled), 300)
        assert db(BROKEN_PROMISES) == []
        assert db.json("restore", "--wanted")["errors"] == []
        whole = "SELECT count(*) FROM blog.attachments a JOIN blog.blobs b ON b.id = a.blob WHERE a.id = b.file"
        assert db(whole) == db("SELECT count(*) FROM oracle.promised")

    def _connect(self):
        try:
            return Session(self.db.admin_dsn)
        except psycopg.OperationalError:
            return None

    def _step(self, sql):
        n = sql("SELECT nextval('blog.posts_id_seq')")
        sql(WRITE_AND_DELETE.format(n=n)), self.deleted.append(n)
        time.sleep(0.1 * self.rng.random())
        saved = sql("SELECT ARRAY(SELECT key::integer FROM graphprune.deleted WHERE graph = 'blog.blobs')")
        if (candidates := sorted(set(saved) & set(self.deleted))) and self.rng.random() < 0.3:
            self._load(sql, self.rng.choice(candidates), min(LOADS, key=self.counts.__getitem__))
        sql(REMOVE_FILES)
        assert sql(BROKEN_PROMISES) == [], "a wanted file was listed"

    def _load(self, sql, n, load):
        self.deleted.remove(n)
        for transaction in LOADS[load]:
            sql(f"BEGIN; {transaction.format(n=n)}; COMMIT")
        # A batch that began before the load may not have seen it, so it is no breach if that one erases the rows.
        sql(EACH_GRAPH % "_wait_for_batches(g)")
        if sql(PROMISE.format(n=n)):
            self.counts[load] += 1
        else:
            sql(GIVE_UP)
