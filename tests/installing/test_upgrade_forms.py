"""Upgrading what only release 0.3.0 has, which tests/released/1e33755.psql describes, in a database of table graphs."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from graphprune.admin.install import install
from graphprune.db.migrate import script
from tests.installing.releases import TABLES_ONLY, waiting_for
from tests.support import until

STORED = [
    "SELECT name, grace, undo_window, collect_never_used, keep, outbox, sweep, daily_limit FROM graphprune.graphs",
    "SELECT graph, key, table_name, row FROM graphprune.saved_rows",
    "SELECT graph, key, reason, deleted_at FROM graphprune.deleted",
    "SELECT graph, key, file FROM graphprune.outbox WHERE graph = 'shop.blob'",
    "SELECT graph, due + waiting, failing, saved FROM graphprune.status WHERE graph <> 'shop.thumbnail'",
]

# The ways to name a tag that 0.2.0 lacked.
USES = ["(spelled) VALUES ('{}')", "(named) VALUES ('spare {}')", "(kind, target) VALUES ('Tag', {})"]

WAYS = {"command": install, "script": lambda conn: conn.execute(script())}


@pytest.fixture
def old(released):
    return released(TABLES_ONLY)


@pytest.fixture(params=WAYS)
def upgraded(old, request):
    WAYS[request.param](old.conn)
    return old


def column(db, query):
    return {value for (value,) in db.rows(query)}


def collect(db, graph, after="0"):
    db("SELECT t.pass(%s)", after)
    db("CALL graphprune.drain(%s)", graph)


def restore(db, graph, key):
    assert db.rows("SELECT error FROM graphprune.restore(%s, keys => %s)", graph, [key]) == [(None,)]


@pytest.mark.parametrize("way", WAYS)
def test_the_upgrade_keeps_settings_saved_rows_files_and_the_backlog(old, way):
    before = [sorted(old.rows(query), key=str) for query in STORED]
    assert all(before)
    WAYS[way](old.conn)
    assert [sorted(old.rows(query), key=str) for query in STORED] == before


def test_every_form_of_reference_still_keeps_owns_or_is_ignored(upgraded):
    db = upgraded
    db("DROP FUNCTION shop.refuse CASCADE; SELECT graphprune.rescan('shop.tag')")
    collect(db, "shop.tag"), collect(db, "shop.tag", after="3 hours")
    assert column(db, "SELECT id FROM shop.tag") == {1, 2, 3, 4, 5, 6, 8, 14, 31, 32, 33}
    assert db.rows("SELECT tag_id FROM shop.spelling UNION SELECT tag_id FROM shop.statistic") == []
    assert column(db, "SELECT tag_id FROM shop.click") == {11, 21}

    restore(db, "shop.tag", "11")
    assert db.rows("SELECT * FROM shop.spelling, shop.statistic") == [(11, "fr", "o-n-z-e", 11, 1100)]
    db("DELETE FROM shop.post")
    collect(db, "shop.tag", after="3 hours")
    assert column(db, "SELECT id FROM shop.tag") - {11} == {8}


def test_a_lost_source_and_a_sweeps_first_look_end_their_graces_on_time(upgraded):
    db = upgraded
    names = "SELECT fate FROM shop.note UNION ALL SELECT name FROM shop.topic"
    lasting = ["kept", "kept by its list", "of another kind", "used"]
    for span, waiting in (("20 minutes", ["in grace", "seen once"]), ("11 minutes", [])):
        collect(db, "shop.note", after=span), collect(db, "shop.topic")
        assert sorted(name for (name,) in db.rows(names)) == sorted(waiting + lasting)

    restore(db, "shop.note", "saved"), restore(db, "shop.topic", "(1,2)")
    assert db.rows(names).count(("saved",)) == 2


def test_a_noted_file_is_listed_and_a_saved_rows_file_once_its_window_ends(upgraded, cluster):
    db = upgraded
    consumer = db.session(make_conninfo(db.dsn, user=f"{cluster.owner}_outbox"))
    take = "DELETE FROM graphprune.outbox WHERE graph = 'shop.blob' RETURNING file"
    collect(db, "shop.blob")
    assert column(consumer, take) == {"listed", "noted"}
    collect(db, "shop.blob", after="8 days")
    assert column(consumer, take) == {"saved"}
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        consumer("TABLE graphprune.deleted")


def test_a_swept_graph_with_an_outbox_stops_until_that_is_cleared_and_keeps_its_listed_file(upgraded):
    db = upgraded
    db("SELECT graphprune.rescan('shop.thumbnail')")
    assert "outbox" in db.json("run", "--graph=shop.thumbnail", "--no-grace", status=1)["errors"][0]
    assert db("SELECT state FROM graphprune.status WHERE graph = 'shop.thumbnail'") == "stopped"
    assert column(db, "TABLE shop.thumbnail") == {"used", "unused"}

    db("SELECT graphprune.attach_table('shop.thumbnail', outbox => '')")
    db.json("run", "--graph=shop.thumbnail", "--no-grace")
    assert column(db, "TABLE shop.thumbnail") == {"used"}
    assert column(db, "SELECT file FROM graphprune.outbox WHERE graph = 'shop.thumbnail'") == {"listed"}
    restore(db, "shop.thumbnail", "saved")


def test_routines_that_gained_arguments_can_be_called_while_the_upgrade_is_unfinished(old):
    old(script(["load"]))
    assert old("SELECT graphprune.attach_table('shop.blob')") == "shop.blob"
    restore(old, "shop.blob", "2")


def test_a_monitor_still_reads_the_status_and_no_saved_row(upgraded, cluster):
    monitor = make_conninfo(upgraded.dsn, user=f"{cluster.owner}_monitor")
    assert upgraded.json("status", "--check", "--graph=shop.blob", dsn=monitor)["problems"] == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        upgraded.session(monitor)("TABLE graphprune.saved_rows")


@pytest.mark.parametrize("way", WAYS)
def test_writers_rescue_before_and_after_an_upgrade_that_waits_for_a_reader(old, way, background):
    spares = iter(range(101, 161))

    def rescue():
        for use, key in zip(USES, spares, strict=False):
            old(f"INSERT INTO shop.post {use.format(key)}")
            assert old("SELECT label FROM shop.tag JOIN shop.label ON tag_id = id WHERE id = %s", key) == f"label {key}"

    (reader := old.session())("BEGIN; SELECT count(*) FROM graphprune.status")
    upgrade = background(WAYS[way], old.session().conn)
    until(lambda: waiting_for(old, reader) or upgrade.done())
    rescue()
    old("INSERT INTO shop.attachment VALUES (2); INSERT INTO shop.blob VALUES (5, 'listed')")
    assert not upgrade.done()
    reader("COMMIT")
    upgrade.result()
    rescue()

    old("DROP FUNCTION shop.refuse CASCADE")
    collect(old, "shop.tag", after="8 days"), collect(old, "shop.blob")
    assert column(old, "SELECT id FROM shop.tag WHERE id > 100") == set(range(101, 107))
    assert column(old, "SELECT file FROM graphprune.outbox WHERE graph = 'shop.blob'") == {"noted"}
