"""Nothing is erased, and no file is listed, while something wants it."""

import pytest

from tests.cost.filling import quickly
from tests.graphs import JOINS, SOURCES, USES, attach, graph_of
from tests.references.tables import Table
from tests.support import until
from tests.survival.dumps import Dump
from tests.undo.blog import Blog, why
from tests.undo.hosts import add_trigger, own_labels


@pytest.fixture
def blog(db):
    return Blog(db)


@pytest.mark.parametrize("kind", [*USES, *JOINS, "swept", "schema"])
def test_a_row_that_a_use_came_to_name_unseen_is_put_back_and_not_erased(db, kind):
    graph = graph_of(db, kind)
    graph.bury("A B"), graph.collect("6 days 23 hours")
    quickly(db, graph.using("A"))
    assert (graph.collect("1 hour"), graph.saved(), graph.faults()) == ("A", "", [])


@pytest.mark.parametrize("kind", SOURCES)
def test_a_row_whose_source_exists_again_stays_saved_until_an_operator_asks(db, kind):
    graph = graph_of(db, kind)
    graph.bury("A B"), graph.use("A")
    assert (graph.collect("8 days"), graph.saved()) == ("", "A")
    ((problem, hint),) = graph.faults()
    assert problem.startswith("1 saved row is wanted") and hint.startswith("graphprune restore --wanted")
    assert "one of its sources exists" in why(db, graph.name, graph.key("A"))
    assert db.rows("SELECT * FROM graphprune.restore(%s, wanted => true)", graph.name) == [(graph.key("A"), None)]
    assert (graph.entities(), graph.faults()) == ("A", [])


OCCASIONS = {
    "a day": lambda db: db("SELECT t.pass('1 day')"),
    "a rescan": lambda db: db.json("rescan"),
    "a resume": lambda db: (db.json("pause"), db.json("resume", "--all")),
    "a resume by the setting": lambda db: db(
        "UPDATE graphprune.graphs SET paused = true; UPDATE graphprune.graphs SET paused = false"
    ),
    "no grace": lambda db: db("CALL graphprune.drain(no_grace => true)"),
}


@pytest.mark.parametrize("occasion", OCCASIONS)
def test_every_saved_row_is_looked_at_long_before_its_window_ends(tags, db, occasion):
    tags.bury("A B"), tags.collect()
    quickly(db, tags.using("A"))
    assert tags.collect("1 hour") == ""
    OCCASIONS[occasion](db)
    assert (tags.collect(), tags.saved()) == ("A", "B")


def test_an_idle_worker_takes_the_daily_look(tags, db):
    tags.bury("A"), tags.collect()
    quickly(db, tags.using("A")), tags.wait("1 day")
    db.worker()
    until(lambda: tags.entities() == "A")


def test_a_round_of_many_pages_misses_no_row(tags, db):
    db("INSERT INTO tag SELECT i, i FROM generate_series(1, 60) i; SELECT graphprune.rescan('public.tag')")
    db("SELECT t.pass('2 hours'), t.collect(size => 4, graph => 'public.tag')")
    quickly(db, "INSERT INTO tagged SELECT 'w', i FROM generate_series(1, 60, 3) i")
    db("CALL graphprune.drain(batch_size => 1, no_grace => true)")
    assert db("SELECT array_agg(id ORDER BY id) FROM tag") == list(range(1, 61, 3))


@pytest.mark.parametrize("windows", [("7 days", "7 days"), ("30 days", "1 hour"), ("1 day", "7 days")])
def test_posts_that_come_back_from_a_backup_keep_their_files_and_no_others(blog, db, windows):
    blog.set("attachments", undo_window=windows[0]), blog.set("blobs", undo_window=windows[1])
    blog.delete_posts()
    db("INSERT INTO posts VALUES (1)")
    blog.after("8 days")
    assert (blog.blobs.saved(), blog.listed()) == ("1", "two")
    assert "a wanted row needs it" in why(db, "public.blobs", 1)
    blog.after("40 days")
    assert (blog.saved(), blog.listed(), blog.blobs.problems()) == (("1", "1"), "two", "")
    assert "restore --wanted" in db.cli("status").stdout
    assert db.cli("restore", "--wanted").stdout == "Restored 1 entity to public.attachments.\n"
    assert (blog.live(), blog.listed(), blog.attachments.problems()) == (("1", "1"), "two", "")


def test_a_post_whose_insert_was_still_open_during_the_batch_keeps_its_file(blog, db):
    writer = db.session()
    db("DELETE FROM posts"), writer("BEGIN; INSERT INTO posts VALUES (1)")
    blog.after("2 hours"), writer("COMMIT"), blog.after("2 hours"), blog.after("8 days")
    assert (blog.saved(), blog.listed()) == (("1", "1"), "two")


@pytest.mark.parametrize("end", ["DELETE FROM posts", "DELETE FROM graphprune.deleted WHERE graph ~ 'attachments'"])
def test_what_a_row_needed_goes_once_that_is_not_wanted_or_is_erased(blog, db, end):
    blog.delete_posts(), db("INSERT INTO posts VALUES (1)"), blog.after("8 days")
    db(end), blog.after("1 day"), blog.after("0")
    assert (blog.saved(), blog.listed(), blog.attachments.problems()) == (("", ""), "one two", "")


