"""`CALL drain` under a statement_timeout, when the delete of one row never ends."""

import psycopg
import pytest

DRAIN = "CALL graphprune.drain(no_grace => true, batch_size => 4)"


@pytest.fixture
def tags(db):
    """Two graphs of twelve unused rows each. Deleting row 2 of the first waits for as long as the test lasts."""
    for table in ("a", "b"):
        db(f"""
            CREATE TABLE {table} (id int PRIMARY KEY);
            CREATE TABLE {table}_use (id int PRIMARY KEY REFERENCES {table});
            INSERT INTO {table} SELECT generate_series(1, 12);
            INSERT INTO {table}_use TABLE {table};
            SELECT graphprune.attach_table('{table}')
        """)
    db(DRAIN)
    for n in range(1, 13):
        db(f"DELETE FROM a_use WHERE id = {n}; DELETE FROM b_use WHERE id = {n}")
    db("CREATE TRIGGER slow BEFORE DELETE ON a FOR EACH ROW WHEN (OLD.id = 2) EXECUTE FUNCTION t.at_gate()")
    db.close_gate()


def left(db, table):
    return db(f"SELECT ARRAY(SELECT id FROM {table} ORDER BY id)")


def drain_until_it_times_out(db):
    session = db.session()
    session("SET statement_timeout = '3 s'")
    with pytest.raises(psycopg.errors.QueryCanceled, match=r"drain stopped in public\.a: .*statement timeout"):
        session(DRAIN)


def test_after_a_timeout_the_next_call_does_all_other_work_and_then_singles_the_slow_row_out(db, tags):
    drain_until_it_times_out(db)
    assert db("SELECT state FROM graphprune.runs WHERE graph = 'public.a' LIMIT 1") == "failed"

    drain_until_it_times_out(db)
    assert left(db, "b") == []
    assert 2 in left(db, "a") and len(left(db, "a")) <= 4  # only rows of the batch that timed out

    drain_until_it_times_out(db)
    assert left(db, "a") == [2]
    assert db("SELECT sum(failing) FROM graphprune.status") == 1


def test_rows_whose_batch_timed_out_go_once_the_cause_does(db, tags):
    drain_until_it_times_out(db)
    db("DROP TRIGGER slow ON a")
    assert db.rows(DRAIN)[0][-1] is True
    assert left(db, "a") == left(db, "b") == []


def test_a_call_that_has_a_timeout_also_finishes_those_rows_once_the_cause_is_gone(db, tags):
    drain_until_it_times_out(db)
    db("DROP TRIGGER slow ON a; SET statement_timeout = '5 min'")
    assert db.rows(DRAIN)[0][-1] is True
    assert left(db, "a") == left(db, "b") == []
