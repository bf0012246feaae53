"""Upgrading the databases of releases 0.2.0 and 0.3.0, which tests/released/05f7524.psql and 1e33755.psql describe.

The second has all that the first has, and test_upgrade_forms.py is about the rest.
"""

import itertools
import threading

import psycopg
import pytest

from graphprune.admin.install import install
from graphprune.db.database import SQL
from graphprune.db.migrate import script
from tests.installing.releases import waiting_for
from tests.support import until

LIVE = {1, 2, 3, 4, 5, 6, 7, 8, 14}
DUE, REFUSED, IN_GRACE = {21}, {22}, {23, 24, 25}
SPARES = range(101, 161)
SETTINGS = """
    SELECT id, name, paused, grace, max_lag, undo_window, collect_never_used, keep, semantic_cap
    FROM graphprune.graphs ORDER BY id
"""
SAVED = "SELECT graph, key, row, reason, deleted_at FROM graphprune.deleted ORDER BY 1, 2"

# Each way in which a post can name a tag.
USES = [
    "(by_key) VALUES ({})",
    "(deferred) VALUES ({})",
    "(site, by_name) VALUES (1, 'spare {}')",
    "(declared) VALUES ({})",
    "(listed) VALUES (ARRAY[{}])",
    "(doc) VALUES (jsonb_build_object('tags', ARRAY[{}]))",
]

# Between them, these hold the upgrade up in each of its steps. The last step erases the row of no graph.
STRAY_ROW = """
    INSERT INTO graphprune._gaps (graph_id, state, reason, cause)
    VALUES (gen_random_uuid(), 'young', 'recheck', 'stray')
"""
LONG_TRANSACTIONS = {
    "load": "SELECT count(*) FROM graphprune.status",
    "repair of the schema": "LOCK unit_entities IN ROW EXCLUSIVE MODE; SELECT graphprune.relink_batch('public', 'no')",
    "repair of the table": "LOCK shop.post IN ROW EXCLUSIVE MODE; SELECT graphprune.relink_batch('shop.tag')",
    "finish": "SELECT FROM graphprune._gaps WHERE cause = 'stray' FOR UPDATE",
}


def only(release):
    return pytest.mark.parametrize("old", [release], indirect=True)


@pytest.fixture(params=["0.2.0", "0.3.0"])
def old(released, request):
    db = released(request.param)
    if request.param == "0.3.0":
        db("SELECT graphprune.attach_table('shop.thumbnail', outbox => '')")
    return db


@pytest.fixture(params=["command", "script"])
def upgraded(old, request):
    old.json("install") if request.param == "command" else old(script())
    return old


def tags(db):
    return {key for (key,) in db.rows("SELECT id FROM shop.tag WHERE id NOT BETWEEN 31 AND 33")}


def after(db, span):
    db("SELECT t.pass(%s)", span)
    db("CALL graphprune.drain()")
    return tags(db), db("SELECT t.graph()")


def test_the_upgrade_deletes_nothing_and_keeps_settings_saved_rows_and_history(old):
    def seen():
        history = old.rows("SELECT id, graph, kind, counters FROM graphprune.runs ORDER BY id")
        return old.rows(SETTINGS), old.rows(SAVED), history, tags(old), old("SELECT t.graph()")

    before = seen()
    assert sum(graph in ("public", "shop.tag") for graph, *_ in before[1]) == 75
    assert before[3] == LIVE | DUE | REFUSED | IN_GRACE
    assert old.json("install")["upgraded"]
    assert seen() == before
    assert not old.json("install")["upgraded"]
    assert seen() == before


def test_what_was_due_stays_due_and_a_running_grace_ends_on_time(upgraded):
    db = upgraded
    waiting = "B C Seen Unseen X Y | B-X C-X"
    assert db("SELECT array_agg(problem ~ 'the host says no') FROM graphprune.problems") == [True]
    db("DROP FUNCTION shop.refuse CASCADE")
    assert after(db, "1 minute") == (LIVE | IN_GRACE, waiting)
    assert db("SELECT t.links('u1')") == "u3 u4"
    assert after(db, "20 minutes") == (LIVE | IN_GRACE, waiting)
    assert after(db, "10 minutes") == (LIVE, "B C X Y |")

    db("UPDATE graphprune.graphs SET keep = NULL; DELETE FROM shop.post")
    assert after(db, "3 hours")[0] == {7}


def test_a_paused_graph_stays_paused_and_then_finishes_its_rescan(upgraded):
    db = upgraded
    db("DROP FUNCTION shop.refuse CASCADE"), after(db, "2 hours")
    assert db("SELECT count(*) FROM shop.file") == 2
    db("SELECT graphprune.resume('files')"), after(db, "0"), after(db, "2 hours")
    assert db.rows("TABLE shop.file") == [("used",)]


