"""A host migrates and writes at random, in a database with graphprune and in a twin without it.

MIGRATION_SEEDS="2 200" runs that range of seeds.
"""

import os
import random
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

import psycopg
import pytest

from graphprune import Error
from graphprune.admin.install import install
from tests.graphs import EVERY_KIND, JOINS, SOURCES
from tests.survival.dumps import copy
from tests.survival.site import SiteGraph, build

SEEDS = range(*map(int, os.environ.get("MIGRATION_SEEDS", "0 2").split()))
KEYS = range(1, 13)
KINDS = [*EVERY_KIND, *JOINS, *SOURCES]


@dataclass(eq=False)
class Use:
    table: str
    column: str
    key: str | None  # its foreign key's name
    known: bool = True  # it has been attached, so it keeps its entities even without the key
    array: bool = False
    value: Callable[[str], str] | None = None  # makes its column's value from a key, unless that is the key itself
    terms: str = "{column}"  # what follows TABLE when it is declared
    declared: str = ""  # what follows those terms
    source: str | None = None  # the entities' column that names its rows, if it is a source
    tenant: bool = False  # its foreign key has the column `tenant` too
    item: str | None = None
    plain: bool = True  # it has been given neither a parent nor a partition
    partitions: list[str] | None = None
    extras: list[str] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)  # the entities that it has ever kept, of those that still exist


