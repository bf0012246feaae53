"""Rows that stand for files. A file is listed only once no row that has it can come back."""

import psycopg
import pytest

from tests import steps
from tests.cost.filling import quickly
from tests.graphs import graph_of
from tests.references.tables import Table, column, pages

LISTED = "SELECT file FROM graphprune.outbox"
CONSUME = "DELETE FROM graphprune.outbox WHERE graph = 'public.tag' RETURNING file"
SHARE = """
    DELETE FROM graphprune.outbox WHERE graph = 'public.tag' AND file = ANY (ARRAY(
        SELECT file FROM graphprune.outbox WHERE graph = 'public.tag' LIMIT 2 FOR UPDATE SKIP LOCKED))
    RETURNING file
"""
ERASE = "DELETE FROM graphprune.deleted"


@pytest.fixture
def blobs(db):
    """A row's file is its name in small letters and without digits, so A1 and A2 share the file a."""
    graph = graph_of(db, "immediate")
    db("""CREATE FUNCTION name_file() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.note := coalesce(NEW.note, lower(rtrim(NEW.name, '0123456789'))); RETURN NEW; END $$;
        CREATE TRIGGER name_file BEFORE INSERT ON tag FOR EACH ROW EXECUTE FUNCTION name_file();
        CREATE INDEX ON tag (note)""")
    Table(db, "tag").attach("--outbox note")
    return graph


def listed(db):
    return column(db, LISTED)


def list_files(blobs, names):
    blobs.bury(names), blobs.db(ERASE)


def test_a_file_is_listed_from_the_end_of_its_window_until_the_application_deletes_it(blobs, db):
    blobs.bury("A")
    blobs.collect("6 days")
    assert listed(db) == ""
    blobs.collect("1 day")
    assert db.rows("TABLE graphprune.outbox") == [("public.tag", "65", "a")]
    db(f"BEGIN; {CONSUME}; ROLLBACK"), blobs.collect("30 days")
    assert (column(db, CONSUME), listed(db)) == ("a", "")


@pytest.mark.parametrize("view", ["deleted", "saved_rows"])
def test_erasing_a_row_lists_its_file(blobs, db, view):
    blobs.bury("A B")
    db(f"DELETE FROM graphprune.{view} WHERE key = '65'")
    assert listed(db) == "a"


@pytest.mark.parametrize("how", ["forget", "no window"])
def test_a_row_that_is_never_saved_is_listed_at_once(blobs, db, how):
    blobs.add("A B C")
    db("UPDATE tag SET note = NULL WHERE name = 'C'")
    if how == "no window":
        blobs.set(undo_window="0")
    db("BEGIN;" + "SET LOCAL graphprune.forget = on;" * (how == "forget") + blobs.dropping("A C", None) + "COMMIT")
    assert (blobs.collect("2 hours"), blobs.saved(), listed(db)) == ("B", "", "a")


def test_a_row_that_comes_back_or_that_the_host_deletes_lists_nothing(blobs, db):
    blobs.bury("A B"), blobs.create("C")
    blobs.use("A"), blobs.restore("B"), db("DELETE FROM tag WHERE name = 'C'")
    assert (blobs.collect("8 days"), listed(db)) == ("A B", "")


def test_a_replaced_row_lists_its_file_when_its_window_ends_unless_the_new_row_has_the_same(blobs, db):
    blobs.bury("A B")
    db("INSERT INTO tag VALUES (65, 'A'), (66, 'Z')")
    blobs.collect("6 days")
    assert listed(db) == ""
    blobs.collect("1 day")
    assert db.rows("TABLE graphprune.outbox") == [("public.tag", "66", "b")]


