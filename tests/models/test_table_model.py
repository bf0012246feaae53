"""Random histories of a table graph against an oracle that knows only sets and a clock in minutes."""

import itertools

import psycopg
import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.graphs import JOINS, UNRESCUED, USES, graph_of

WINDOW = 7 * 24 * 60
entity = st.sampled_from("ABCD")
pick = st.integers(0, 20)
minutes = st.sampled_from([37, 0, 37, 130, 5000, 10100])
collector = st.sampled_from(["a run", "nothing", "nothing", "a small batch", "a worker's turn"])


def rule_then_wait(**strategies):
    """Time passes after each change, or short histories would seldom see a grace end."""

    def decorate(change):
        def step(self, minutes, then, **arguments):
            change(self, **arguments)
            self.wait(minutes, then)

        step.__name__ = change.__name__
        return rule(minutes=minutes, then=collector, **strategies)(step)

    return decorate


class History(RuleBasedStateMachine):
    def __init__(self, graph):
        super().__init__()
        self.graph, self.db, self.now, self.serial = graph, graph.db, 0, itertools.count()
        self.notes = {}  # what is in the table
        self.saved = {}  # name: note, and when it was deleted
        self.uses = {}  # item: name
        self.touched = {}  # when each was last new, or lost a use
        self.waits_from = {}  # for those that are to go
        self.rescans = []  # when each one began that may not be over
        self.losses = {}  # the same, for each entity's latest loss
        self.overtaken = set()  # new since one of those, which may still take it

    @initialize(never_used=st.booleans(), used=st.sets(entity, min_size=1))
    def start(self, never_used, used):
        self.never_used = never_used
        self.graph.set(collect_never_used=never_used)
        self.change_grace(60)
        self.db("DELETE FROM tagged; DELETE FROM tag; DELETE FROM graphprune_private._saved_rows; SELECT t.forget()")
        self.db("SELECT graphprune.rescan(name) FROM graphprune.graphs WHERE sweep IS NOT NULL")
        for name in "ABCD":
            self.insert(0, "nothing", name=name)
        for name in sorted(used):
            self.use(0, "nothing", name=name, end="COMMIT")

    def is_saved(self, name):
        return name in self.saved

    def expired(self):
        return {name for name, (_, deleted) in self.saved.items() if self.now >= deleted + WINDOW}

    def shown_as_saved(self):
        """A row that a new one has replaced stays too, but nothing here can bring it back."""
        query = "SELECT row ->> 'name', row ->> 'note' FROM graphprune.deleted WHERE reason <> 'replaced'"
        return dict(self.db.rows(query))

    def see_what_expired(self, must_be_all):
        """A row is saved until a batch erases it, which none may do before its window has ended."""
        erased = set(self.saved) - set(self.shown_as_saved())
        assert erased == self.expired() if must_be_all else erased <= self.expired()
        for name in erased:
            del self.saved[name]

    def becomes_new(self, name, note):
        self.notes[name], self.touched[name] = note, self.now
        self.saved.pop(name, None), self.waits_from.pop(name, None), self.overtaken.discard(name)
        if self.never_used:
            self.waits_from[name] = self.now
        if self.rescans or name in self.losses:
            self.overtaken.add(name)

    def loses_a_use(self, name):
        self.touched[name] = self.waits_from[name] = self.losses[name] = self.now

    def gains_a_use(self, item, name):
        if name not in self.notes:
            self.becomes_new(name, self.saved[name][0])
        self.uses[item] = name

    def can_name(self, name):
        """Whether a use of it may be written. Where nothing is rescued, the host first writes a missing entity anew."""
        if not self.graph.use_kind.rescues:
            self.create(name)
        return name in self.notes or self.is_saved(name)

    def create(self, name):
        if name not in self.notes:
            self.db(self.graph.adding(name))
            self.graph.note(name, note := f"note {next(self.serial)}")
            self.becomes_new(name, note)

    def can_restore(self, name):
        return self.is_saved(name) and name not in self.notes

    def item(self, n):
        return sorted(self.uses)[n % len(self.uses)]

    @rule_then_wait(name=entity)
    def insert(self, name):
        self.create(name)

    @rule_then_wait(name=entity, end=st.sampled_from(["COMMIT", "COMMIT", "ROLLBACK"]))
    def use(self, name, end):
        item = f"i{next(self.serial)}"
        if self.can_name(name):
            self.db("BEGIN;" + self.graph.using(name, item) + end)
            if end == "COMMIT":
                self.gains_a_use(item, name)
        elif self.graph.use_kind.declared is None:
            with pytest.raises(psycopg.errors.ForeignKeyViolation):
                self.db(self.graph.using(name, item))

    @rule_then_wait(name=entity)
    def use_for_a_moment(self, name):
        if self.can_name(name):
            self.db(self.graph.using(name) + self.graph.dropping(name))
            self.gains_a_use("w", name), self.loses_a_use(self.uses.pop("w"))

    @precondition(lambda self: self.uses)
    @rule_then_wait(n=pick)
    def drop_a_use(self, n):
        self.db("DELETE FROM tagged WHERE item = %s", self.item(n))
        self.loses_a_use(self.uses.pop(self.item(n)))

    @precondition(lambda self: self.uses)
    @rule_then_wait(n=pick, name=entity)
    def move_a_use(self, n, name):
        if self.can_name(name):
            item = self.item(n)
            self.db(f"UPDATE tagged SET tag_id = {self.graph.value(name)} WHERE item = %s", item)
            if self.uses[item] != name:
                self.loses_a_use(self.uses[item]), self.gains_a_use(item, name)

    @rule_then_wait(name=entity)
    def restore(self, name):
        assert (self.graph.restore(name) == []) == self.can_restore(name)
        if self.can_restore(name):
            self.becomes_new(name, self.saved.pop(name)[0])

    @rule_then_wait()
    def rescan(self):
        self.db("SELECT graphprune.rescan(%s)", self.graph.name)
        self.rescans.append(self.now)
        self.waits_from = dict.fromkeys(self.notes, self.now) | self.waits_from

    @rule(minutes=st.sampled_from([60, 200]))
    def change_grace(self, minutes):
        self.grace = minutes
        self.graph.set(grace=f"{minutes} minutes")

    @rule(minutes=minutes, then=collector)
    def wait(self, minutes, then):
        self.now += minutes
        self.db("SELECT t.pass(%s)", f"{minutes} minutes")
        if then == "a run":
            self.run()
        elif then != "nothing":
            batch = """SELECT graphprune._run_batch(id, 'prune', NULL, %s, p_turn => %s)
                FROM graphprune._attached WHERE kind = 'table' """
            self.db(batch, *((1, False) if then == "a small batch" else (1000, True)))
            self.see_what_went()
        self.see_what_expired(must_be_all=then == "a run")

    @rule(name=entity)
    def enqueue(self, name):
        self.graph.enqueue(name)
        self.run({name} & set(self.notes))
        self.see_what_expired(must_be_all=True)

    def run(self, enqueued=frozenset()):
        self.graph.collect()
        self.see_what_went(enqueued)
        assert self.due(enqueued) & set(self.notes) == set(), "garbage stayed"
        self.rescans = [began for began in self.rescans if not self.is_over(began)]
        self.losses = {name: lost for name, lost in self.losses.items() if not self.is_over(lost)}

    def is_over(self, began):
        return self.now >= began + self.grace

    def due(self, also):
        return ({name for name, began in self.waits_from.items() if self.is_over(began)} | also) - {*self.uses.values()}

    def see_what_went(self, enqueued=frozenset()):
        gone = set(self.notes) - set(self.graph.entities().split())
        assert gone <= self.due(enqueued | {name for name in self.overtaken if self.is_over(self.touched[name])})
        for name in gone:
            self.saved[name] = self.notes.pop(name), self.now

    @invariant()
    def the_rows_are_the_oracles(self):
        assert dict(self.db.rows("SELECT name, note FROM tag")) == self.notes
        assert self.graph.used().split() == sorted(self.uses.values())
        assert self.shown_as_saved() == {name: note for name, (note, _) in self.saved.items()}

    def teardown(self):
        self.wait(5000, "a run")
        assert self.db("SELECT t.queue()") == ""


