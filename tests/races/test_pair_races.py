"""A writer gives the stale pair A-B a witness while the pair pass judges it. Every step waits on a lock."""

import pytest

from tests import steps
from tests.support import until

pytestmark = pytest.mark.usefixtures("memory")


PRUNE = "SELECT stale_cooccurrences_pruned FROM graphprune.prune_batch('public')"
PAIR = "INSERT INTO entity_cooccurrences VALUES (t.id('A'), t.id('B')) ON CONFLICT (entity_id_1, entity_id_2) DO "
NOTHING, UPDATE = PAIR + "NOTHING", PAIR + "UPDATE SET entity_id_1 = excluded.entity_id_1"
POST = "INSERT INTO unit_entities VALUES (t.id('{}'), t.id('{}'))".format
MOVE = "UPDATE unit_entities SET unit_id = t.id('{1}') WHERE unit_id = t.id('{0}')".format
POSTINGS = {
    "posts both ends": POST("w", "A") + ", (t.id('w'), t.id('B'))",
    "posts the commoner end": POST("b", "A"),
    "posts the rarer end": POST("a", "B"),
    "moves the commoner end": MOVE("a", "b"),
    "moves the rarer end": MOVE("b", "a"),
}
ORDERS = {
    "pair last": "{postings}; {pair}",
    "pair first": "{pair}; {postings}",
    "one statement": "WITH posted AS ({postings}) {pair}",
}
WITNESSES = {
    f"{what}, {order}, {pair.removeprefix(PAIR)[:7]}": form.format(postings=postings, pair=pair)
    for what, postings in POSTINGS.items()
    for order, form in ORDERS.items()
    for pair in (NOTHING, UPDATE)
}
# Moving a posting locks nothing, and neither does DO NOTHING.
QUIETEST = f"{MOVE('a', 'b')}; {NOTHING}"


@pytest.fixture(params=["rare ends", "two hubs"])
def db(db, request):
    """Two ends with over 512 postings each are locked only after the first look."""
    db("SELECT t.unit('a', 'A'), t.unit('a2', 'A'), t.unit('b', 'B'), t.unit('w')")
    if request.param == "two hubs":
        db("""INSERT INTO memory_units (id, bank_id, text)
            SELECT t.id('h' || i), 'b', '' FROM generate_series(1, 1100) i;
            INSERT INTO unit_entities
            SELECT t.id('h' || i), t.id(CASE WHEN i <= 570 THEN 'A' ELSE 'B' END) FROM generate_series(1, 1100) i""")
    make_stale(db)
    return db


def make_stale(db):
    db(f"""DELETE FROM unit_entities WHERE t.name(unit_id) IN ('a', 'b', 'w');
        {POST("a", "A")}; {POST("b", "B")}; SELECT t.forget(), t.unit('u', 'A B'); DELETE FROM documents WHERE id = 'u'
    """)


def pair_stays(db):
    db("SELECT t.pass('2 hours'), t.collect()")
    return db("SELECT t.graph()") == "A B | A-B"


class Race:
    """Its gate and its connections serve for many rounds."""

    def __init__(self, db, background):
        self.db, self.background = db, background
        self.collector, self.writer, self.keeper = db.session(), db.session(), db.session()
        self.prepare()

    def prepare(self):
        self.db.close_gate("entity_cooccurrences")()

    def start_batch(self):
        self.keeper("SELECT pg_advisory_lock(1)")
        self.batch = self.background(self.collector, PRUNE)
        until(lambda: self.batch.done() or self.db.is_blocked(self.collector))

    def finish_batch(self):
        self.keeper("SELECT pg_advisory_unlock(1)")
        self.batch.result()

    def pair_survives(self, witness):
        self.run(witness)
        return pair_stays(self.db)


class OpenUntilTheDelete(Race):
    def run(self, witness):
        self.writer("BEGIN;" + witness)
        self.start_batch()
        self.writer("COMMIT")
        self.finish_batch()


class CommittedBetweenLookAndLock(OpenUntilTheDelete):
    def prepare(self):
        steps.stall_before(self.db, "_lock_and_look_again")()


class WrittenAfterTheLock(Race):
    def run(self, witness):
        self.start_batch()
        assert not self.batch.done()
        writing = steps.start_writing(self.db, self.background, self.writer, witness)
        self.finish_batch(), writing.result()


@pytest.mark.parametrize("race", [OpenUntilTheDelete, CommittedBetweenLookAndLock, WrittenAfterTheLock])
def test_an_upserted_pair_is_never_lost_however_its_witness_is_written(db, background, race):
    race, lost = race(db, background), []
    for name, witness in WITNESSES.items():
        if not race.pair_survives(witness):
            lost.append(name)
        make_stale(db)
    assert lost == []


@pytest.mark.parametrize(
    "race, take_out",
    [(OpenUntilTheDelete, steps.lock_no_end), (CommittedBetweenLookAndLock, steps.look_at_pairs_once)],
)
def test_each_race_is_lost_once_its_lock_or_second_look_is_taken_out(db, background, race, take_out):
    take_out(db)
    assert not race(db, background).pair_survives(QUIETEST)


def test_with_no_witness_the_pair_goes(db):
    assert not pair_stays(db)


def test_a_witness_committed_before_any_end_is_locked_is_seen(db, background):
    finish = steps.between_look_and_lock(db, background, PRUNE, "_lock_ends")
    db(QUIETEST)
    assert finish() == 0 and pair_stays(db)


def test_a_batch_between_the_pair_and_its_postings_leaves_it(db):
    writer = db.session()
    writer("BEGIN;" + NOTHING)
    assert db(PRUNE) == 0
    writer(MOVE("a", "b") + "; COMMIT")
    assert pair_stays(db)


def test_a_batch_in_the_middle_of_one_statement_leaves_the_pair(db, background):
    """Foreign keys have locked nothing yet: they wait for the statement's end."""
    statement = f"""WITH pair AS ({NOTHING} RETURNING 1), posted AS ({POSTINGS["posts both ends"]} RETURNING 1)
        SELECT t.gate() FROM (SELECT count(*) FROM (TABLE pair UNION ALL TABLE posted) written OFFSET 0) done
        WHERE count = 2"""
    finish = steps.start_and_stall(db, background, statement, db.close_gate())
    assert db.at_gate() and db(PRUNE) == 0
    finish()
    assert pair_stays(db)


def test_a_pair_that_follows_its_witness_in_a_later_transaction_is_written_anew(db, background):
    writer = db.session()
    writer("BEGIN;" + MOVE("a", "b"))
    finish = steps.before_the_delete(db, background, PRUNE, "entity_cooccurrences")
    writer("COMMIT")
    writing = steps.start_writing(db, background, writer, NOTHING)
    assert finish() == 1
    writing.result()
    assert pair_stays(db)


@pytest.mark.parametrize("held", "AB")
def test_a_stale_pair_goes_while_a_writer_holds_one_end(db, held):
    db.session()(f"BEGIN; SELECT t.unit('x', '{held}')")
    assert db(PRUNE) == 1


def test_a_stale_pair_whose_ends_are_always_held_becomes_a_problem(db):
    writer = db.session()
    writer("BEGIN; SELECT t.unit('x', 'A'), t.unit('y', 'B')")
    problems = "SELECT string_agg(problem, '; ') FROM graphprune.problems"
    assert (db(PRUNE), db(problems)) == (0, None)
    db("SELECT t.pass('6 minutes'), t.collect()")
    assert db(problems).startswith("writers have held 1 candidates in bank 'b' at every try")
    writer("COMMIT")
    assert not pair_stays(db) and db(problems) is None