class Host:
    """Each method named `step_*` is one thing that a host or its operator may do. Its model follows the twin."""

    def __init__(self, g, twin, seed):
        self.g, self.rng, self.numbers, self.log = g, random.Random(seed), count(), []
        self.ours, self.twin = (db.session(db.admin_dsn) for db in (g.db, twin))
        n = g.names
        self.schema, self.entities, self.id, self.label = g.schema, n["entities"], "id", n["label"]
        main = Use(n["uses"], n["column"], f"{n['uses']}_{n['column']}_fkey", item=n["item"])
        if g.use_kind.declared is not None or g.use_kind.source:
            main.key, main.declared, main.source = None, g.sql(g.use_kind.declared or ""), g.use_kind.source
            main.terms = g.use_kind.terms
        if g.kind == "two_columns":
            main.key, main.tenant = f"{n['uses']}_tenant_{n['column']}_fkey", True
        if g.use_kind.value != "{id}":
            main.value = lambda key: g.value_from(key, key)  # `ensure` gives each entity its key as its label
        self.uses = [main, Use("pins", "pinned", "pin"), Use(n["drafts"], n["array"], None, array=True)]
        self.type = n["type"]
        self.once_kept = set()  # what `Use.kept` held for uses that were attached and have been replaced or dropped
        self.owner = g.db.conn.info.user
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
        self._go_on()
        return True

    def _go_on(self):
        for _ in range(3):
            self.rng.choice([self.step_insert, self.step_update, self.step_delete, self.step_collect])()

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
        deferral = self.rng.choice(["", "", "DEFERRABLE INITIALLY DEFERRED"])
        return f"REFERENCES {self.entities} ({self.id}) {action} {deferral}"

    def step_add_table(self):
        use = Use(self.name(), self.name(), self.name(), known=False, partitions=self.rng.choice([None, []]))
        if self.both(f"""
            CREATE TABLE {use.table} (day text, {use.column} {self.type} CONSTRAINT {use.key} {self._references()})
            {"PARTITION BY LIST (day)" * (use.partitions is not None)};
            CREATE INDEX ON {use.table} ({use.column}); ALTER TABLE {use.table} OWNER TO {self.owner}
        """):
            self.uses.append(use)
            self.step_add_partition()

    def step_drop_use(self):
        if (use := self.use(lambda use: not use.item and not (use.array and self.g.family == "table"))) and self.both(
            self.rng.choice([f"DROP TABLE {use.table}", f"ALTER TABLE {use.table} DROP {use.column}"])
        ):
            self._retire(use)
            self.uses.remove(use)

    def _retire(self, use):
        """Nothing can tell of the uses in a table that went before it was ever attached."""
        self.once_kept |= use.kept if use.known else set()
        use.known, use.kept = False, set()

    def _may_be_replaced(self, use):
        """A schema graph knows its postings and its archive by their names, and needs them plain."""
        return use.plain and use.partitions is None and (self.g.family == "table" or (use.key and not use.item))

    def _foreign_key(self, use):
        """The end of a column list that gives a new table a key like that of `use`, if it has one."""
        return f", CONSTRAINT {use.key} {self._key_clause(use)}" if use.key else ""

    def step_swap(self):
        """A filled copy takes a use's name, and the old table is emptied."""
        if not (old := self.use(self._may_be_replaced)):
            return
        new = replace(old, key=old.key and self.name(), known=False, extras=list(old.extras), kept=set())
        filled, former = self.name(), self.name()
        if not self.both(f"""
            CREATE TABLE {filled} (LIKE {old.table} INCLUDING ALL {self._foreign_key(new)});
            ALTER TABLE {filled} OWNER TO {self.owner}; INSERT INTO {filled} TABLE {old.table};
            ALTER TABLE {old.table} RENAME TO {former}; ALTER TABLE {filled} RENAME TO {old.table};
            DELETE FROM {former}
        """):
            return
        old.table = former
        self.uses.append(new)
        self._go_on(), self.step_install()
        # If it could not be declared, a later rename would leave nothing to know it by, so the host swaps back.
        if not new.key and not new.known:
            assert self.both(f"""
                INSERT INTO {former} TABLE {new.table} ON CONFLICT DO NOTHING; DROP TABLE {new.table};
                SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE {former} RENAME TO {new.table}
            """)
            old.table = new.table
            self.uses.remove(new)

    def step_partition(self):
        """A partitioned table takes a use's name, with the old table as its one partition."""
        if not (use := self.use(lambda use: use.known and self._may_be_replaced(use))):
            return
        former, parent = self.name(), replace(use, key=use.key and self.name())
        if self.both(f"""
            ALTER TABLE {use.table} RENAME TO {former};
            CREATE TABLE {use.table} (LIKE {former} INCLUDING DEFAULTS {self._foreign_key(parent)})
            PARTITION BY RANGE ({use.column});
            CREATE INDEX ON {use.table} ({use.column}); ALTER TABLE {use.table} OWNER TO {self.owner};
            ALTER TABLE {use.table} ATTACH PARTITION {former} DEFAULT
        """):
            self._retire(use)
            use.key, use.plain = parent.key, False

    def step_inherit(self):
        """A use gets a parent, and is emptied through it. Or its rows move to a child for a while."""
        if not (use := self.use(self._may_be_replaced)):
            return
        other = self.name()
        if self.rng.random() < 0.5:
            use.plain = not self.both(
                f"CREATE TABLE {other} (); ALTER TABLE {use.table} INHERIT {other}; DELETE FROM {other}"
            )
        elif self.both(f"""
            CREATE TABLE {other} () INHERITS ({use.table}); INSERT INTO {other} SELECT * FROM ONLY {use.table};
            DELETE FROM ONLY {use.table}
        """):
            self._go_on()
            assert self.both(f"INSERT INTO {use.table} TABLE {other} ON CONFLICT DO NOTHING; DROP TABLE {other}")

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
        if (use := self.use(lambda use: use.key and use.known and not use.tenant)) and self.both(
            f"ALTER TABLE {use.table} DROP CONSTRAINT {use.key}"
        ):
            use.key = None

    def _key_clause(self, use):
        references = f"REFERENCES {self.entities} ON DELETE CASCADE" if use.item else self._references()
        return f"FOREIGN KEY ({'tenant, ' * use.tenant}{use.column}) {references}"

    def _add_key(self, use):
        key = self.name()
        if self.both(f"ALTER TABLE {use.table} ADD CONSTRAINT {key} {self._key_clause(use)}"):
            use.key = key

    def step_change_owner(self):
        owner = self.rng.choice(["other", self.owner])
        self.both(f"ALTER TABLE {self.rng.choice([self.entities, self.use().table])} OWNER TO {owner}")

    def step_restore(self):
        # A schema that comes back under a name that graphprune never saw is taken for another database's.
        if self.ours("SELECT schema_name::text FROM graphprune._attached") != self.schema:
            return self.step_install()
        options = ["--clean", *self.rng.choice([[], *[["-n", self.schema]] * 3])]
        self.log.append(f"-- pg_dump {options}")
        # A loss that shows only in the catalog is reported up to the dump, which leaves the catalog behind.
        if "-n" not in options and (self.g.family == "schema" or self.problems()):
            self.step_rescan()
        copy(self.g.db, self.g.db, *options)

    def step_collect(self):
        """Queues every key, half of the time, so that a use which goes unseen is lost at once."""
        self.log.append("-- time passes")
        if self.rng.random() < 0.5:
            keys = [self.g.use_kind.key.format(id=self.key(number)[1:-1]) for number in KEYS]
            with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
                self.ours("SELECT graphprune.enqueue(name, keys => %s) FROM graphprune.graphs", keys)
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            for _ in range(2):
                self.ours("SELECT t.pass('2 hours')")
                self.ours("SELECT t.collect(graph => name) FROM graphprune.graphs")

        left = {key for (key,) in self.ours.rows(f"SELECT {self.id}::text FROM {self.entities}")}
        for kept in [self.once_kept, *(use.kept for use in self.uses)]:
            kept &= left
        must_go = left if self.g.family == "schema" else self.once_kept.union(*(use.kept for use in self.uses))
        garbage, problems = must_go.difference(*self.used(self.ours)[1]), self.problems()
        self.log.append(f"-- garbage {garbage}, problems {problems}")
        assert problems or not garbage

    def problems(self):
        return self.ours.rows("SELECT problem, hint FROM graphprune.problems WHERE problem !~ '^nobody is draining'")

    def step_rescan(self):
        self.log.append("-- rescan")
        self.ours("SELECT graphprune.rescan(name) FROM graphprune.graphs")

    def step_install(self):
        """On a schema graph, an install would accept that a key is gone for good, so the keys come back first."""
        is_schema = self.g.family == "schema"
        for use in self.uses:
            if not (use.key or use.array or use.source) and (is_schema or self.rng.random() < 0.5):
                self._add_key(use)
        keyless = [use for use in self.uses if not use.key]
        if is_schema and not all(use.array for use in keyless):
            return
        self.ours(f"GRANT ALL ON ALL TABLES IN SCHEMA {self.schema} TO {self.owner}")
        with suppress(psycopg.errors.ObjectNotInPrerequisiteState):
            if is_schema:
                self.log.append("-- install")
                self.ours("SELECT graphprune.attach(%s)", self.schema)
            else:
                self._attach_again(keyless)
            self.log.append("-- it succeeded")
            for use in self.uses:
                use.known = True
        if self.rng.random() < 0.1:
            with suppress(Error):
                install(self.ours.conn, every=True)

    def _attach_again(self, keyless):
        """Attaching accepts the losses that were reported, so an operator who wants no garbage then rescans."""
        problems = self.problems()
        by_id = f"={self.id}" * self.g.use_kind.has_tenant
        uses = [
            f"{use.table}.{use.terms.format(column=use.column)}{use.declared or by_id * ('tenant' not in use.terms)}"
            for use in keyless
            if not use.source
        ]
        sources = [f"{use.source}={use.table}.{use.column}" for use in keyless if use.source]
        dropped = [re.search(r"--ignore (\S+)", hint)[1] for problem, hint in problems if "the declared" in problem]
        self.log.append(f"-- attach, with the uses {uses} and the sources {sources}, and without {dropped}")
        self.ours(
            "SELECT graphprune.attach_table(%s, uses => %s, sources => %s, ignore => %s)",
            *(self.entities, uses, sources, dropped),
        )
        if problems:
            self.step_rescan()

    def _keys_in(self, use):
        if not use.value:
            return f"SELECT {'unnest' * use.array}({use.column})::text FROM {use.table}"
        pairs = ", ".join(f"({key}, {use.value(key)})" for key in map(self.key, KEYS))
        return f"SELECT k.key FROM (VALUES {pairs}) k (key, value) JOIN {use.table} u ON u.{use.column} = k.value"

    def used(self, session):
        """For each use, its rows and the entities that they name."""
        entities = f"SELECT {self.id}::text FROM {self.entities} WHERE {self.id}::text"
        rows = [sorted(session.rows(f"SELECT u::text FROM {use.table} u")) for use in self.uses]
        return rows, [{key for (key,) in session.rows(f"{entities} IN ({self._keys_in(use)})")} for use in self.uses]

    def take(self, step):
        getattr(self, f"step_{step}")()
        rows, named = self.used(self.ours)
        assert (rows, named) == self.used(self.twin)
        for use, keys in zip(self.uses, named, strict=True):
            use.kept |= keys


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
    with cluster.database(memory=request.param == "schema") as ours:
        build(ours, [request.param])
        name = ours.conn.info.dbname
        ours.close()
        with cluster.database(name) as twin:
            twin("DROP SCHEMA t, graphprune, graphprune_private CASCADE")
            twin_name = twin.conn.info.dbname
            twin.close()
            yield request.param, name, twin_name


@pytest.mark.parametrize("seed", SEEDS)
def test_no_statement_fails_no_used_row_goes_and_garbage_is_collected_or_reported(cluster, templates, seed):
    kind, template, twin_template = templates
    steps = [name.removeprefix("step_") for name in vars(Host) if name.startswith("step_")]
    with cluster.database(template) as db, cluster.database(twin_template) as twin:
        host = Host(SiteGraph(db, kind), twin, f"{seed} {KINDS.index(kind)}")
        try:
            for step in host.rng.choices(steps, [WEIGHTS.get(step, 1) for step in steps], k=100):
                host.take(step)
            host.take("install"), host.take("collect")
            host.ours("SELECT FROM graphprune.problems, graphprune.status")
        finally:
            print(*host.log, sep="\n")
