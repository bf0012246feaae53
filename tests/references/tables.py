"""A host's own tables, attached through the command line."""

import shlex


class Table:
    """An attached table. Its rows are known by the column `label`, and several of them are one string."""

    def __init__(self, db, table, label="id"):
        self.db, self.table, self.label = db, table, label
        self.name = table if "." in table else f"public.{table}"

    def attach(self, options=""):
        self.db.json("attach", self.table, *shlex.split(options))
        return self

    def refusal(self, options=""):
        done = self.db.cli("attach", self.table, *shlex.split(options))
        assert done.returncode != 0, done.stdout
        return done.stderr

    def rows(self):
        return column(self.db, f"SELECT {self.label} FROM {self.table}")

    def collect(self, after="2 hours"):
        """Takes what is due once that much time has passed. Returns the rows that are left."""
        self.db("SELECT t.pass(%s), t.collect(graph => %s)", after, self.name)
        return self.rows()

    def rescan(self):
        self.db("SELECT graphprune.rescan(%s)", self.name)
        return self.collect()

    def saved(self):
        return column(self.db, "SELECT row ->> %s FROM graphprune.deleted WHERE graph = %s", self.label, self.name)

    def restore(self, key):
        return self.db.json("restore", "--graph", self.name, "--key", key)["restored"]

    def garbage(self):
        return self.db("SELECT t.garbage(%s)", self.name)

    def problems(self):
        """All but the late backlog, which making time pass causes."""
        query = "SELECT problem FROM graphprune.problems WHERE graph = %s AND problem !~ '^nobody is draining'"
        return column(self.db, query, self.name)


def column(session, query, *arguments):
    return " ".join(sorted(str(value) for (value,) in session.rows(query, *arguments)))


def pages(db, query, schema="public"):
    """How many pages of that schema's tables and indexes a statement reads. It is rolled back."""
    total = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class WHERE relnamespace = %s::regnamespace"
    with db.session().conn as conn, conn.transaction(force_rollback=True):
        conn.execute(query)
        return conn.execute(total, [schema]).fetchone()[0]
