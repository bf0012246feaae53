"""A writer against the orphan pass, on every kind of graph. Every step waits on a lock, never on time."""

import pytest

from tests import steps
from tests.graphs import BOTH_KINDS, EVERY_KIND, JOINS, PLAIN_USES, SOURCES, UNRESCUED, USES, graph_of


def use_committed_between_look_and_lock(graph, background, using):
    graph.doom("E")
    finish = steps.between_look_and_lock(graph.db, background, graph.batch)
    graph.db(using("E"))
    finish()


def use_open_until_the_delete(graph, background, using):
    graph.doom("E")
    db, writer = graph.db, graph.db.session()
    release = db.close_gate(graph.table)
    writer("BEGIN;" + using("E"))
    finish = steps.start_and_stall(db, background, graph.batch, release)
    committing = steps.start_writing(db, background, writer, "COMMIT")
    finish(), committing.result()


def use_written_after_the_lock(graph, background, using):
    graph.doom("E")
    finish = steps.before_the_delete(graph.db, background, graph.batch, graph.table)
    writing = steps.start_writing(graph.db, background, graph.db.session(), using("E"))
    assert finish() == 1
    writing.result()


@pytest.mark.parametrize("kind", EVERY_KIND + JOINS)
@pytest.mark.parametrize(
    "race", [use_committed_between_look_and_lock, use_open_until_the_delete, use_written_after_the_lock]
)
def test_no_use_loses_its_entity(db, background, race, kind):
    graph = graph_of(db, kind)
    race(graph, background, graph.using)
    assert (graph.collect("2 hours"), graph.used(), graph.saved()) == ("E", "E", "")


@pytest.mark.parametrize("kind", UNRESCUED)
@pytest.mark.parametrize(
    "race", [use_committed_between_look_and_lock, use_open_until_the_delete, use_written_after_the_lock]
)
def test_where_nothing_is_rescued_a_writer_that_upserts_its_entity_keeps_it(db, background, race, kind):
    graph = graph_of(db, kind)
    race(graph, background, graph.reusing)
    assert (graph.settle(), graph.used()) == ("E", "E")


@pytest.mark.parametrize("kind", UNRESCUED)
def test_where_nothing_is_rescued_a_plain_use_that_commits_before_the_lock_keeps_its_entity(db, background, kind):
    graph = graph_of(db, kind)
    use_committed_between_look_and_lock(graph, background, graph.using)
    assert (graph.settle(), graph.used(), graph.saved()) == ("E", "E", "")


@pytest.mark.parametrize("kind", ["schema", *PLAIN_USES])
@pytest.mark.parametrize(
    "race, take_out",
    [
        (use_committed_between_look_and_lock, steps.look_at_orphans_once),
        (use_open_until_the_delete, steps.lock_no_orphan),
        (use_written_after_the_lock, steps.lock_no_orphan),
    ],
)
def test_each_race_is_lost_once_its_lock_or_second_look_is_taken_out(db, background, race, take_out, kind):
    graph = graph_of(db, kind)
    take_out(db)
    race(graph, background, graph.using)
    assert graph.entities() == ""