def test_saved_rows_come_back_with_what_they_owned_and_a_row_waits_for_its_second_owner(upgraded):
    db = upgraded

    def restore(key):
        assert db.rows("SELECT error FROM graphprune.restore('shop.tag', keys => %s)", [str(key)]) == [(None,)]
        return db.rows("SELECT one, other, weight::text FROM shop.synonym ORDER BY 1")

    assert restore(11) == restore(12) == []
    assert db.rows("SELECT label FROM shop.label WHERE tag_id = 11 ORDER BY 1") == [("eleven",), ("onze",)]
    assert restore(13) == [(12, 13, "0.50")]
    assert restore(15) == [(12, 13, "0.50"), (14, 15, "0.25")]
    db("SELECT t.post('x', 'Saved')")
    assert db("SELECT canonical_name FROM entities WHERE id = t.id('Saved')") == "Saved"


class Writer:
    """Rescues saved tags in every way, keeps the even ones, and leaves other garbage in both graphs."""

    def __init__(self, db, spares):
        self.session, self.spares, self.uses = db.session(), iter(spares), itertools.cycle(USES)
        self.new_keys, self.kept = itertools.count(1000 * spares[0]), set()

    def write(self):
        use = next(self.uses)
        for key in itertools.islice(self.spares, 2):
            post = self.session(f"INSERT INTO shop.post {use.format(key)} RETURNING id")
            whole = "SELECT note, label FROM shop.tag JOIN shop.label ON tag_id = id WHERE id = %s"
            assert self.session.rows(whole, key) == [(f"note {key}", f"label {key}")]
            self.session("DELETE FROM shop.post WHERE id = %s", post) if key % 2 else self.kept.add(key)
        key = next(self.new_keys)
        self.session("INSERT INTO shop.tag (id, name) VALUES (%s, %s)", key, f"spare {key}")
        post = self.session(f"INSERT INTO shop.post {use.format(key)} RETURNING id")
        self.session("DELETE FROM shop.post WHERE id = %s", post)
        self.session("SELECT t.unit(%s, %s), t.drop(%s)", f"w{key}", f"W{key} B", f"w{key}")

    def write_until(self, stop):
        while not stop.wait(0.02):
            self.write()


def assert_nothing_was_missed(db, kept, entities="B C X Y"):
    db("DROP FUNCTION shop.refuse CASCADE; SELECT graphprune.resume('files')")
    after(db, "3 hours")
    assert after(db, "3 hours") == (LIVE | kept, f"{entities} |")
    assert db.rows("TABLE graphprune.problems") == []


@pytest.mark.parametrize("old, version", [("0.2.0", "this"), ("0.3.0", "this"), ("0.3.0", "next")], indirect=["old"])
@pytest.mark.parametrize("step", LONG_TRANSACTIONS)
def test_writers_rescue_while_the_upgrade_waits_and_nothing_is_missed(old, step, version, next_version, background):
    steady, timely, stop = Writer(old, SPARES[:36]), Writer(old, SPARES[36:]), threading.Event()
    old(STRAY_ROW)
    (long := old.session())(f"BEGIN; {LONG_TRANSACTIONS[step]}")
    writing = background(steady.write_until, stop)
    try:
        upgrade = background(install, old.session().conn, sql=next_version if version == "next" else SQL)
        until(lambda: waiting_for(old, long) or upgrade.done())
        for _ in USES:
            timely.write()
        timely.session("SELECT t.post('x', 'Spare1')")
        assert not upgrade.done()
        long("ROLLBACK")
        assert upgrade.result()["errors"] == []
        for _ in USES:
            timely.write()
    finally:
        stop.set()
    writing.result()
    assert_nothing_was_missed(old, steady.kept | timely.kept, "B C Spare1 X Y")
    if version == "next":
        assert old("SELECT count(*) FROM pg_proc WHERE proname IN ('_on_uses_lost', '_queue_changes')") == 0


def test_loading_neither_waits_for_a_writer_nor_makes_one_wait(old, next_version):
    early, late, installer = Writer(old, SPARES[:30]), Writer(old, SPARES[30:]), old.session()
    # Under a deferred key, 0.2.0 would rescue only at the commit.
    begin = "SET lock_timeout = '20 s'; BEGIN; SET CONSTRAINTS ALL IMMEDIATE"
    early.session(begin), early.write()
    installer(f"BEGIN; {script(['load'], next_version)}")
    early.write(), early.session("COMMIT")
    late.session(begin)
    for _ in USES:
        late.write()
    installer("COMMIT")
    late.write(), late.session("COMMIT")
    assert install(old.conn, sql=next_version)["upgraded"]
    assert_nothing_was_missed(old, early.kept | late.kept)


