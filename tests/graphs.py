"""The one way to build a little graph, so that a rule is written once and checked on every kind.

    graph = graph_of(db, "deferred")
    graph.add("A B"), graph.release("B")
    assert graph.collect("2 hours") == "A"

Entities have short names, from which their keys are made. Several names are one string, with spaces between them.
An item is whatever uses an entity: a unit in a schema graph, and a row of `tagged` in a table graph.
"""

import re
import shlex
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from string import ascii_uppercase

import psycopg
from psycopg.sql import quote


@dataclass(frozen=True)
class Kind:
    """One way in which an item names its entity. Each text may hold the graph's names, such as {entities}."""

    # The type and constraints of the item's column. More columns, with defaults, and table constraints may follow.
    column: str
    # What that column holds, given the entity's {id} and {label} as SQL.
    value: str = "{id}"
    # What follows TABLE.COLUMN when the use is declared. It is None for a foreign key, which needs no declaration.
    declared: str | None = None
    # What stands in the place of COLUMN there.
    terms: str = "{column}"
    # Any other arguments of `attach_table`.
    options: dict = field(default_factory=dict)
    # The entities' primary key, and any other columns or constraints that this use needs them to have.
    constraints: str = "PRIMARY KEY (id)"
    # How graphprune spells the key of the entity with that id.
    key: str = "{id}"
    # Whether the collector reads the whole table to find a use, as no index can serve it.
    scanned: bool = False
    # Whether writing a use brings a deleted entity back. Where it does not, a host writes as `Graph.reusing` does.
    rescues: bool = True
    # The entities' column that names the items, if those are sources and not uses, and the kind of index on it.
    source: str | None = None
    source_index: str = "btree"

    @property
    def has_tenant(self):
        return "PRIMARY KEY (tenant, id)" in self.constraints


_FOREIGN_KEY = "{type} REFERENCES {entities} ON DELETE CASCADE"

# A new entry is taken up by every test that is parametrized with EVERY_KIND or USES.
KINDS = {
    "schema": Kind(_FOREIGN_KEY),
    "immediate": Kind(_FOREIGN_KEY),
    "deferred": Kind(_FOREIGN_KEY + " DEFERRABLE INITIALLY DEFERRED"),
    "declared": Kind("{type}", declared=""),
    "array": Kind("{type}[]", "ARRAY[{id}::{type}]", declared="", scanned=True),
    "json": Kind("jsonb", "jsonb_build_object('tag', {id}::{type})", declared=":$.tag", scanned=True),
}
# These are only for the tests in which the form of a reference could matter, since each kind makes the suite slower.
MORE_KINDS = {
    "named": Kind("text", "{label}", declared="=name", constraints="PRIMARY KEY (id), UNIQUE (name)"),
    "conditional": Kind("{type}, target text DEFAULT 'it''s a tag'", declared=" WHERE target = 'it''s a tag'"),
    "two_columns": Kind(
        "{type}, tenant integer DEFAULT 7, FOREIGN KEY (tenant, {column}) REFERENCES {entities} ON DELETE CASCADE",
        constraints="tenant integer DEFAULT 7, PRIMARY KEY (tenant, id)",
        key="(7,{id})",
    ),
    "tenant": Kind(
        "{type}, tenant integer DEFAULT 7",
        declared="",
        terms="(tenant, {column})",
        constraints="tenant integer DEFAULT 7, PRIMARY KEY (tenant, id)",
        key="(7,{id})",
    ),
    "expression": Kind(
        "text, hidden date",
        "'![](/tags/' || {id}::{type} || ')'",
        declared=" WHERE hidden IS NULL",
        terms="(graphprune.matches({column}, '/tags/([0-9]+)'))",
        scanned=True,
    ),
    # An entity names the items that hold its own id, so that they come and go as the uses of the other kinds do.
    "source": Kind(
        "{type}",
        constraints="PRIMARY KEY (id), made_by {type} GENERATED ALWAYS AS (id) STORED",
        rescues=False,
        source="made_by",
    ),
    "sources": Kind(
        "{type}",
        constraints="PRIMARY KEY (id), made_by {type}[] GENERATED ALWAYS AS (ARRAY[-1, id]) STORED",
        rescues=False,
        source="made_by",
        source_index="gin",
    ),
    "swept": Kind(_FOREIGN_KEY, options={"sweep": "1 minute"}, rescues=False),
}
BOTH_KINDS = ["schema", "immediate"]  # a schema graph, and the plainest table graph
EVERY_KIND = list(KINDS)
USES = [name for name in EVERY_KIND if name != "schema"]
PLAIN_USES = [name for name in USES if not KINDS[name].scanned]
JOINS = ["named", "conditional", "two_columns", "tenant", "expression"]  # they hold and rescue as USES do
SOURCES = ["source", "sources"]
UNRESCUED = [*SOURCES, "swept"]