class SweptHistory(History):
    """Only what the collector saw counts. Any batch may have looked at an entity, and a run is sure to have."""

    def __init__(self, graph):
        super().__init__(graph)
        self.may_wait_from = {}  # the first time that it may have been found unused, since it was surely found used
        self.must_wait_from = {}  # the first time that it was surely found unused, since it last had a use

    def becomes_new(self, name, note):
        self.notes[name] = note
        self.may_wait_from.pop(name, None), self.must_wait_from.pop(name, None)

    def gains_a_use(self, item, name):
        super().gains_a_use(item, name)
        self.must_wait_from.pop(name, None)

    def see_what_expired(self, must_be_all):
        """No trigger sees a new row, so the saved one of its key is replaced only when a batch looks at it."""
        for name in set(self.notes) - set(self.shown_as_saved()):
            self.saved.pop(name, None)
        super().see_what_expired(must_be_all)

    def unused(self):
        return set(self.notes) - set(self.uses.values())

    def run(self, enqueued=frozenset()):
        # The first collection may only finish a sweep that a batch began. The second is a whole one.
        for minutes in 0, 1:
            self.now += minutes
            self.graph.collect(f"{minutes} minutes")
            self.see_what_went(enqueued)
        overdue = {name for name, began in self.must_wait_from.items() if self.is_over(began)}
        assert (overdue | enqueued) & self.unused() == set(), "garbage stayed"
        self.may_wait_from = {name: self.may_wait_from[name] for name in self.unused()}
        self.must_wait_from = dict.fromkeys(self.unused(), self.now) | self.must_wait_from

    def see_what_went(self, enqueued=frozenset()):
        self.may_wait_from = dict.fromkeys(self.unused(), self.now) | self.may_wait_from
        gone = set(self.notes) - set(self.graph.entities().split())
        assert gone <= {name for name in self.unused() if name in enqueued or self.is_over(self.may_wait_from[name])}
        for name in gone:
            self.saved[name] = self.notes.pop(name), self.now

    def teardown(self):
        self.wait(0, "a run"), self.wait(5000, "a run")
        assert self.unused() == set()


@pytest.mark.parametrize("kind", [*USES, *JOINS, *UNRESCUED])
def test_random_histories_agree_with_the_oracle(db, kind):
    graph, history = graph_of(db, kind), SweptHistory if kind == "swept" else History
    options = settings(
        max_examples=12 if kind in USES else 8,
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(kind)(lambda: history(graph)), settings=options)
