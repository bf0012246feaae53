"""Random histories of a schema graph against an oracle that knows only sets."""

import itertools

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from harness import graphs

pytestmark = pytest.mark.usefixtures("memory")


entity = st.sampled_from("ABCDEF")
pick = st.integers(0, 20)
upsert = st.tuples(
    st.sampled_from(["pairs last", "pairs first", "one statement"]),
    st.sampled_from(["NOTHING", "UPDATE SET entity_id_1 = excluded.entity_id_1"]),
)


class History(RuleBasedStateMachine):
    def __init__(self, db, writer):
        super().__init__()
        self.db, self.writer, self.units, self.names = db, writer, {}, itertools.count()
        self.once_posted = set()
        db("DELETE FROM documents; DELETE FROM entities; DELETE FROM graphprune.deleted; SELECT t.forget()")

    def unit(self, n):
        return sorted(self.units)[n % len(self.units)]

    def live(self):
        return {row for unit in self.units.values() for n in (1, 2) for row in itertools.combinations(sorted(unit), n)}

    def stored(self):
        return {tuple(row.split("-")) for row in self.db("SELECT t.graph()").replace("|", "").split()}

    def witness(self, unit):
        for a, b in itertools.combinations(sorted(self.units[unit]), 2):
            self.db("SELECT t.pair(%s, %s)", a, b)

    def post(self, unit, postings, how):
        """Changes the unit's postings and upserts its pairs, with a batch after each statement of that transaction."""
        order, action = how
        pairs = ", ".join(f"(t.id('{a}'), t.id('{b}'))" for a, b in itertools.combinations(sorted(self.units[unit]), 2))
        upsert = f"INSERT INTO entity_cooccurrences VALUES {pairs} ON CONFLICT (entity_id_1, entity_id_2) DO {action}"
        orders = {
            "pairs last": [postings, upsert],
            "pairs first": [upsert, postings],
            "one statement": [f"WITH posted AS ({postings}) {upsert}"],
        }
        self.writer("BEGIN")
        for statement in orders[order] if pairs else [postings]:
            self.writer(statement)
            self.db("SELECT graphprune.prune_batch('public')")
        self.writer("COMMIT")

    @rule(names=st.sets(entity, max_size=5))
    def write(self, names):
        unit = f"u{next(self.names)}"
        self.db("SELECT t.unit(%s, %s)", unit, " ".join(names))
        self.units[unit] = set(names)

    @precondition(lambda self: self.units)
    @rule(n=pick, name=entity, how=upsert)
    def edit(self, n, name, how):
        unit = self.unit(n)
        self.units[unit] ^= {name}
        if name in self.units[unit]:
            self.db("SELECT t.entity(%s)", name)
            self.post(unit, f"INSERT INTO unit_entities VALUES (t.id('{unit}'), t.id('{name}'))", how)
        else:
            self.db("SELECT t.unpost(%s, %s)", unit, name)

    @precondition(lambda self: len(self.units) > 1)
    @rule(n=pick, m=pick, names=st.sets(entity, min_size=2), how=upsert)
    def move_postings(self, n, m, names, how):
        old, new = self.unit(n), self.unit(m)
        moved = (names & self.units[old]) - self.units[new]
        self.units[old] -= moved
        self.units[new] |= moved
        move = f"""UPDATE unit_entities SET unit_id = t.id('{new}')
            WHERE unit_id = t.id('{old}') AND strpos('{"".join(moved)}', t.name(entity_id)) > 0"""
        self.post(new, move, how)

    @rule(names=st.lists(entity, min_size=2, max_size=2, unique=True))
    def merge(self, names):
        old, new = names
        self.db("SELECT t.entity(%s)", new)
        for unit, members in self.units.items():
            if {old, new} <= members:
                self.db("SELECT t.unpost(%s, %s)", unit, old)
        self.db("UPDATE unit_entities SET entity_id = t.id(%s) WHERE entity_id = t.id(%s)", new, old)
        for unit, members in self.units.items():
            if old in members:
                self.units[unit] = members - {old} | {new}
                self.witness(unit)

    @precondition(lambda self: self.units)
    @rule(n=pick, table=st.sampled_from(["documents WHERE id", "chunks WHERE chunk_id", "memory_units WHERE text"]))
    def delete(self, n, table):
        self.db(f"DELETE FROM {table} = %s", unit := self.unit(n))
        del self.units[unit]

    @rule(names=st.sets(entity, min_size=2, max_size=2))
    def write_rows_that_may_be_born_dead(self, names):
        self.db("SELECT t.entity(%s), t.entity(%s), t.pair(%s, %s)", *sorted(names) * 2)

    @rule(size=st.integers(1, 3), late=st.booleans())
    def one_batch(self, size, late):
        self.db("SELECT t.pass(%s), graphprune.prune_batch('public', NULL, %s)", "2 hours" if late else "0", size)

    @rule(size=st.sampled_from([1, 2, 1000]))
    def drain(self, size=1000):
        assert self.db("SELECT t.garbage()") == len(self.stored() - self.live())
        self.db("SELECT t.pass('2 hours'), t.collect(size => %s)", size)
        assert self.stored() == self.live()
        assert self.db("SELECT t.queue()") == ""

    @invariant()
    def nothing_live_is_lost(self):
        assert self.live() <= self.stored()
        assert self.db("SELECT count(*) FROM unit_entities") == sum(map(len, self.units.values()))

    @invariant()
    def what_a_delete_left_unused_is_not_saved(self):
        self.once_posted.update(*self.units.values())
        saved = self.db.rows("SELECT row ->> 'canonical_name' FROM graphprune.deleted WHERE reason <> 'replaced'")
        assert not self.once_posted & {name for (name,) in saved}
        self.once_posted &= {row[0] for row in self.stored()}

    def teardown(self):
        self.writer.conn.rollback()
        self.drain()


def test_random_histories_agree_with_the_oracle(db):
    options = settings(
        max_examples=30, stateful_step_count=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    writer = db.session()
    run_state_machine_as_test(seed(0)(lambda: History(db, writer)), settings=options)


@pytest.fixture(scope="module", params=[("zipf", 0.05), ("dense", 0.05), ("debian", 0.25)], ids=lambda p: p[0])
def bulk(request):
    """A graph, the documents to delete, and the entities and pairs that die with them."""
    name, scale = request.param
    graph = graphs.GRAPHS[name](scale)
    doomed = graphs.shuffled(graph)[: len(graph) * 2 // 5]
    return graph, doomed, *graphs.garbage(graph, [doomed])[0]


@pytest.mark.parametrize("rescan", [False, True])
def test_bulk_deletes_remove_exactly_what_the_oracle_says(db, bulk, rescan):
    """Large enough to be regrouped and walked, which the little histories never are."""
    graph, doomed, dead_entities, dead_pairs = bulk
    loader = db.session(db.admin_dsn)
    loader("SET session_replication_role = replica")  # so that nothing is checked or queued
    graphs.load(loader.conn, graph)
    rows = "SELECT id, NULL FROM entities UNION ALL SELECT entity_id_1, entity_id_2 FROM entity_cooccurrences"
    expected = set(db.rows(rows)) - {(entity, None) for entity in dead_entities} - set(dead_pairs)

    db("DELETE FROM documents WHERE id = ANY (%s)", doomed)
    if rescan:
        db("SELECT t.forget(), graphprune.rescan('public'), t.pass('2 hours')")
    report = db.json("run")

    assert report["queues_drained"] and report["orphan_entities_pruned"] == len(dead_entities) > 0
    assert set(db.rows(rows)) == expected
