import dataclasses
import os
import pty
import subprocess
from importlib.metadata import version

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import graphprune
from harness import graphs
from tests.support import GRAPHPRUNE, ROOT, cli, cli_process

pytestmark = pytest.mark.usefixtures("memory")


GARBAGE = "SELECT t.unit('u', 'A B C'), t.unit('b', 'B'), t.unit('c', 'C'), t.drop('u')"


def test_audit_run_and_status_report_in_json(db):
    db(GARBAGE)
    audit = db.json("audit")
    assert (audit["orphan_entities"], audit["stale_cooccurrences"]) == (1, 3)
    assert db.json("status")["due"] == 3

    report = db.json("run")
    assert report.pop("seconds") > 0
    assert report == {
        "entities_examined": 3,
        "orphan_entities_pruned": 1,
        "stale_cooccurrences_pruned": 1,
        "relink_units_processed": 0,
        "relink_links_added": 0,
        "orphan_cooccurrences_pruned": 2,
        "entities_saved": 0,
        "queues_drained": True,
        "errors": [],
    }
    status = db.json("status", "--check")
    assert (status["due"], status["oldest_due_seconds"], status["problems"]) == (0, 0, [])
    assert [(run["state"], run["stage"], run["error"]) for run in status["runs"]] == [
        ("done", "prune.attempt=1/3", None)
    ]


def test_a_spent_budget_is_logged_and_no_failure(db):
    db(GARBAGE)
    done = db.cli("run", "--budget=0")
    assert done.returncode == 0 and "budget of 0 s is spent" in done.stderr and "Due work is left" in done.stdout
    assert db("SELECT t.garbage()") == 4


def test_the_python_api_returns_frozen_results_of_both_passes(db):
    db("SELECT t.timeline(9, 2), t.drop('u5');" + GARBAGE)
    assert not graphprune.run(db.dsn, budget=0).queues_drained
    assert graphprune.run(db.dsn, "public", "other").prune.entities_examined == 0
    result = graphprune.run(db.dsn)
    assert result.prune == graphprune.EntityPrunePassResult(3, 1, 1, queue_exhausted=True)
    assert (result.relink.units_processed, result.relink.relink_links_added, result.queues_drained) == (2, 2, True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.prune.entities_examined = 0
    with pytest.raises(graphprune.Error, match="no graph is attached"):
        graphprune.run(db.dsn, "nowhere")


def test_no_grace_takes_each_waiting_candidate_once(db):
    db("CREATE TABLE notes (e uuid REFERENCES entities); SELECT t.entity('kept'), t.entity('new')")
    db("INSERT INTO notes VALUES (t.id('kept'))")
    report = db.json("run", "--no-grace")
    assert (report["entities_examined"], report["queues_drained"], db("SELECT t.graph()")) == (2, True, "kept |")


def test_a_paused_graph_is_left_undrained(db):
    db.json("pause"), db(GARBAGE)
    assert db.json("run", "--no-grace")["queues_drained"] is False
    assert "paused" in db.cli("status").stdout
    db.json("resume"), db.json("run")
    assert db("SELECT t.garbage()") == 0


def test_one_broken_graph_does_not_stop_a_run(db):
    db("SELECT graphprune.create_graph('broken'); DROP TABLE broken.unit_entities;" + GARBAGE)
    report = db.json("run", status=1)
    assert report["orphan_entities_pruned"] == 1 and "broken.unit_entities does not exist" in report["errors"][0]


def test_a_run_works_where_the_default_isolation_is_serializable(db):
    db(GARBAGE), db(f"ALTER DATABASE {db.conn.info.dbname} SET default_transaction_isolation = serializable")
    db.json("install")
    assert db.json("run")["orphan_entities_pruned"] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "run --budget=-1",
        "run --budget=nan",
        "run --batch-size=0",
        "run --schema=a --all",
        "run --no-grace",
        "resume",
        "worker --slots=0",
        "retain -",
        "run postgresql://user:secret@/db",
    ],
)
def test_wrong_usage_exits_2(db, arguments):
    db("SELECT graphprune.create_graph('second')")
    done = db.cli(*arguments.split())
    assert done.returncode == 2 and "secret" not in done.stderr


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://user:hunter2@/db?host={nowhere}",
        "postgresql://user:a@hunter2@/db?host={nowhere}",
        "postgresql://user:hunter2/a@/db?host={nowhere}",
        "postgresql://user:hunter2%zz@/db?host={nowhere}",
        "postgres:/user:hunter2@/db?host={nowhere}",
        "postgresql+psycopg://user:hunter2@/db?host={nowhere}",
        "host={nowhere} password=a hunter2",
    ],
)
@pytest.mark.parametrize("command", ["install", "run"])
def test_no_database_is_one_line_with_no_password(tmp_path, command, dsn):
    done = cli(command, "--dsn", dsn.format(nowhere=tmp_path.parent))
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "hunter2" not in done.stderr


