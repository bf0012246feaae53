"""A writer beside a batch. With no triggers, only the foreign key's own lock stands between them."""

import psycopg
import pytest

from tests.steps import before_the_delete, between_look_and_lock, look_at_orphans_once, start_writing
from tests.swept.sweeping import attach, left, saved

BATCH = "SELECT orphan_entities_pruned FROM graphprune.prune_batch('public.tag')"
USE = "INSERT INTO post_tag VALUES (3, 4)"
HOLD = "SELECT id FROM tag WHERE name = 'unused' FOR KEY SHARE"
USES = "SELECT count(*) FROM post_tag WHERE tag_id = 4"


def make_due(db, timing):
    """The key cascades, so PostgreSQL would not stop a wrong delete."""
    db(f"""ALTER TABLE post_tag DROP CONSTRAINT post_tag_tag_id_fkey,
        ADD FOREIGN KEY (tag_id) REFERENCES tag ON DELETE CASCADE DEFERRABLE INITIALLY {timing}""")
    attach(db, every="7d")
    left(db)
    db("SELECT t.pass('2 hours')")
    return db


@pytest.fixture(params=["IMMEDIATE", "DEFERRED"])
def due(tags, request):
    """The tag 4 is due."""
    return make_due(tags, request.param)


def test_a_use_that_is_committed_between_the_look_and_the_lock_is_seen(due, background):
    finish = between_look_and_lock(due, background, BATCH)
    due(USE)
    assert (finish(), due(USES)) == (0, 1)


def test_without_the_second_look_that_use_would_be_lost(due, background):
    look_at_orphans_once(due)
    finish = between_look_and_lock(due, background, BATCH)
    due(USE)
    assert (finish(), due(USES)) == (1, 0)


def test_a_row_that_a_writer_holds_is_skipped_and_goes_later_if_it_stays_unused(due):
    writer = due.session()
    writer("BEGIN")
    assert writer(HOLD) == 4
    assert due(BATCH) == 0
    writer("ROLLBACK")
    assert left(due, "1 minute") == "a b c"


def test_an_open_use_holds_its_row_under_an_immediate_key(tags):
    writer = make_due(tags, "IMMEDIATE").session()
    writer("BEGIN;" + USE)
    assert tags(BATCH) == 0
    writer("COMMIT")
    assert (left(tags, "1 hour"), tags(USES)) == ("a b c unused", 1)


def test_an_open_use_under_a_deferred_key_fails_at_its_commit(tags):
    writer = make_due(tags, "DEFERRED").session()
    writer("BEGIN;" + USE)
    assert tags(BATCH) == 1
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        writer("COMMIT")
    assert (saved(tags), tags(USES)) == (["4"], 0)


def test_a_writer_that_comes_after_the_lock_waits_and_then_fails(due, background):
    finish = before_the_delete(due, background, BATCH, "tag")
    writing = start_writing(due, background, due.session(), USE)
    assert not writing.done()
    assert finish() == 1
    assert isinstance(writing.exception(), psycopg.errors.ForeignKeyViolation)


def test_a_writer_that_holds_first_learns_that_the_row_has_gone(due, background):
    finish = before_the_delete(due, background, BATCH, "tag")
    holding = start_writing(due, background, due.session(), HOLD)
    assert (finish(), holding.result()) == (1, None)
