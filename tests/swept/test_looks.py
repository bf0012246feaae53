"""When a sweep runs, and when what it found unused is deleted."""

import pytest

from tests.cost.filling import quickly
from tests.hosts.support import problems
from tests.steps import stall_before
from tests.support import until
from tests.swept.sweeping import add_tags, attach, left, restore, saved, sweep_now, waiting

NEXT_KEY = "SELECT next_key[1] FROM graphprune._rescans"


def test_an_unused_row_goes_after_two_looks_a_grace_apart_whether_it_was_used_or_not(swept):
    swept("DELETE FROM post_tag WHERE post = 1")
    assert left(swept, "1 day") == "a b c unused", "however long it was unused, this is the first look"
    assert left(swept, "59 minutes") == "a b c unused"
    assert left(swept, "1 minute") == "a"
    assert saved(swept) == ["2", "3", "4"]


def test_the_second_look_spares_a_row_that_no_sweep_saw_in_use(tags):
    attach(tags, every="7d")
    left(tags)
    tags("INSERT INTO post_tag VALUES (3, 4)")
    assert left(tags, "2 hours") == "a b c unused"
    assert waiting(tags) == []


def test_a_look_that_finds_a_use_starts_the_grace_again(swept):
    left(swept)
    swept("INSERT INTO post_tag VALUES (3, 4)")
    left(swept, "30 minutes")
    swept("DELETE FROM post_tag WHERE post = 3")
    assert left(swept, "40 minutes") == "a b c unused"
    assert left(swept, "59 minutes") == "a b c unused"
    assert left(swept, "1 minute") == "a b c"


def test_a_restore_starts_the_grace_again(swept):
    sweep_now(swept)
    # A sweep that looked just before the delete leaves such a row behind.
    swept("""INSERT INTO graphprune._unused_entities (graph_id, state, reason, bank, queued_at, counted_from, key)
        SELECT id, 'grace', 'swept', '', now(), now(), '4' FROM graphprune._attached WHERE sweep IS NOT NULL""")
    swept("SELECT t.pass('2 hours')")
    assert restore(swept, "4") is None
    assert left(swept) == "a b c unused"
    assert left(swept, "59 minutes") == "a b c unused"
    assert left(swept, "1 minute") == "a b c"


@pytest.mark.parametrize(
    ("reload", "then_left"),
    [
        ("TRUNCATE post_tag; INSERT INTO post_tag VALUES (1, 1), (1, 2), (1, 3)", "a b c"),
        ("TRUNCATE tag CASCADE; INSERT INTO tag VALUES (4, 'unused')", ""),
    ],
    ids=["uses", "entities"],
)
def test_a_truncate_starts_the_grace_again(swept, reload, then_left):
    left(swept)
    swept("SELECT t.pass('2 hours');" + reload)
    assert "unused" in left(swept)
    assert "unused" in left(swept, "59 minutes")
    assert left(swept, "1 minute") == then_left


def test_a_sweep_starts_again_that_long_after_the_last_one_started(swept):
    swept("SELECT graphprune.prune_batch('public.tag', batch_size => 1)")
    add_tags(swept, 20)
    swept("SELECT t.pass('10 minutes'); SELECT graphprune.prune_batch('public.tag', batch_size => 1)")
    assert swept(NEXT_KEY) == "107"
    left(swept, "6 minutes")
    swept("INSERT INTO tag VALUES (5, 'e')")
    left(swept, "3 minutes")
    assert waiting(swept) == ["4"]
    left(swept, "1 minute")
    assert waiting(swept) == ["4", "5"]


def test_a_graph_that_rests_has_no_backlog(tags):
    tags("DELETE FROM tag WHERE id = 4")
    attach(tags, every="1d")
    left(tags)
    tags("SELECT t.pass('1 hour')")
    assert tags.rows("SELECT sum(due + waiting) FROM graphprune.status")[0][0] in (0, None)
    assert problems(tags) == []


def test_a_sweep_that_nobody_runs_is_a_problem(swept):
    swept("SELECT t.pass('1 hour')")
    assert "nobody is draining" in " ".join(problems(swept))


@pytest.mark.parametrize("batches_before", [0, 1, 5], ids=["new", "half way", "resting"])
def test_no_grace_sweeps_the_whole_table_and_waits_for_no_second_look(swept, batches_before):
    add_tags(swept, 20)
    for _ in range(batches_before):
        swept("SELECT graphprune.prune_batch('public.tag', batch_size => 1)")
    swept("DELETE FROM post_tag WHERE tag_id <> 1")
    sweep_now(swept)
    assert swept("SELECT string_agg(name, ' ') FROM tag") == "a"


def test_a_run_ends_even_if_sweeps_follow_each_other_at_once(tags):
    attach(tags, every="0")
    tags("SET statement_timeout = '1 min'")
    assert tags.rows("CALL graphprune.drain(no_grace => true)")[0][-1] is True
    assert saved(tags) == ["4"]