def test_a_row_that_goes_only_after_its_user_was_found_wanted_is_needed_too(blog, db):
    blog.set("blobs", undo_window="1 minute")
    db("DELETE FROM posts"), blog.attachments.collect("2 hours"), db("INSERT INTO posts VALUES (1)")
    db("SELECT graphprune.rescan('public.attachments')"), blog.attachments.collect("0")
    blog.blobs.collect("2 hours"), blog.blobs.collect("2 minutes")
    assert (blog.blobs.saved(), blog.listed()) == ("1", "two")


def test_a_need_is_followed_through_owned_rows_arrays_and_three_graphs(blog, db):
    db("""CREATE TABLE discs (name text PRIMARY KEY); INSERT INTO discs VALUES ('a'), ('b');
        CREATE TABLE copies (blob_id integer PRIMARY KEY REFERENCES blobs, on_discs text[]);
        INSERT INTO copies VALUES (1, '{a}'), (2, '{b}')""")
    blog.blobs.attach("--owns copies.blob_id")
    discs = Table(db, "discs", "name").attach("--uses copies.on_discs --undo-window 1h")
    blog.delete_posts(), discs.collect(), db("INSERT INTO posts VALUES (1)")
    assert (discs.collect("2 hours"), discs.saved()) == ("", "a")
    db.json("restore", "--wanted")
    assert discs.rows() == "a"


def test_a_row_waits_while_too_many_older_rows_that_may_need_it_are_unseen(blog, db):
    blog.set("blobs", undo_window="1 hour")
    db("INSERT INTO posts VALUES (3); INSERT INTO attachments SELECT i, 'Post', 3 FROM generate_series(10, 30) i")
    db("DELETE FROM posts WHERE id = 3"), blog.after("2 hours")
    db("DELETE FROM posts"), blog.after("2 hours"), blog.after("2 hours"), db("INSERT INTO posts VALUES (1)")
    db("SELECT t.pass('2 hours'), t.collect(size => 1, graph => 'public.blobs')")
    assert blog.listed() == ""
    blog.blobs.collect("0")
    assert blog.listed() == "two"


def test_a_row_waits_while_a_graph_that_may_need_it_is_paused(blog, db):
    blog.delete_posts(), blog.set("attachments", paused=True)
    blog.blobs.collect("8 days")
    assert blog.listed() == "" and "public.attachments, which may need them, is paused" in blog.blobs.problems()
    blog.set("attachments", paused=False), blog.after("0")
    assert (blog.listed(), blog.blobs.problems()) == ("one two", "")


def test_the_parent_of_a_wanted_row_that_cannot_come_back_stays_too(tags, db):
    db("ALTER TABLE tag ADD parent bigint REFERENCES tag; CREATE INDEX ON tag (parent)"), attach(db)
    tags.create("P"), tags.doom("A B"), db("UPDATE tag SET parent = 80 WHERE id = 65"), tags.settle()
    db("ALTER TABLE tag ADD CONSTRAINT no_a CHECK (name <> 'A')"), quickly(db, tags.using("A"))
    assert (tags.collect("8 days"), tags.saved()) == ("", "A P")
    assert [problem for problem, _ in tags.faults()] == ["1 saved row is named by a use, and not back yet"]
    assert 'cannot come back now: new row for relation "tag" violates check' in why(db, tags.name, 65)
    assert "no_a" in db.json("restore", "--wanted", status=1)["errors"][0]
    db("ALTER TABLE tag DROP CONSTRAINT no_a")
    assert (tags.collect("1 day"), tags.faults()) == ("A P", [])


def test_a_row_whose_return_outlasts_the_timeout_holds_no_batch_up(tags, db):
    tags.bury("A"), quickly(db, tags.using("A")), tags.doom("B", ago="1 day")
    add_trigger(db, "BEFORE INSERT ON tag", "RAISE query_canceled")
    assert (tags.collect(), tags.saved(), len(tags.faults())) == ("", "A B", 1)


def restore_table(db, dump, table):
    dump.restore(
        db, lambda: None, "--data-only", "--disable-triggers",
        entries=[entry for entry in dump.entries if f"TABLE DATA public {table} " in entry],
    )  # fmt: skip


@pytest.mark.parametrize("tables", [["posts", "attachments"], ["posts", "attachments", "blobs"]], ids=["some", "all"])
@pytest.mark.usefixtures("memory")
def test_a_restore_of_one_table_after_another_meets_no_collector_and_ends_whole(blog, db, tmp_path, pg_dump, tables):
    dump = Dump(db, tmp_path, "--data-only", "--schema=public")
    blog.delete_posts(), db("SELECT t.pass('6 days 23 hours')")
    for table in tables:
        restore_table(db, dump, table)
        blog.after("20 minutes")
    blog.after("2 hours"), blog.after("8 days")
    assert (blog.live(), blog.saved(), blog.listed()) == (("1 2", "1 2"), ("", ""), "")