@pytest.mark.parametrize(
    "old, change", [("0.2.0", "release"), ("0.3.0", "release"), ("0.3.0", "routines only")], indirect=["old"]
)
def test_an_unfinished_upgrade_stops_collection_and_is_a_problem_until_it_is_finished(old, change):
    old("DROP FUNCTION shop.refuse CASCADE")
    if change == "routines only":
        install(old.conn), old("SELECT graphprune.relink_batch('shop.tag')")
        old("CREATE FUNCTION graphprune._gone() RETURNS integer RETURN 1")
    old(script(["load"]))
    with pytest.raises(psycopg.Error, match="an upgrade is not finished"):
        old("CALL graphprune.drain('shop.tag')")
    unfinished = "SELECT count(*) FROM graphprune.problems WHERE graph = 'shop.tag' AND problem ~ 'upgrade'"
    assert old(unfinished) == 1 and tags(old) >= DUE

    assert install(old.conn)["upgraded"]
    assert not after(old, "0")[0] & DUE
    assert old(unfinished) == 0


def test_an_upgrade_that_stopped_after_loading_fails_no_write_and_the_next_finishes_it(old, next_version):
    writer = Writer(old, SPARES)
    for _ in range(2):
        old(script(["load"], next_version))
        for _ in USES:
            writer.write()
    assert install(old.conn, sql=next_version)["upgraded"]
    assert_nothing_was_missed(old, writer.kept)


@pytest.mark.parametrize("way", ["command", "script"])
def test_a_graph_that_cannot_be_repaired_stays_writable_and_is_left_to_problems(old, next_version, way):
    old("ALTER TABLE shop.file DROP CONSTRAINT file_pkey CASCADE")
    if way == "command":
        assert install(old.conn, sql=next_version)["upgraded"]
    else:
        old(script(sql=next_version))
    old("INSERT INTO shop.file VALUES ('new'); INSERT INTO shop.upload VALUES ('other'); DELETE FROM shop.upload")
    assert old("SELECT count(*) FROM graphprune.problems WHERE graph = 'files'") > 0
    assert old("SELECT count(*) FROM graphprune._old_routines()") == 0


@only("0.3.0")
def test_the_script_leaves_old_triggers_working_on_a_table_that_it_cannot_lock(old, next_version):
    (long := old.session())("BEGIN; LOCK shop.post IN ROW EXCLUSIVE MODE")
    warnings = []
    old.conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    old(script(sql=next_version))
    assert len(warnings) == 1 and "'shop.tag' was not repaired: could not lock shop.post" in warnings[0]
    long("ROLLBACK")

    writer = Writer(old, SPARES)
    for _ in USES:
        writer.write()
    old(script(sql=next_version))
    assert_nothing_was_missed(old, writer.kept)


@only("0.2.0")
def test_a_row_that_an_old_rescue_left_with_its_second_owner_comes_back_with_that_owner(old):
    old(script(["load"]))
    old("INSERT INTO shop.post (by_key) VALUES (12)")
    assert old.json("install")["upgraded"]
    assert old("SELECT count(*) FROM graphprune.saved_rows WHERE graph = 'shop.tag' AND key = '12'") == 0
    old("INSERT INTO shop.post (by_key) VALUES (13)")
    assert old.rows("SELECT one, other FROM shop.synonym") == [(12, 13)]


@only("0.2.0")
def test_an_entity_saved_after_its_owned_rows_went_is_counted_up_again_by_their_triggers(upgraded):
    upgraded("""
        CREATE FUNCTION shop.count_label() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN UPDATE shop.tag SET note = concat(note, '+') WHERE id = NEW.tag_id; RETURN NULL; END $$;
        CREATE TRIGGER count_label AFTER INSERT ON shop.label FOR EACH ROW EXECUTE FUNCTION shop.count_label()
    """)
    assert upgraded("SELECT error FROM graphprune.restore('shop.tag', keys => '{101}')") is None
    assert upgraded("SELECT note FROM shop.tag WHERE id = 101") == "note 101+"


@only("0.3.0")
def test_a_users_view_over_an_old_routine_stops_only_the_last_step(old):
    old("CREATE FUNCTION graphprune._gone() RETURNS int RETURN 1; CREATE VIEW mine AS SELECT graphprune._gone()")
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        install(old.conn)
    Writer(old, SPARES).write()
    old("DROP VIEW mine")
    assert install(old.conn)["upgraded"]
