"""A graph of each kind, in one shape, so that a rule is written once for both."""

import re
import shlex
from contextlib import suppress
from string import ascii_uppercase
from uuid import UUID

import psycopg

KINDS = {
    "schema": {
        "schema": "app", "entities": "entities", "id": "id", "type": "uuid", "label": "canonical_name",
        "uses": "unit_entities", "item": "unit_id", "column": "entity_id",
        "drafts": "invalidated_memory_units", "array": "entity_ids",
    },
    "table": {
        "schema": "blog", "entities": "tag", "id": "id", "type": "integer", "label": "name",
        "uses": "post_tag", "item": "post_id", "column": "tag_id",
        "drafts": "drafts", "array": "tag_ids",
    },
}  # fmt: skip

DEFERRED = """
    ALTER TABLE {schema}.pins ALTER CONSTRAINT pin DEFERRABLE INITIALLY DEFERRED; SELECT graphprune.attach({graph})
"""
_TABLES = """
    CREATE SCHEMA blog;
    CREATE TABLE blog.tag (id integer PRIMARY KEY, bank_id text, name text);
    CREATE TABLE blog.post_tag (post_id integer, tag_id integer REFERENCES blog.tag ON DELETE CASCADE);
    CREATE INDEX ON blog.post_tag (tag_id);
"""
_KEEPERS = """
    CREATE TABLE {schema}.pins (pinned {type} CONSTRAINT pin REFERENCES {entities} ON DELETE CASCADE, note text);
    CREATE INDEX ON {schema}.pins (pinned);
    CREATE TABLE {drafts} ({array} {type}[]);
"""


def build(db):
    """Besides its main use, each graph has `pins` with a foreign key, and drafts with an array of keys."""
    db("SELECT graphprune.detach('public')")
    db("DROP TABLE " + db("SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'"))
    db("SELECT graphprune.create_graph('app')"), db(_TABLES)
    for kind in KINDS:
        Graph(db, kind)(_KEEPERS)
    Graph(db, "schema")("INSERT INTO app.memory_units (id, bank_id, text) VALUES ({U}, 'b', ''), ({V}, 'b', '')")
    db("SELECT graphprune.attach('app'), graphprune.attach_table('blog.tag', uses => '{drafts.tag_ids}')")
    db("SELECT t.forget()")


class Graph:
    """Entities are called A to Z. Calling it runs SQL in which {A} is a key, and {uses} and so on are its names."""

    def __init__(self, db, kind, **names):
        self.db, self.kind, self.names = db, kind, KINDS[kind] | names
        self.schema = self.names["schema"]
        self.name = self.schema if kind == "schema" else f"{self.schema}.{self.names['entities']}"

    def sql(self, text):
        tables = {name: f"{self.schema}.{self.names[name]}" for name in ("entities", "uses", "drafts")}
        keys = {c: f"'{UUID(int=ord(c)) if self.kind == 'schema' else ord(c)}'" for c in ascii_uppercase}
        return text.format_map(self.names | tables | keys | {"graph": f"'{self.name}'"})

    def __call__(self, text, session=None):
        return (session or self.db)(self.sql(text))

    def changed(self, db=None, **names):
        return Graph(db or self.db, self.kind, **(self.names | names))

    def create(self, names, session=None):
        rows = ", ".join(f"({{{name}}}, 'b', '{name}')" for name in names)
        self(f"INSERT INTO {{entities}} ({{id}}, bank_id, {{label}}) VALUES {rows}", session)

    def use(self, names, session=None):
        rows = ", ".join(f"({{U}}, {{{name}}})" for name in names)
        self(f"INSERT INTO {{uses}} ({{item}}, {{column}}) VALUES {rows}", session)

    def add(self, names, session=None):
        self.create(names, session), self.use(names, session)

    def release(self, names, session=None):
        self(f"DELETE FROM {{uses}} WHERE {{column}} IN ({', '.join(f'{{{name}}}' for name in names)})", session)

    def write(self, names, session=None):
        """Every kind of write to every table. The first name is left in use, and the second has lost its use."""
        kept, lost = (f"{{{name}}}" for name in names)
        self.add(names, session)
        self(
            f"""
            UPDATE {{entities}} SET {{label}} = {{label}} WHERE {{id}} = {kept};
            UPDATE {{uses}} SET {{item}} = {{V}} WHERE {{column}} = {lost};
            UPDATE {{uses}} SET {{column}} = {kept} WHERE {{column}} = {lost};
            DELETE FROM {{uses}} WHERE {{item}} = {{V}};
            INSERT INTO {{schema}}.pins VALUES ({lost}); UPDATE {{schema}}.pins SET note = '';
            DELETE FROM {{schema}}.pins;
            INSERT INTO {{drafts}} VALUES (ARRAY[{lost}::{{type}}]); DELETE FROM {{drafts}}
        """,
            session,
        )
        if self.kind == "schema":
            self(
                f"""
                INSERT INTO {{schema}}.entity_cooccurrences VALUES ({kept}, {lost}) ON CONFLICT DO NOTHING;
                UPDATE {{schema}}.entity_cooccurrences SET entity_id_1 = entity_id_1
            """,
                session,
            )

    def left(self, session=None):
        return self("SELECT coalesce(string_agg({label}, '' ORDER BY {label}), '') FROM {entities}", session)

    def wait(self):
        self.db("SELECT t.pass('2 hours')")

    def batch(self, session=None):
        """One batch, which may refuse."""
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            self("SELECT graphprune.prune_batch({graph})", session)

    def collect(self, session=None):
        """Lets every grace and hold end, also those that the first batch starts. Returns the entities left."""
        for _ in range(2):
            self.wait()
            self("SELECT t.collect(graph => {graph})", session)
        return self.left(session)

    def is_stopped(self):
        self.wait()
        try:
            self("SELECT graphprune.prune_batch({graph})")
        except psycopg.errors.ObjectNotInPrerequisiteState:
            return True
        return False

    def problems(self):
        """Less the late backlog, which `wait` causes."""
        query = "SELECT problem, hint FROM graphprune.problems WHERE graph = %s AND problem !~ '^nobody is draining'"
        return self.db.rows(query, self.name)

    def follow_hints(self, dsn=None):
        """Does what `problems` says until it says no more. There must be something to do."""
        problems = self.problems()
        assert problems
        for _ in range(12):
            self._follow(problems[0][1], dsn)
            if not (problems := self.problems()):
                return
        raise AssertionError(f"the hints did not help: {problems}")

    def _follow(self, hint, dsn):
        if statements := re.findall(r"\b(?:CREATE|ALTER|GRANT) [^;]*;", hint):
            for statement in statements:
                self.db.superuser(statement)
            return
        pattern = r"graphprune ((?:install|rescan|run --no-grace|uninstall|attach \S+)(?: --[a-z]+ [^\s,;]+)*)"
        found = re.search(pattern, hint.replace(" (or --ignore)", ""))
        assert found, f"no fix in: {hint}"
        self.db.json(*shlex.split(found[1]), dsn=dsn)