def test_it_connects_by_dsn_else_database_url_else_libpq(db):
    given = conninfo_to_dict(db.dsn)
    libpq = os.environ | {f"PG{key.replace('dbname', 'database').upper()}": given[key] for key in given}
    wrong = {"DATABASE_URL": make_conninfo(db.dsn, dbname="no_such_database")}
    assert given["dbname"] in cli_process("status", env=libpq).stderr
    assert "no_such_database" in cli_process("status", env=libpq | wrong).stderr
    assert db.cli_process("status", env=os.environ | wrong).returncode == 0


def test_users_text_stays_text_on_a_terminal(db):
    bank = "[red]:smile:\x1b[2J\n%s"
    db("SELECT t.unit('u', 'A', %s), t.drop('u')", bank)
    db("SELECT t.collect('another')")  # which finds out its bank
    for command in ("status", "audit"):
        assert "[red]:smile:\\x1b[2J\\n%s" in db.cli(command).stdout
    assert db.json("run", "--bank", bank)["orphan_entities_pruned"] == 1


def test_a_terminal_gets_a_progress_bar(db):
    db(GARBAGE)
    ours, theirs = pty.openpty()
    subprocess.run([*GRAPHPRUNE, "run", "--dsn", db.dsn], stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True)
    assert "1 orphan " in os.read(ours, 65536).decode()
    os.close(ours), os.close(theirs)


def test_the_whole_debian_graph_is_clean_after_a_tenth_is_deleted(db):
    graph = graphs.debian()
    graphs.stage(db.conn, graph), graphs.insert(db.conn)
    db("DELETE FROM documents WHERE id = ANY (%s)", graphs.shuffled(graph)[: len(graph) // 10])
    pairs, before = db("SELECT count(*) FROM entity_cooccurrences"), db.json("audit")
    report, after = db.json("run"), db.json("audit")
    print(pairs, before, report)

    assert pairs > 500_000
    assert report["orphan_entities_pruned"] == before["orphan_entities"] > 0
    assert db("SELECT count(*) FROM entity_cooccurrences") == pairs - before["stale_cooccurrences"]
    assert (after["orphan_entities"], after["stale_cooccurrences"]) == (0, 0)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_demo_and_collects_a_table(bare, tmp_path, source):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    if source == "wheel":
        run("uv", "build", "--quiet", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run("uv", "venv", "--quiet", "venv")
    run("uv", "pip", "install", "--quiet", "--python", "./venv", package)
    command = tmp_path / "venv/bin/graphprune"
    assert "Both graphs are clean" in run(command, "demo")

    bare("""CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (tag int PRIMARY KEY REFERENCES tag);
        INSERT INTO tag VALUES (1), (2); INSERT INTO post TABLE tag""")
    run(command, "attach", "tag", "--dsn", bare.dsn), bare("DELETE FROM post WHERE tag = 1")
    run(command, "run", "--no-grace", "--dsn", bare.dsn)
    assert bare.rows("TABLE tag") == [(2,)]


def test_the_demo_says_how_to_get_postgresql(monkeypatch):
    from graphprune.db import local_server

    monkeypatch.setattr(local_server, "_HOMES", ())
    monkeypatch.setenv("PATH", "")
    with pytest.raises(graphprune.Error, match="apt-get install postgresql"):
        local_server.find_programs()


def test_it_tells_its_version():
    assert cli("--version").stdout == f"graphprune {version('graphprune')}\n"


def test_a_run_says_when_it_knows_of_no_such_bank(db):
    db("SELECT t.unit('u', 'A', 'alice')")
    known, unknown = (db.cli("run", "--bank", bank) for bank in ("alice", "alcie"))
    assert (known.returncode, unknown.returncode) == (0, 0)
    assert "no such bank" not in known.stderr and "no such bank is known: 'alcie'" in unknown.stderr


def test_a_run_that_leaves_work_says_why(db):
    db("SELECT t.entity('N')")
    assert "In public, 1 candidate waits, the first until 2" in db.cli("run").stdout
    db("SELECT graphprune.pause('public')")
    assert "public is paused" in db.cli("run").stdout
