"""The last look at the saved rows of a distributed table."""

from tests.citus.cluster import ids, on_workers, sweep_now
from tests.hosts.support import problems

# A replica checks no foreign key. The rows go straight into the shards, as a restore on each worker would put them.
LOAD_UNSEEN = """
    DO $$ DECLARE shard regclass := to_regclass('app.{table}_{shard}'); BEGIN
        SET LOCAL session_replication_role = replica;
        IF shard IS NOT NULL THEN EXECUTE format('INSERT INTO %s VALUES {row}', shard); END IF;
    END $$
"""


def load_unseen(db, table, tenant, row):
    shard = db("SELECT get_shard_id_for_distribution_column(%s, %s::integer)", f"app.{table}", tenant)
    on_workers(db, LOAD_UNSEEN.format(table=table, shard=shard, row=row))


def saved(db):
    return db.rows("SELECT key, reason FROM graphprune.deleted WHERE key ~ '^.4,' ORDER BY key, reason")


def test_a_row_that_a_use_came_to_name_unseen_is_put_back_and_the_others_expire(swept):
    sweep_now(swept)
    load_unseen(swept, "post_tag", 4, "(4, 3, 1)")
    swept("SELECT t.pass('8 days')"), swept.json("run")
    assert (ids(swept), saved(swept), problems(swept)) == ({1: 8, 3: 1}, [], [])


def test_a_wanted_row_that_cannot_come_back_stays_until_an_operator_can_restore_it(swept):
    sweep_now(swept)
    swept("ALTER TABLE tag ADD CONSTRAINT no_three CHECK (id <> 3)")
    load_unseen(swept, "post_tag", 4, "(4, 3, 1)")
    swept("SELECT t.pass('8 days')"), swept.json("run")
    assert saved(swept) == [("(4,3)", "swept")] and "1 saved row is named by a use" in problems(swept)[0]
    assert "no_three" in swept("SELECT detail FROM graphprune.why('app.tag', '(4,3)')")
    swept("ALTER TABLE tag DROP CONSTRAINT no_three")
    assert "can be restored" in swept("SELECT detail FROM graphprune.why('app.tag', '(4,3)')")
    assert swept.json("restore", "--wanted")["restored"] == ["(4,3)"]


def test_a_new_row_under_a_saved_key_erases_nothing(swept):
    sweep_now(swept)
    swept("INSERT INTO tag VALUES (4, 3, 'another')"), sweep_now(swept)
    assert saved(swept) == [("(4,2)", "swept"), ("(4,3)", "replaced"), ("(4,3)", "swept")]