def test_a_shared_file_is_listed_once_after_its_last_live_or_saved_row(blobs, db):
    blobs.add("A3"), blobs.bury("A1"), blobs.wait("3 days"), blobs.bury("A2")
    blobs.collect("5 days")
    assert (blobs.saved(), listed(db)) == ("A2", "")
    blobs.release("A3"), blobs.collect("3 days")
    assert (blobs.saved(), listed(db)) == ("A3", "")
    blobs.collect("8 days")
    assert listed(db) == "a"


def test_a_row_that_is_past_its_window_keeps_its_file_until_it_is_erased(blobs, db):
    blobs.bury("A1"), blobs.wait("3 days"), blobs.bury("A2"), blobs.wait("5 days")
    db(f"{ERASE} WHERE row ->> 'name' = 'A2'")
    assert (listed(db), blobs.saved()) == ("", "A1")
    blobs.collect()
    assert listed(db) == "a"


def test_two_erasures_of_a_shared_file_that_overlap_list_it(blobs, db):
    blobs.bury("A1 A2")
    one, two = db.session(), db.session()
    one(f"BEGIN; {ERASE} WHERE row ->> 'name' = 'A1'"), two(f"BEGIN; {ERASE} WHERE row ->> 'name' = 'A2'")
    one("COMMIT"), two("COMMIT"), blobs.collect()
    assert listed(db) == "a"


@pytest.mark.parametrize("write", ["INSERT INTO tag VALUES (1, 'A1')", "UPDATE tag SET note = 'a'"])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_writing_a_row_waits_for_a_consumer_that_has_its_file_and_takes_it_off_the_list(
    blobs, db, background, write, end
):
    list_files(blobs, "A"), blobs.create("Z")
    consumer = db.session()
    assert consumer("BEGIN;" + CONSUME) == "a"
    writing = steps.start_writing(db, background, db.session(), write)
    assert not writing.done()
    consumer(end), writing.result()
    db("DELETE FROM tag")
    assert listed(db) == ""


@pytest.mark.parametrize("end, left", [("COMMIT", ""), ("ROLLBACK", "a")])
def test_a_consumer_gets_no_file_that_an_open_writer_has(blobs, db, background, end, left):
    list_files(blobs, "A B")
    writer = db.session()
    writer("BEGIN;" + blobs.adding("A1"))
    assert column(db, SHARE) == "b"
    consuming = steps.start_writing(db, background, db.session(), CONSUME)
    writer(end)
    assert (consuming.result() or "") == left


@pytest.mark.parametrize("end, left", [("COMMIT", ""), ("ROLLBACK", "a")])
def test_no_file_is_listed_under_an_open_writer(blobs, db, end, left):
    blobs.bury("A")
    writer = db.session()
    writer("BEGIN;" + blobs.adding("A1"))
    blobs.collect("8 days")
    assert listed(db) == ""
    writer(end), blobs.collect()
    assert listed(db) == left


def test_a_writer_whose_snapshot_is_older_than_the_listing_is_told_to_retry(blobs, db):
    writer = db.session()
    writer("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    list_files(blobs, "A")
    with pytest.raises(psycopg.errors.SerializationFailure):
        writer(blobs.adding("A1"))
    writer("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ;" + blobs.adding("A1") + "DELETE FROM tag; COMMIT")
    assert listed(db) == ""


def test_a_row_that_was_loaded_with_triggers_off_hides_its_file(blobs, db):
    list_files(blobs, "A B")
    quickly(db, "INSERT INTO tag VALUES (1, 'loaded', 'a')")
    assert column(db, CONSUME) == "b"


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE tag DISABLE TRIGGER graphprune_insert",
        "DROP TRIGGER name_file ON tag; ALTER TABLE tag RENAME note TO path",
        "DROP TRIGGER name_file ON tag; ALTER TABLE tag RENAME id TO number",
    ],
)
def test_no_file_is_handed_out_while_a_writer_could_not_take_it_off_the_list(blobs, db, change):
    list_files(blobs, "A")
    db(change)
    writer = db.session()
    writer("BEGIN; INSERT INTO tag VALUES (1, 'new', 'a')")
    assert column(db, SHARE) == ""
    writer("ROLLBACK"), db.json("install")
    blobs.settle()
    assert listed(db) == "a"


