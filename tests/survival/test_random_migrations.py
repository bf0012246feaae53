"""A host migrates and writes at random, in a database with graphprune and in a twin without it.

MIGRATION_SEEDS="2 200" runs that range of seeds.
"""

import os
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import psycopg
import pytest

from graphprune import Error
from graphprune.admin.install import install
from tests.graphs import KINDS
from tests.survival.dumps import copy
from tests.survival.site import SiteGraph, build

SEEDS = range(*map(int, os.environ.get("MIGRATION_SEEDS", "0 2").split()))
KEYS = range(1, 13)


@dataclass
class Use:
    table: str
    column: str
    key: str | None  # its foreign key's name
    known: bool = True  # it has been attached, so it keeps its entities even without the key
    array: bool = False
    value: Callable[[str], str] | None = None  # makes its column's value from a key, unless that is the key itself
    declared: str = ""  # what follows TABLE.COLUMN when it is declared
    item: str | None = None
    partitions: list[str] | None = None
    extras: list[str] = field(default_factory=list)


class Host:
    """Each method named `step_*` is one thing that a host or its operator may do. Its model follows the twin."""

    def __init__(self, g, twin, seed):
        self.g, self.rng, self.numbers, self.log = g, random.Random(seed), count(), []
        self.ours, self.twin = (db.session(db.admin_dsn) for db in (g.db, twin))
        n = g.names
        self.schema, self.entities, self.id, self.label = g.schema, n["entities"], "id", n["label"]
        main = Use(n["uses"], n["column"], f"{n['uses']}_{n['column']}_fkey", item=n["item"])
        if g.use_kind.declared is not None:
            main.key, main.declared = None, g.use_kind.declared
        if g.use_kind.value != "{id}":
            main.value = lambda key: g.value_from(key, key)  # `ensure` gives each entity its key as its label
        self.uses = [main, Use("pins", "pinned", "pin"), Use(n["drafts"], n["array"], None, array=True)]
        self.type = n["type"]
        self.both(f"SET search_path = {self.schema}")

    def both(self, statement):
        try:
            self.twin(statement)
        except psycopg.Error:
            return False
        self.log.append(statement)
        self.ours(statement)
        return True

    def name(self):
        return f"n{next(self.numbers)}"

    def key(self, number=None):
        number = number or self.rng.choice(KEYS)
        return f"'00000000-0000-0000-0000-{number:012}'" if self.g.family == "schema" else f"'{number}'"

    def use(self, where=lambda use: True):
        return self.rng.choice([use for use in self.uses if where(use)] or [None])

    def value(self, use, key):
        if use.value:
            return use.value(key)
        return f"'{{{key[1:-1]}}}'" if use.array else key

    def ensure(self, key):
        columns = f"{self.id}, bank_id, {self.label}"
        return f"INSERT INTO {self.entities} ({columns}) VALUES ({key}, 'b', {key}) ON CONFLICT DO NOTHING;"

    def step_insert(self):
        use, key = self.use(), self.key()
        row = {use.column: self.value(use, key)}
        if use.item:
            row[use.item] = self.g.sql(self.rng.choice(["{U}", "{V}"]))
        if use.partitions is not None:
            row["day"] = f"'{self.rng.choice(use.partitions or ['none'])}'"
        self.both(f"{self.ensure(key)} INSERT INTO {use.table} ({', '.join(row)}) VALUES ({', '.join(row.values())})")

    def step_update(self):
        use, key = self.use(), self.key()
        self.both(
            f"{self.ensure(key)} UPDATE {use.table} SET {use.column} = {self.value(use, key)} "
            f"WHERE {use.column} = {self.value(use, self.key())}"
        )

    def step_delete(self):
        use = self.use()
        keys = ", ".join(self.value(use, self.key()) for _ in range(6))
        self.both(f"DELETE FROM {use.table} WHERE {use.column} IN ({keys})")

    def step_pair(self):
        a, b = map(self.key, sorted(self.rng.sample(KEYS, 2)))
        pair = f"INSERT INTO entity_cooccurrences VALUES ({a}, {b}) ON CONFLICT DO NOTHING"
        self.both(self.ensure(a) + self.ensure(b) + pair)

    def step_truncate(self):
        self.both(f"TRUNCATE {self.use().table}")

    def _soon_undone(self):
        """Most changes that could stop the graph for good are undone, after a few other steps."""
        if self.rng.random() > {"schema": 0.95, "table": 0.5}[self.g.family]:
            return False
        for _ in range(3):
            self.rng.choice([self.step_insert, self.step_update, self.step_delete, self.step_collect])()
        return True

    def _rename(self, holder, attribute, statement):
        old, new = getattr(holder, attribute), self.name()
        self.both(statement().format(old, new))
        setattr(holder, attribute, new)
        if self._soon_undone():
            self.both(statement().format(new, old))
            setattr(holder, attribute, old)

    def step_rename_column(self):
        use = self.use()
        self._rename(use, "column", lambda: f"ALTER TABLE {use.table} RENAME {{}} TO {{}}")

    def step_rename_key(self):
        self._rename(self, "id", lambda: f"ALTER TABLE {self.entities} RENAME {{}} TO {{}}")

    def step_rename_table(self):
        holder, attribute = self.rng.choice([(self, "entities"), (self.use(), "table")])
        self._rename(holder, attribute, lambda: "ALTER TABLE {} RENAME TO {}")

    def step_rename_schema(self):
        new = self.name()
        self.both(f"ALTER SCHEMA {self.schema} RENAME TO {new}; SET search_path = {new}")
        self.schema = new

    def step_retype(self):
        use = self.use(lambda use: not use.value)
        if not use:
            return
        table, column = self.rng.choice([(self.entities, self.id), (use.table, use.column)])
        to = self.rng.choice(
            {"schema": ["uuid", "text"], "table": ["smallint", "bigint", "numeric", "text"]}[self.g.family]
        )
        alter = "ALTER TABLE {0} ALTER {1} TYPE {2}{3} USING {1}::text::{2}{3}"
        array = "[]" * (use.array and table == use.table)
        if self.both(alter.format(table, column, to, array)) and (self._soon_undone() or to in ("text", "numeric")):
            self.both(alter.format(table, column, self.type, array))

    def step_add_or_drop_column(self):
        use = self.use()
        if use.extras:
            self.both(f"ALTER TABLE {use.table} DROP {use.extras.pop()}")
        else:
            use.extras.append(self.name())
            self.both(f"ALTER TABLE {use.table} ADD {use.extras[0]} {self.rng.choice(['json', 'point', 'text'])}")

    def _references(self):
        action = self.rng.choice(["", "ON DELETE CASCADE", "ON DELETE SET NULL"])
        return f"REFERENCES {self.entities} {action} {self.rng.choice(['', '', 'DEFERRABLE INITIALLY DEFERRED'])}"

    def step_add_table(self):
        use = Use(self.name(), self.name(), self.name(), known=False, partitions=self.rng.choice([None, []]))
        if self.both(f"""
            CREATE TABLE {use.table} (day text, {use.column} {self.type} CONSTRAINT {use.key} {self._references()})
            {"PARTITION BY LIST (day)" * (use.partitions is not None)};
            CREATE INDEX ON {use.table} ({use.column}); ALTER TABLE {use.table} OWNER TO {self.g.db.conn.info.user}
        """):
            self.uses.append(use)
            self.step_add_partition()

    def step_drop_use(self):
        if (use := self.use(lambda use: not use.item and not (use.array and self.g.family == "table"))) and self.both(
            self.rng.choice([f"DROP TABLE {use.table}", f"ALTER TABLE {use.table} DROP {use.column}"])
        ):
            self.uses.remove(use)

    def step_add_partition(self):
        if use := self.use(lambda use: use.partitions is not None):
            use.partitions.append(name := self.name())
            self.both(f"CREATE TABLE {name} PARTITION OF {use.table} FOR VALUES IN ('{name}')")

    def step_remove_partition(self):
        if use := self.use(lambda use: use.partitions):
            name = use.partitions.pop()
            if self.rng.random() < 0.5:
                self.both(f"DROP TABLE {name}")
            elif self.both(f"ALTER TABLE {use.table} DETACH PARTITION {name}") and use.key:
                self.uses.append(Use(name, use.column, use.key, known=False))
            else:
                self.both(f"DROP TABLE {name}")

    def step_drop_key(self):
        if (use := self.use(lambda use: use.key and use.known)) and self.both(
            f"ALTER TABLE {use.table} DROP CONSTRAINT {use.key}"
        ):
            use.key = None

    def _add_key(self, use):
        key = self.name()
        references = f"REFERENCES {self.entities} ON DELETE CASCADE" if use.item else self._references()
        if self.both(f"ALTER TABLE {use.table} ADD CONSTRAINT {key} FOREIGN KEY ({use.column}) {references}"):
            use.key = key

    def step_change_owner(self):
        owner = self.rng.choice(["other", self.g.db.conn.info.user])
        self.both(f"ALTER TABLE {self.rng.choice([self.entities, self.use().table])} OWNER TO {owner}")

    def step_restore(self):
        options = ["--clean", *self.rng.choice([[], *[["-n", self.schema]] * 3])]
        self.log.append(f"-- pg_dump {options}")
        copy(self.g.db, self.g.db, *options)

    def step_collect(self):
        """Queues every key, half of the time, so that a use which goes unseen is lost at once."""
        self.log.append("-- time passes")
        if self.rng.random() < 0.5:
            keys = ", ".join(map(self.key, KEYS))
            with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
                self.ours(f"SELECT graphprune.enqueue(name, keys => ARRAY[{keys}]) FROM graphprune.graphs")
        for _ in range(2):
            self.ours("SELECT t.pass('2 hours')")
            with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
                deleted = self.ours(
                    "SELECT orphan_entities_pruned FROM graphprune.graphs, graphprune.prune_batch(name)"
                )
                self.log.append(f"-- deleted {deleted}")

    def step_rescan(self):
        self.log.append("-- rescan")
        self.ours("SELECT graphprune.rescan(name) FROM graphprune.graphs")

    def step_install(self):
        """On a schema graph, an install would accept that a key is gone for good, so the keys come back first."""
        for use in self.uses:
            if not use.key and not use.array and (self.g.family == "schema" or self.rng.random() < 0.5):
                self._add_key(use)
        keyless = [f"{use.table}.{use.column}{use.declared}" for use in self.uses if not use.key and not use.array]
        if keyless and self.g.family == "schema":
            return
        self.log.append(f"-- install, with the uses {keyless}")
        self.ours(f"GRANT ALL ON ALL TABLES IN SCHEMA {self.schema} TO {self.g.db.conn.info.user}")
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            if self.g.family == "schema":
                self.ours("SELECT graphprune.attach(%s)", self.schema)
            else:
                self.ours("SELECT graphprune.attach_table(%s, uses => %s)", self.entities, keyless)
            for use in self.uses:
                use.known = True
        if self.rng.random() < 0.1:
            with suppress(Error):
                install(self.ours.conn, every=True)

    def _keys_in(self, use):
        if not use.value:
            return f"SELECT {'unnest' * use.array}({use.column})::text FROM {use.table}"
        pairs = ", ".join(f"({key}, {use.value(key)})" for key in map(self.key, KEYS))
        return f"SELECT k.key FROM (VALUES {pairs}) k (key, value) JOIN {use.table} u ON u.{use.column} = k.value"

    def used(self, session):
        """Every row of every use, and the entities that they name."""
        rows = [sorted(session.rows(f"SELECT u::text FROM {use.table} u")) for use in self.uses]
        values = " UNION ".join(map(self._keys_in, self.uses))
        return rows, sorted(
            session.rows(f"SELECT {self.id}::text FROM {self.entities} WHERE {self.id}::text IN ({values})")
        )


