"""A graph's state, in `status` and in a worker's log, and runs that keep failing."""

import re

from tests.graphs import graph_of
from tests.references.tables import Table
from tests.support import until
from tests.undo.hosts import add_trigger

CHANGES = [
    ("SELECT graphprune.pause('public.tag')", "paused"),
    ("SELECT graphprune.resume('public.tag')", "on"),
    ("UPDATE graphprune.graphs SET daily_limit = 0 WHERE name = 'public.tag'", "limited"),
    ("VACUUM FULL tagged", "held"),
    ("DROP TRIGGER graphprune_insert ON tag", "stopped"),
]


def test_status_prints_each_state_and_a_worker_logs_each_change_once(db):
    graph_of(db, "immediate")
    worker = db.worker()

    def logged():
        return re.findall(r"graph 'public.tag' is now (\w+)", worker.log)

    for count, (change, state) in enumerate(CHANGES, 1):
        db(change)
        until(lambda count=count: len(logged()) >= count)
        assert re.search(rf"public.tag +{state} ", db.cli("status").stdout)
    assert logged() == [state for _, state in CHANGES]


def test_two_failed_runs_are_a_problem_until_one_succeeds(db):
    db("""CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (body json);
        INSERT INTO tag VALUES (1); INSERT INTO post VALUES ('{"tag": 1}')""")
    tags = Table(db, "tag").attach("--uses post.body:$.tag")
    db(r"""DELETE FROM post; SELECT t.pass('2 hours'); INSERT INTO post VALUES ('{"tag": "\ud83d"}')""")
    db.json("run", status=1)
    assert tags.problems() == ""
    db.json("run", status=1)
    assert tags.problems().startswith("its last two runs failed: ")
    db("DELETE FROM post"), db("CALL graphprune.drain()")
    assert "failed" not in tags.problems()


def test_a_run_that_finds_nothing_to_do_ends_that_problem_too(db):
    tags = graph_of(db, "immediate")
    db("CREATE TABLE other (tag_id bigint)")
    db.json("run", status=1), db.json("run", status=1)
    db("DROP TABLE other")
    assert len(tags.problems()) == 1
    db("CALL graphprune.drain()")
    assert tags.problems() == []


def test_resume_says_what_still_holds_a_graph(db):
    graph_of(db, "immediate")
    assert db.cli("resume").stdout == "public.tag: resumed.\n"
    for change, state in CHANGES[2:]:
        db(change), db.json("pause")
        assert "resumed" not in db.cli("resume").stdout and db.json("resume")["states"] == {"public.tag": state}


def test_status_prints_an_error_once(db):
    tags = graph_of(db, "immediate")
    tags.doom("A"), add_trigger(db, "BEFORE DELETE ON tag", "RAISE 'not today'")
    for _ in range(3):
        db("SELECT t.pass('10 minutes')"), db.json("run", status=1)
    assert db.cli("status").stdout.count("not today") == 1

    db("CREATE TABLE other (tag_id bigint)")
    for _ in range(3):
        db.json("run", status=1)
    assert db.cli("status").stdout.count("other.tag_id looks like") == 1