@pytest.mark.parametrize("emptied", ["", "TRUNCATE attachments;"])
def test_a_load_in_replica_mode_gets_its_blobs_at_the_first_run_after_the_documented_steps(blog, db, emptied):
    blog.delete_posts(), db.json("pause")
    quickly(db, emptied + "INSERT INTO posts VALUES (1); INSERT INTO attachments VALUES (1, 'Post', 1, 1)")
    db.json("rescan"), db.json("resume", "--all"), db.json("run")
    assert (blog.live(), db.json("status")["problems"]) == (("1", "1"), [])


STANDSTILLS = {
    "paused": ("SELECT graphprune.pause('public.tag')", "SELECT graphprune.resume('public.tag')"),
    "stopped": ("CREATE TABLE other (tag_id bigint)", "DROP TABLE other"),
    "held": ("VACUUM FULL tagged", "SELECT t.pass('1 hour')"),
}


@pytest.mark.parametrize("state", STANDSTILLS)
def test_nothing_expires_while_a_graph_stands_still_and_problems_says_so(tags, db, state):
    begin, end = STANDSTILLS[state]
    tags.bury("A"), tags.wait("8 days"), db(begin), tags.try_batch()
    assert (tags.saved(), db("SELECT state FROM graphprune.status WHERE graph = 'public.tag'")) == ("A", state)
    assert f"saved rows stay past their undo window while the graph is {state}" in tags.problems()
    db(end), tags.collect()
    assert (tags.saved(), tags.faults()) == ("", [])


def test_rows_expire_in_a_graph_that_has_reached_its_daily_limit(tags, db):
    tags.bury("A"), tags.set(daily_limit=0), tags.wait("8 days"), db(tags.batch)
    assert (tags.saved(), db("SELECT state FROM graphprune.status WHERE graph = 'public.tag'")) == ("", "limited")


@pytest.mark.parametrize("erase", ["DELETE FROM graphprune.deleted", "TRUNCATE attachments, blobs"])
def test_the_hosts_own_erasing_overrules_the_look(blog, db, erase):
    blog.delete_posts(), db("INSERT INTO posts VALUES (1)"), blog.after("1 day")
    db(erase)
    assert blog.saved() == ("", "") and "wanted" not in blog.attachments.problems()
    assert db("SELECT count(*) FROM graphprune_private._wanted") == 0


def test_a_saved_value_that_a_new_type_cannot_hold_fails_no_run(db):
    db("""CREATE TABLE posts (id integer PRIMARY KEY); INSERT INTO posts VALUES (1);
        CREATE TABLE notes (id integer PRIMARY KEY, kind text, post integer); CREATE INDEX ON notes (post);
        INSERT INTO notes VALUES (1, 'secret', 1)""")
    notes = Table(db, "notes").attach("""--source "post=posts.id WHERE kind = 'secret'" """)
    db("DELETE FROM posts"), notes.collect()
    db("CREATE TYPE kinds AS ENUM ('open'); ALTER TABLE notes ALTER kind TYPE kinds USING kind::kinds")
    notes.attach("""--ignore posts.id --source "post=posts.id WHERE kind = 'open'" """)
    notes.collect("8 days"), notes.collect()
    assert notes.saved() == ""


def test_a_monitor_sees_how_many_rows_are_wanted_and_the_state(blog, db, cluster):
    blog.delete_posts(), db("INSERT INTO posts VALUES (1), (2)"), blog.after("1 day")
    with cluster.stranger(db) as (role, dsn):
        db("SELECT graphprune.grant_rights(%s, 'monitor')", role)
        status = db.json("status", "--graph", "public.attachments", dsn=dsn)
    assert [problem["problem"] for problem in status["problems"]] == [
        "2 saved rows are wanted by a source that exists again"
    ]
    assert [row["state"] for row in status["banks"]] == ["on"]


def test_why_tries_a_restore_and_leaves_nothing_of_it(db):
    db("""CREATE TABLE tag (id serial PRIMARY KEY); INSERT INTO tag VALUES (5);
        CREATE TABLE tagged (tag_id integer PRIMARY KEY REFERENCES tag)""")
    own_labels(db), db("INSERT INTO label VALUES (5, 'en')")
    tags = Table(db, "tag")
    tags.rescan()
    assert "can be restored until" in why(db, tags.name, 5)
    assert (tags.rows(), tags.saved(), db.rows("TABLE label"), db("SELECT nextval('tag_id_seq')")) == ("", "5", [], 1)


def test_a_look_beside_a_large_json_use_spills_nothing_to_disk(db):
    db("""
        CREATE TABLE tag (id bigint PRIMARY KEY); INSERT INTO tag VALUES (1), (2);
        CREATE TABLE post AS SELECT '{"tags": [1]}'::jsonb AS body FROM generate_series(1, 5000);
        ANALYZE post
    """)
    Table(db, "tag").attach("--uses post.body:$.tags").rescan()
    limited = db.session(db.admin_dsn)
    limited("SET temp_file_limit = 0; SELECT graphprune.resume('public.tag')")
    limited("SELECT graphprune.prune_batch('public.tag')")
    assert db.rows("SELECT key FROM graphprune.deleted") == [("2",)]