# What a graph's tables and columns are called, unless a test says otherwise.
_NAMES = {
    "schema": {
        "schema": "public", "entities": "entities", "id": "id", "type": "uuid", "label": "canonical_name",
        "uses": "unit_entities", "item": "unit_id", "column": "entity_id",
    },
    "table": {
        "schema": "public", "entities": "tag", "id": "id", "type": "bigint", "label": "name",
        "uses": "tagged", "item": "item", "column": "tag_id",
        "other_columns": "name text NOT NULL UNIQUE, note text", "item_type": "text NOT NULL",
    },
}  # fmt: skip


def graph_of(db, kind, **names):
    """Builds an empty graph of that kind. Its entities have a column `note`, for tests of saved values and rules."""
    graph = Graph(db, kind, **names)
    graph.build()
    if kind == "schema":
        graph("ALTER TABLE {entities} ADD note text")
    return graph


def attach(db, table="tag", **options):
    """Calls `attach_table` with these named arguments, and returns the graph's name."""
    named = "".join(f", {name} => %s" for name in options)
    return db(f"SELECT graphprune.attach_table(%s{named})", table, *options.values())


class Graph:
    """Calling it runs SQL in which {A} to {Z} are ids, {graph} is its name, and {uses} and so on are its `names`."""

    TABLES = ("entities", "uses")  # the names that get their schema in front

    def __init__(self, db, kind, **names):
        self.db, self.kind, self.use_kind = db, kind, (KINDS | MORE_KINDS)[kind]
        self.family = "schema" if kind == "schema" else "table"
        self.names = _NAMES[self.family] | names
        self.schema, self.label = self.names["schema"], self.names["label"]
        self.name = self.schema if kind == "schema" else f"{self.schema}.{self.names['entities']}"
        self.table, self.uses = self._qualified("entities"), self._qualified("uses")
        self.batch = f"SELECT orphan_entities_pruned FROM graphprune.prune_batch('{self.name}')"

    def build(self):
        """Makes the tables and attaches them. A database with agent memory already has a schema graph in `public`."""
        kind = self.use_kind
        if self.family == "table":
            self(f"""
                CREATE SCHEMA IF NOT EXISTS {{schema}};
                CREATE TABLE {{entities}} (id {{type}}, {{other_columns}}, {kind.constraints});
                CREATE TABLE {{uses}} ({{item}} {{item_type}}, {{column}} {kind.column});
                CREATE INDEX ON {{uses}} ({{column}})
            """)
            uses = None if kind.declared is None else [self.sql("{uses}." + kind.terms + kind.declared)]
            sources = kind.source and [self.sql(kind.source + "={uses}.{column}")]
            if sources:
                self(f"CREATE INDEX ON {{entities}} USING {kind.source_index} ({kind.source})")
            attach(self.db, self.table, uses=uses, sources=sources, **kind.options)
        elif self.schema != "public":
            self("SELECT graphprune.create_graph({graph})")

    def changed(self, db=None, **names):
        """The same graph after a rename, or in another database or session."""
        return type(self)(db or self.db, self.kind, **(self.names | names))

    def __call__(self, text, session=None):
        return (session or self.db)(self.sql(text))

    # These give SQL, or parts of it, for any connection to run.

    def sql(self, text):
        tables = {name: self._qualified(name) for name in self.TABLES}
        ids = {letter: self._literal_id(letter) for letter in ascii_uppercase}
        return text.format_map(self.names | tables | ids | {"graph": f"'{self.name}'"})

    def id(self, name):
        """Ids of names of one length sort as the names do. A uuid is the one that `t.id` gives."""
        if self.family == "schema":
            return str(uuid.UUID(bytes=name.encode().ljust(16, b"\0")))
        return str(int.from_bytes(name.encode()))

    def key(self, name):
        """The key as graphprune shows and takes it."""
        return self.use_kind.key.format(id=self.id(name))

    def value(self, name):
        """What a use's column holds to name this entity."""
        return self.value_from(self._literal_id(name), quote(name))

    def value_from(self, id, label):
        """The same, from SQL expressions for the entity's id and label."""
        return self.use_kind.value.format_map(self.names | {"id": id, "label": label})

    def adding(self, names, label=None):
        bank_column, bank = (", bank_id", ", 'b'") if self.family == "schema" else ("", "")
        rows = ", ".join(f"({self._literal_id(name)}, {quote(label or name)}{bank})" for name in names.split())
        return f"INSERT INTO {self.table} ({self.names['id']}, {self.label}{bank_column}) VALUES {rows};"

    def using(self, names, item="w"):
        rows = ", ".join(f"({self._item(item)}, {self.value(name)})" for name in names.split())
        statement = self.sql("INSERT INTO {uses} ({item}, {column}) VALUES ") + f"{rows};"
        if self.family == "table":
            return statement
        unit = f"INSERT INTO {self.schema}.memory_units (id, bank_id, text) VALUES ({self._item(item)}, 'b', '')"
        return f"{unit} ON CONFLICT DO NOTHING; {statement}"

    def reusing(self, names, item="w"):
        """Uses them as a host must where nothing is rescued: it holds each entity, or makes it anew if it has gone."""
        upsert = f" ON CONFLICT ON CONSTRAINT {self.names['entities']}_pkey DO UPDATE SET {{0}} = excluded.{{0}};"
        return self.adding(names).removesuffix(";") + upsert.format(self.label) + self.using(names, item)

    def dropping(self, names, item="w"):
        """Takes away that item's uses of these entities, or every item's if it is None."""
        values = ", ".join(map(self.value, names.split()))
        of_item = f" AND {self.names['item']} = {self._item(item)}" if item else ""
        return f"DELETE FROM {self.uses} WHERE {self.names['column']} IN ({values}){of_item};"

    # These write as the host would.

    def create(self, names, session=None):
        """Makes entities that nothing uses."""
        (session or self.db)(self.adding(names))

    def use(self, names, session=None):
        """Has the item U use them."""
        (session or self.db)(self.using(names, "U"))

    def add(self, names, session=None):
        self.create(names, session), self.use(names, session)

    def release(self, names, session=None):
        (session or self.db)(self.dropping(names, item=None))

    def note(self, name, text):
        self.db(f"UPDATE {self.table} SET note = %s WHERE {self.label} = %s", text, name)

    def doom(self, names, ago="2 hours"):
        """Makes new entities whose grace began that long ago. In a table graph, only a lost use starts a grace."""
        for step in [self.adding] if self.family == "schema" else [self.adding, self.using, self.dropping]:
            self.db("".join(map(step, names.split())))
        if self.kind == "swept":
            self.collect("1 minute")  # its grace begins at the first look
        self.wait(ago)

    def bury(self, names):
        """Makes new entities, and has them collected and saved."""
        self.doom(names)
        self.collect()
        assert set(names.split()) <= set(self.saved().split())

    # These collect, and do what an operator would.

    def wait(self, span="2 hours"):
        """Ages what is queued and saved, in every graph, as if that much time had passed. It does not sleep."""
        self.db("SELECT t.pass(%s)", span)

    def collect(self, after="0"):
        """Takes what is due once that much time has passed. Returns the entities that are left."""
        self.db("SELECT t.pass(%s), t.collect(graph => %s)", after, self.name)
        return self.entities()

    def settle(self):
        """Lets every grace and hold end, also those that the first batch starts. Returns the entities that are left."""
        for _ in range(2):
            self.wait()
            self("SELECT t.collect(graph => {graph})")
        return self.entities()

    def try_batch(self):
        """Runs one batch, and returns false if the graph is stopped and so refused it."""
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            self.db(self.batch)
            return True
        return False

    def is_stopped(self):
        self.wait()
        return not self.try_batch()

    def set(self, **settings):
        for name, value in settings.items():
            self.db(f"UPDATE graphprune.graphs SET {name} = %s WHERE name = %s", value, self.name)

    def enqueue(self, names):
        self.db("SELECT graphprune.enqueue(%s, keys => %s)", self.name, [self.key(name) for name in names.split()])

    def restore(self, names):
        """Returns the errors."""
        keys = [self.key(name) for name in names.split()]
        return [
            error for _, error in self.db.rows("SELECT * FROM graphprune.restore(%s, %s)", self.name, keys) if error
        ]

    def follow_hints(self, dsn=None):
        """Does what the hints in `problems` say until there is no fault left. There must be one to begin with."""
        faults = self.faults()
        assert faults
        for _ in range(12):
            self._follow(faults[0][1], dsn)
            if not (faults := self.faults()):
                return
        raise AssertionError(f"the hints did not help: {faults}")

    # These look.

    def entities(self, session=None):
        return _sorted_names(session or self.db, f"SELECT {self.label} FROM {self.table}")

    def used(self):
        """The entity of each use, if it exists."""
        value = self.value_from(f"e.{self.names['id']}", f"e.{self.label}")
        query = self.sql("SELECT e.{label} FROM {uses} u JOIN {entities} e ON u.{column} = ") + value
        return _sorted_names(self.db, query)

    def saved(self):
        query = "SELECT row ->> %s FROM graphprune.deleted WHERE graph = %s"
        return _sorted_names(self.db, query, self.label, self.name)

    def problems(self):
        return [text for (text,) in self.db.rows("SELECT problem FROM graphprune.problems WHERE graph = %s", self.name)]

    def faults(self):
        """Each problem with its hint, except the late backlog, which `wait` itself causes."""
        query = "SELECT problem, hint FROM graphprune.problems WHERE graph = %s AND problem !~ '^nobody is draining'"
        return self.db.rows(query, self.name)

    def _follow(self, hint, dsn):
        if statements := re.findall(r"\b(?:CREATE|ALTER|GRANT) [^;]*;", hint):
            for statement in statements:
                self.db.superuser(statement)
            return
        pattern = r"graphprune ((?:install|rescan|run --no-grace|uninstall|attach \S+)(?: --[a-z]+ [^\s,;]+)*)"
        found = re.search(pattern, hint.replace(" (or --ignore)", ""))
        assert found, f"no fix in: {hint}"
        self.db.json(*shlex.split(found[1]), dsn=dsn)

    def _qualified(self, table):
        return self.names[table] if self.schema == "public" else f"{self.schema}.{self.names[table]}"

    def _literal_id(self, name):
        """In quotes, so that it still fits a column whose type a test has changed."""
        return f"'{self.id(name)}'"

    def _item(self, item):
        """A text column holds the item's name, and any other holds an id that is made from it."""
        return quote(item if self.names.get("item_type", "").startswith("text") else self.id(item))


def _sorted_names(session, query, *arguments):
    return " ".join(sorted(name for (name,) in session.rows(query, *arguments)))
