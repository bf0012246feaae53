"""Holding up, or taking out, one whole step of the installed collector."""

from tests.support import until


def stand_in(db, step, body):
    """Puts SQL in a step's place. `{real}` in it calls what was there, with the same arguments."""
    ((arguments, result, count, oid),) = db.rows(
        """SELECT pg_get_function_arguments(oid), pg_get_function_result(oid), pronargs, oid
        FROM pg_proc WHERE oid = %s::regproc""",
        f"graphprune.{step}",
    )
    real = f"graphprune.{step}_{oid}({', '.join(f'${n + 1}' for n in range(count))})"
    db(f"""ALTER FUNCTION graphprune.{step} RENAME TO {step}_{oid};
        CREATE FUNCTION graphprune.{step}({arguments}) RETURNS {result} LANGUAGE sql
        AS $body$ {body.format(real=real)} $body$""")


def stall_before(db, step):
    """Until the returned function is called."""
    stand_in(db, step, "SELECT t.gate(); SELECT * FROM {real}")
    return db.close_gate()


def start_and_stall(db, background, query, release):
    """Runs a batch until it is at the gate, or over. Returns a function that lets it finish, and gives its result."""
    batch = background(db.session(), query)
    until(lambda: batch.done() or db.at_gate())

    def finish():
        release()
        return batch.result()

    return finish


def between_look_and_lock(db, background, query, step="_lock"):
    finish = start_and_stall(db, background, query, stall_before(db, step))
    assert db.at_gate(), f"the batch never came to {step}: {finish()}"
    return finish


def before_the_delete(db, background, query, table):
    return start_and_stall(db, background, query, db.close_gate(table))


def start_writing(db, background, writer, query):
    """Runs a statement until it has ended or waits for a lock, and returns its future."""
    writing = background(writer, query)
    until(lambda: writing.done() or db.is_blocked(writer))
    return writing


def lock_no_orphan(db):
    stand_in(db, "_lock", "SELECT $2")


def look_at_orphans_once(db):
    stand_in(db, "_lock", "SELECT set_config('t.locked', 'yes', true); SELECT {real}")
    stand_in(db, "_look_again", "SELECT CASE current_setting('t.locked', true) WHEN 'yes' THEN $2 ELSE {real} END")


def lock_no_end(db):
    stand_in(db, "_lock_ends", "SELECT $1")


def look_at_pairs_once(db):
    stand_in(db, "_lock_and_look_again", "SELECT $1, busy FROM {real}")