def test_rescan_starts_a_sweep(swept):
    left(swept)
    swept("INSERT INTO tag VALUES (5, 'e')")
    swept.json("rescan", "--graph", "public.tag")
    left(swept)
    assert waiting(swept) == ["4", "5"]


def test_forget_and_collect_never_used_are_ignored(swept):
    swept("UPDATE graphprune.graphs SET collect_never_used = false WHERE name = 'public.tag'")
    swept("SET LOCAL graphprune.forget = on; DELETE FROM post_tag WHERE tag_id = 3")
    assert left(swept) == "a b c unused"
    swept("SELECT t.pass('1 hour')")
    swept("SET LOCAL graphprune.forget = on; SELECT graphprune.prune_batch('public.tag')")
    assert saved(swept) == ["3", "4"]


def test_a_keep_rule_keeps_a_row_and_sweeps_do_not_queue_it_twice(tags):
    attach(tags, "--keep", "name = 'unused'")
    for _ in range(3):
        assert left(tags, "2 hours") == "a b c unused"
    assert waiting(tags) == ["4"]


def test_a_key_of_several_columns_is_swept_across_pages(db):
    db("""CREATE TABLE tag (site text, id integer, name text, PRIMARY KEY (site, id));
        CREATE TABLE post_tag (site text, tag_id integer, PRIMARY KEY (site, tag_id),
            FOREIGN KEY (site, tag_id) REFERENCES tag);
        INSERT INTO tag SELECT s, i, i FROM unnest(ARRAY['', 'a "b", c', 'z']) s, generate_series(1, 11) i;
        INSERT INTO post_tag SELECT site, id FROM tag WHERE id = 7""")
    attach(db)
    db("CALL graphprune.drain(batch_size => 1, no_grace => true)")
    assert db.rows("SELECT id, count(*) FROM tag GROUP BY id") == [(7, 3)]


def test_a_worker_sweeps_again_and_again(tags):
    attach(tags, every="0")
    tags("UPDATE graphprune.graphs SET grace = '0'")
    tags.worker()
    until(lambda: saved(tags) == ["4"])
    tags("DELETE FROM post_tag WHERE post = 1")
    until(lambda: saved(tags) == ["2", "3", "4"])


def test_two_workers_share_the_deletes(swept):
    add_tags(swept, 5, used_if="false")
    left(swept)
    swept("SELECT t.pass('2 hours')")
    release = swept.close_gate("tag")
    for _ in range(2):
        swept.worker("--batch-size=1", "--slots=1")
    at_gate = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
    until(lambda: swept(at_gate) == 2)
    release()
    until(lambda: len(saved(swept)) == 6)


def test_a_sweep_goes_on_where_a_killed_collector_left_it(swept):
    add_tags(swept, 30, used_if="i % 10 <> 0")
    swept("SELECT graphprune.prune_batch('public.tag', batch_size => 1)")
    release = stall_before(swept, "_sweep_page")
    collector = swept.start("run", "--batch-size=1")
    backend = until(swept.at_gate)
    collector.kill()
    swept("SELECT pg_terminate_backend(%s, 30000)", backend)
    release()
    assert swept(NEXT_KEY) == "107"

    swept("DELETE FROM post_tag WHERE tag_id = 1")
    left(swept)
    assert waiting(swept) == ["110", "120", "130", "4"], "the tag 1 lies behind the sweep, which did not start again"


@pytest.mark.parametrize("statistics", ["ANALYZE", ""], ids=["fresh statistics", "none"])
def test_a_batch_reads_as_many_pages_in_a_large_table_as_in_a_small_one(swept, statistics):
    swept("ALTER TABLE tag SET (autovacuum_enabled = off); ALTER TABLE post_tag SET (autovacuum_enabled = off)")
    pages = []
    for first, last in [(101, 2_000), (2_001, 60_000)]:
        quickly(
            swept,
            f"""INSERT INTO tag SELECT i FROM generate_series({first}, {last}) i;
            INSERT INTO post_tag SELECT 9, i FROM generate_series({first}, {last}) i WHERE i % 20 <> 0; {statistics}""",
        )
        swept("UPDATE graphprune.graphs SET grace = '0'")
        swept("UPDATE graphprune._rescans SET next_key = ARRAY[%s]", str(last - 1500))
        swept("SELECT graphprune.prune_batch('public.tag', batch_size => 1)")

        collector = swept.session()
        collector("BEGIN")
        collector("SELECT graphprune.prune_batch('public.tag', batch_size => 50) FROM generate_series(1, 2)")
        pages.append(
            collector("""SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class
                WHERE relname ~ '^(tag|post_tag)' AND relnamespace = 'public'::regnamespace""")
        )
        collector("COMMIT")
    assert len(saved(swept)) >= 50
    assert 0 < pages[1] < 1.3 * pages[0]