def test_several_consumers_share_the_work_with_a_right_that_allows_nothing_else(blobs, db, cluster):
    list_files(blobs, "A B C"), blobs.bury("D")
    with cluster.stranger(db) as (role, dsn):
        db("SELECT graphprune.grant_rights(%s, 'outbox')", role)
        consumers = [db.session(dsn) for _ in range(3)]
        shares = [column(consumer, "BEGIN; SET lock_timeout = 1;" + SHARE) for consumer in consumers]
        for consumer in consumers:
            consumer("COMMIT")
        assert ([len(share.split()) for share in shares], sorted(" ".join(shares).split())) == ([2, 1, 0], [*"abc"])
        for forbidden in [
            "TABLE graphprune.deleted",
            "TABLE graphprune.status",
            "TABLE graphprune.graphs",
            "TABLE graphprune_private._outbox",
            "UPDATE graphprune.outbox SET key = 'x'",
            "INSERT INTO graphprune.outbox (key) VALUES ('x')",
            "SELECT graphprune.pause('public.tag')",
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                consumers[0](forbidden)


@pytest.mark.parametrize("share", [SHARE, SHARE.replace("= ANY (ARRAY(", "IN ((")], ids=["array", "join"])
def test_a_consumer_looks_only_at_the_rows_of_the_files_that_it_takes(blobs, db, share):
    db("INSERT INTO tag SELECT i, i, i FROM generate_series(1, 500) i; SELECT graphprune.rescan('public.tag')")
    blobs.collect("2 hours"), db(ERASE), db("VACUUM tag")
    assert 0 < pages(db, share) < 100


@pytest.mark.parametrize("outbox", ["name", None])
def test_changing_or_clearing_the_outbox_keeps_the_listed_files_that_no_row_has(blobs, db, outbox):
    list_files(blobs, "A B C")
    quickly(db, "INSERT INTO tag VALUES (1, 'loaded', 'b')")
    blobs.set(outbox=outbox), db.json("install")
    assert listed(db) == "a c"
    db("INSERT INTO tag VALUES (2, 'stored again', 'c')")
    assert (column(db, CONSUME), listed(db)) == ("a", "")


def test_a_monitor_sees_only_a_count(blobs, db, cluster):
    list_files(blobs, "A B")
    with cluster.stranger(db) as (role, dsn):
        db("SELECT graphprune.grant_rights(%s, 'monitor')", role)
        assert db.session(dsn)("SELECT outbox FROM graphprune.status WHERE graph = 'public.tag'") == 2
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.session(dsn)(LISTED)


@pytest.mark.parametrize(
    "close, reopen",
    [
        ("SELECT graphprune.pause('public.tag')", "SELECT graphprune.resume('public.tag')"),
        (
            "ALTER TABLE tagged ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "ALTER TABLE tagged DISABLE ROW LEVEL SECURITY",
        ),
        ("TRUNCATE tagged", "SELECT 1"),
        ("TRUNCATE tag CASCADE", "SELECT 1"),
    ],
    ids=["paused", "stopped", "a use is reloaded", "the table is reloaded"],
)
def test_the_view_is_empty_while_the_graph_is_paused_stopped_or_held(blobs, db, close, reopen):
    list_files(blobs, "A")
    db(close)
    assert (listed(db), column(db, CONSUME)) == ("", "")
    db(reopen), blobs.settle()
    assert listed(db) == "a"


def test_truncate_lists_nothing(blobs, db):
    blobs.bury("A"), blobs.add("B")
    db("TRUNCATE tag CASCADE")
    blobs.settle(), blobs.collect("8 days")
    assert db("SELECT count(*) FROM graphprune_private._outbox") == 0


def test_uninstall_lists_nothing(blobs, db):
    blobs.bury("A")
    db.json("uninstall", "--graph", "public.tag")
    assert (db("SELECT count(*) FROM graphprune_private._outbox"), listed(db)) == (0, "")


def test_the_setting_needs_an_indexed_column_and_covers_rows_that_are_saved_already(db):
    tags = graph_of(db, "immediate")
    tags.doom("A B C"), db("UPDATE tag SET note = translate(name, 'ABC', 'xxy')"), tags.collect()
    assert "CREATE INDEX" in Table(db, "tag").refusal("--outbox note")
    for wrong in ["note", "nothing"]:
        with pytest.raises(psycopg.Error, match=wrong):
            tags.set(outbox=wrong)
    db("CREATE INDEX ON tag (note)"), tags.set(outbox="note")
    db(f"{ERASE} WHERE key <> '65'")
    assert listed(db) == "y"


@pytest.mark.parametrize(
    "kind, value, file",
    [("bytea", r"\x00FF", r"\x00ff"), ("char(5)", "a", "a"), ("integer", "07", "7"), ("text", "a b\\'", "a b\\'")],
)
def test_a_file_of_any_type_is_shared_listed_and_taken_off_the_list(db, kind, value, file):
    db(f"""CREATE TABLE blob (id integer PRIMARY KEY, path {kind}); CREATE INDEX ON blob (path);
        CREATE TABLE pin (blob integer PRIMARY KEY REFERENCES blob)""")
    blobs = Table(db, "blob").attach("--outbox path")
    db("INSERT INTO blob VALUES (1, %s), (2, %s)", value, value), blobs.rescan()
    db(f"{ERASE} WHERE key = '1'")
    assert listed(db) == ""
    db(ERASE)
    assert listed(db) == file
    db("INSERT INTO blob VALUES (3, %s)", value), db("DELETE FROM blob")
    assert listed(db) == ""


def test_one_delete_clears_attachments_then_blobs_then_lists_files_with_undo_at_each_step(db):
    db("""CREATE TABLE records (id integer PRIMARY KEY); CREATE TABLE blobs (id integer PRIMARY KEY, key text UNIQUE);
        CREATE TABLE variants (blob_id integer PRIMARY KEY REFERENCES blobs);
        CREATE TABLE attachments (
            id integer PRIMARY KEY, record_type text, record_id integer, blob_id integer REFERENCES blobs);
        CREATE INDEX ON attachments (record_type, record_id); CREATE INDEX ON attachments (blob_id);
        INSERT INTO records VALUES (1), (2); INSERT INTO blobs VALUES (1, 'own'), (2, 'shared');
        INSERT INTO variants VALUES (1), (2);
        INSERT INTO attachments VALUES (1, 'Record', 1, 1), (2, 'Record', 1, 2), (3, 'Record', 2, 2)""")
    attachments = Table(db, "attachments").attach("""--source "record_id=records.id WHERE record_type = 'Record'" """)
    blobs = Table(db, "blobs").attach("--owns variants.blob_id --outbox key")

    def after(span):
        db("SELECT t.pass(%s)", span), db.json("run")
        return attachments.rows(), blobs.rows(), column(db, "TABLE variants"), listed(db)

    for waits, reached in enumerate([("1 2 3", "1 2"), ("3", "1 2"), ("3", "2")]):
        db("DELETE FROM records WHERE id = 1")
        assert [after(span) for span in ["1 minute", *["1 hour"] * waits]][-1] == (*reached, reached[1], "")
        db("INSERT INTO records VALUES (1); SELECT graphprune.restore('public.attachments', '{1,2}')")
        assert after("8 days") == ("1 2 3", "1 2", "1 2", "")

    db("DELETE FROM records WHERE id = 1"), after("1 hour"), after("1 hour")
    assert after("6 days") == ("3", "2", "2", "")
    assert after("1 day") == ("3", "2", "2", "own")