WEIGHTS = {
    "insert": 14,
    "update": 3,
    "delete": 8,
    "collect": 8,
    "install": 7,
    "rescan": 2,
    "add_table": 2,
    "restore": 0.5,
}


@pytest.fixture(scope="module", params=KINDS)
def templates(request, cluster):
    """A kind of graph, the name of a database that has one, and the name of its twin."""
    with cluster.database() as ours:
        build(ours, [request.param])
        name = ours.conn.info.dbname
        ours.close()
        with cluster.database(name) as twin:
            twin("DROP SCHEMA t, graphprune, graphprune_private CASCADE")
            twin_name = twin.conn.info.dbname
            twin.close()
            yield request.param, name, twin_name


@pytest.mark.parametrize("seed", SEEDS)
def test_no_statement_fails_that_works_without_graphprune_and_no_used_row_is_lost(cluster, templates, seed):
    kind, template, twin_template = templates
    steps = [name.removeprefix("step_") for name in vars(Host) if name.startswith("step_")]
    with cluster.database(template) as db, cluster.database(twin_template) as twin:
        host = Host(SiteGraph(db, kind), twin, f"{seed} {list(KINDS).index(kind)}")
        try:
            for step in host.rng.choices(steps, [WEIGHTS.get(step, 1) for step in steps], k=100):
                getattr(host, f"step_{step}")()
                assert host.used(host.ours) == host.used(host.twin)
            host.ours("SELECT FROM graphprune.problems, graphprune.status")
        finally:
            print(*host.log, sep="\n")