@pytest.mark.parametrize("kind", ["schema", *PLAIN_USES, *JOINS])
def test_an_orphan_goes_if_its_writer_rolls_back(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.doom("E")
    writer("BEGIN;" + graph.using("E"))
    assert graph.collect() == "E"
    writer("ROLLBACK")
    assert (graph.collect("1 second"), graph.saved()) == ("", "E")


@pytest.mark.parametrize("kind", ["schema", *PLAIN_USES])
def test_an_entity_in_use_is_never_locked(db, kind):
    graph, collector = graph_of(db, kind), db.session()
    graph.doom("D E")
    db(graph.using("E"))
    assert collector("BEGIN;" + graph.batch) == 1
    assert db(f"SELECT {graph.label} FROM {graph.table} FOR UPDATE SKIP LOCKED") == "E"


@pytest.mark.parametrize("kind", EVERY_KIND + JOINS)
def test_a_write_holds_its_entity_no_sooner_and_no_harder_than_its_key_would(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    db(graph.adding("E") + graph.adding("other"))

    def free(mode):
        return {name for (name,) in db.rows(f"SELECT {graph.label} FROM {graph.table} FOR {mode} SKIP LOCKED")}

    has_a_key = graph.use_kind.declared is None
    is_checked_at_once = has_a_key and kind != "deferred"
    writer("BEGIN;" + graph.using("E"))
    assert free("UPDATE") == ({"other"} if is_checked_at_once else {"E", "other"})
    writer("SET CONSTRAINTS ALL IMMEDIATE")
    assert (free("UPDATE"), free("NO KEY UPDATE")) == ({"other"} if has_a_key else {"E", "other"}, {"E", "other"})


@pytest.mark.parametrize("kind", USES + JOINS)
def test_an_update_that_keeps_its_entity_and_a_delete_hold_nothing(db, kind):
    graph = graph_of(db, kind)
    db(graph.adding("E") + graph.using("E") + graph.using("E", "x"))
    db.session()("BEGIN; SELECT FROM tag FOR UPDATE")
    db("SET lock_timeout = 1; UPDATE tagged SET item = 'y', tag_id = tag_id WHERE item = 'x';" + graph.dropping("E"))
    assert graph.used() == "E"


def test_two_writers_that_tag_and_then_lock_the_tag_do_not_deadlock_under_a_deferred_key(db, background):
    graph, one, two = graph_of(db, "deferred"), db.session(), db.session()
    db(graph.adding("E"))
    one("BEGIN;" + graph.using("E")), two("BEGIN;" + graph.using("E"))
    one("SET lock_timeout = 1; SELECT FROM tag FOR UPDATE")
    second = steps.start_writing(db, background, two, "SELECT FROM tag FOR UPDATE; COMMIT")
    one("COMMIT"), second.result()
    assert graph.used() == "E E"


@pytest.mark.parametrize("kind", USES + JOINS + SOURCES)
@pytest.mark.parametrize("sorted_meanwhile", [False, True])
def test_a_loss_that_commits_between_look_and_lock_restarts_the_grace(db, background, kind, sorted_meanwhile):
    graph = graph_of(db, kind)
    graph.doom("E")
    finish = steps.between_look_and_lock(db, background, graph.batch)
    db(graph.using("E")), db(graph.dropping("E"))
    if sorted_meanwhile:
        # The row is then due for a first look, and still minutes from the end of its grace.
        db("SELECT graphprune._run_batch(id, 'prune', NULL, 1000, p_turn => true) FROM graphprune._attached")
    assert finish() == 0
    assert graph.collect("59 minutes") == "E"
    assert graph.collect("2 minutes") == ""


@pytest.mark.parametrize("start", ["SELECT graphprune.rescan('public')", "SELECT t.entity('E')"])
@pytest.mark.parametrize("bank", [None, "b"])
@pytest.mark.parametrize("rival", [False, True])
@pytest.mark.usefixtures("memory")
def test_what_a_delete_leaves_unused_is_not_saved_by_a_batch_that_came_for_another_reason(
    db, background, start, bank, rival
):
    graph = graph_of(db, "schema")
    if "rescan" in start:
        db("SELECT t.entity('E'), t.forget()")
    db(start + "; SELECT t.pass('2 hours')")
    release = db.close_gate()
    steps.stand_in(db, "_lock", "SELECT t.gate() WHERE current_setting('application_name') = 'first'; SELECT {real}")
    first = f"SET application_name = first; SELECT graphprune.prune_batch('public', nullif('{bank or ''}', ''))"
    finish = steps.start_and_stall(db, background, first, release)
    assert db.at_gate()
    db(graph.using("E")), db("SELECT t.drop('w')")
    if rival:
        # It takes the delete's row, finds the entity busy, and queues it anew.
        with db.session().conn as holder:
            holder.execute("BEGIN; SELECT FROM entities FOR KEY SHARE")
            assert db(graph.batch) == 0
        assert "postings" not in db("SELECT t.queue()")
    finish()
    assert (graph.collect("1 second"), graph.saved()) == ("", "")


@pytest.mark.usefixtures("memory")
def test_a_delete_that_follows_a_rescan_is_not_saved(db):
    graph = graph_of(db, "schema")
    db("SELECT t.star('e', 30), t.forget(), graphprune.rescan('public'), t.pass('2 hours'); DELETE FROM memory_units")
    db("SELECT t.collect(size => 1)")
    assert (graph.entities(), graph.saved()) == ("", "")


@pytest.mark.parametrize("kind", BOTH_KINDS)
@pytest.mark.parametrize("committed", [True, False])
def test_the_keep_rule_is_judged_under_the_lock(db, background, kind, committed):
    graph, writer = graph_of(db, kind), db.session()
    graph.set(keep="note = 'mine'")
    graph.doom("D E")
    finish = steps.between_look_and_lock(db, background, graph.batch)
    writer(f"BEGIN; UPDATE {graph.table} SET note = 'mine' WHERE {graph.label} = 'E';" + "COMMIT" * committed)
    assert finish() == 1
    writer.conn.commit()
    assert graph.collect("2 days") == "E"


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_a_setting_waits_for_the_batch_in_flight_and_holds_for_the_next(db, background, kind):
    graph, operator = graph_of(db, kind), db.session()
    graph.doom("D")
    finish = steps.between_look_and_lock(db, background, graph.batch)
    graph.db(graph.adding("E"))
    change = f"BEGIN; UPDATE graphprune.graphs SET keep = 'true' WHERE name = '{graph.name}'"
    changing = steps.start_writing(db, background, operator, change)
    assert not changing.done() and finish() == 1
    changing.result()
    graph.enqueue("E")
    assert db(graph.batch) == 0
    operator("COMMIT")
    assert graph.collect() == "E"


def test_an_owned_row_that_a_writer_is_changing_holds_its_entity_back_and_is_saved_as_changed(db):
    graph, writer = graph_of(db, "immediate"), db.session()
    db("CREATE TABLE label (tag bigint PRIMARY KEY REFERENCES tag, text text)")
    db("SELECT graphprune.attach_table('tag', owns => '{label.tag}')")
    graph.doom("D E")
    db("INSERT INTO label VALUES (%s, 'old')", graph.key("E"))
    writer("BEGIN; UPDATE label SET text = 'new'")
    assert graph.collect() == "E"
    writer("COMMIT")
    assert graph.collect("1 second") == "" and graph.restore("E") == []
    assert db("SELECT text FROM label") == "new"


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_an_entity_that_is_held_at_every_try_becomes_a_problem(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.doom("E", ago="61 minutes")
    writer("BEGIN;" + graph.using("E"))
    assert (graph.collect(), graph.problems()) == ("E", [])
    assert graph.collect("6 minutes") == "E"
    assert [problem[:31] for problem in graph.problems()] == ["writers have held 1 candidates "]
    writer("ROLLBACK")
    assert (graph.collect("1 minute"), graph.problems()) == ("", [])
