"""A blog whose posts are the source of attachments, which use blobs, which stand for files."""

from tests.references.tables import Table, column

TABLES = """
    CREATE TABLE posts (id integer PRIMARY KEY);
    CREATE TABLE blobs (id serial PRIMARY KEY, file text UNIQUE);
    CREATE TABLE attachments (
        id integer PRIMARY KEY, record_type text, record_id integer, blob_id integer REFERENCES blobs);
    CREATE INDEX ON attachments (record_type, record_id); CREATE INDEX ON attachments (blob_id);
    INSERT INTO posts VALUES (1), (2);
    INSERT INTO blobs (file) VALUES ('one'), ('two');
    INSERT INTO attachments VALUES (1, 'Post', 1, 1), (2, 'Post', 2, 2)
"""


class Blog:
    """Post 1 has attachment 1, which has blob 1 with the file `one`. Post 2 has the same with `two`."""

    def __init__(self, db):
        self.db = db
        db(TABLES)
        self.attachments = Table(db, "attachments").attach(
            """--source "record_id=posts.id WHERE record_type = 'Post'" """
        )
        self.blobs = Table(db, "blobs").attach("--outbox file")

    def after(self, span):
        """Collects once that much time has passed. The blobs come first, which is the worse order for them."""
        self.blobs.collect(span), self.attachments.collect("0")

    def delete_posts(self):
        """Leaves both attachments and both blobs saved."""
        self.db("DELETE FROM posts"), self.after("2 hours"), self.after("2 hours")
        assert self.saved() == ("1 2", "1 2")

    def set(self, table, **settings):
        for name, value in settings.items():
            self.db(f"UPDATE graphprune.graphs SET {name} = %s WHERE name = %s", value, f"public.{table}")

    def live(self):
        return self.attachments.rows(), self.blobs.rows()

    def saved(self):
        return self.attachments.saved(), self.blobs.saved()

    def listed(self):
        return column(self.db, "SELECT file FROM graphprune.outbox")


def why(db, graph, key):
    return db("SELECT detail FROM graphprune.why(%s, %s)", graph, str(key))
