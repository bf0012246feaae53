"""One command on many databases."""

import gzip
import json
import os
import re
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from graphprune.db.fleet import read_fleet
from graphprune.errors import Error
from harness.embedded import free_port
from tests.installing.releases import COMMITS, psql
from tests.support import ROOT, Process, cli, samples, until

ORPHAN = "SELECT t.unit('u', 'A'), t.drop('u')"


@pytest.fixture
def databases(cluster):
    """Makes that many databases, each with one orphan."""
    with ExitStack() as stack:

        def make(count):
            made = [stack.enter_context(cluster.database(memory=True)) for _ in range(count)]
            for db in made:
                db(ORPHAN)
            return made

        yield make


@pytest.fixture
def hanging():
    """The DSN of a socket that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        yield f"postgresql://app:hunter2@127.0.0.1:{silent.getsockname()[1]}/hangs"


@pytest.fixture
def down(tmp_path):
    return make_conninfo(host=str(tmp_path), user="app", password="hunter2", dbname="down")


@pytest.fixture
def older(bare):
    """A database of an earlier release, with the rights that its dump gives to other roles going to its owner."""
    dump = gzip.decompress((ROOT / f"tests/released/{COMMITS['0.2.0']}.sql.gz").read_bytes()).decode()
    psql(bare.dsn, re.sub(r"released_\w+", bare.conn.info.user, dump))
    return bare


@contextmanager
def working(dsns, *options):
    worker = Process("worker", "--poll=0.05", *options, *given(dsns))
    try:
        yield worker
    finally:
        worker.kill()


def given(dsns):
    return [f"--dsn={dsn}" for dsn in dsns]


def name_of(dsn):
    (member,) = read_fleet([dsn], [])
    return member.name


def is_clean(db):
    return not db("SELECT EXISTS (TABLE entities)")


def by_database(port, metric):
    return {s.labels["database"]: s.value for s in samples(port) if s.name == metric}


@pytest.mark.usefixtures("memory")
def test_a_worker_serves_the_healthy_reports_the_others_and_serves_them_once_mended(
    databases, hanging, down, older, server
):
    healthy, not_installed = databases(2)
    not_installed.json("uninstall")
    local, stopped = server
    stopped(ORPHAN), local.stop("fast")
    # It never gives up on the one that hangs, so whatever is collected did not wait for that.
    sick = [f"{hanging}?connect_timeout=3600", down, older.dsn, not_installed.dsn, stopped.dsn]
    port = free_port()
    with working([*sick, healthy.dsn], "--slots=1", f"--metrics-port={port}") as worker:
        until(lambda: is_clean(healthy))
        for dsn, saying in zip(
            sick[1:],
            ["cannot connect", "this database has an older", "graphprune is not installed", "cannot connect"],
            strict=True,
        ):
            until(lambda: f"ERROR [{name_of(dsn)}] {saying}" in worker.log)  # noqa: B023
        until(lambda: f"INFO [{name_of(healthy.dsn)}] graph 'public'" in worker.log)
        up = dict.fromkeys(map(name_of, sick), 0) | {name_of(healthy.dsn): 1}
        until(lambda: by_database(port, "graphprune_database_up") == up)
        until(lambda: by_database(port, "graphprune_orphan_entities_pruned_total") == {name_of(healthy.dsn): 1})

        local.start(), stopped.reconnect()
        older.json("install")
        not_installed.json("install"), not_installed("UPDATE graphprune.graphs SET grace = '0'")
        until(lambda: is_clean(stopped) and is_clean(not_installed), 60)
        until(lambda: sum(by_database(port, "graphprune_database_up").values()) == 4, 60)

        worker.popen.terminate()
        assert worker.popen.wait(30) == 0
        assert not any(
            text in worker.log for text in ("hunter2", conninfo_to_dict(healthy.dsn)["password"], "Traceback")
        )


def test_a_worker_reports_a_database_that_hangs(databases, hanging):
    (healthy,) = databases(1)
    with working([f"{hanging}?connect_timeout=2", healthy.dsn]) as worker:
        until(lambda: f"[{name_of(hanging)}] cannot connect: connection timeout expired" in worker.log)


def test_slots_bound_the_runs_of_all_databases_together(databases, monkeypatch):
    # On a loaded machine a healthy database can be slow enough to lose its slot, which is not what this tests.
    patient = "import graphprune.cli, graphprune.collect.worker as w; w.SILENCE = 3600; graphprune.cli.app()"
    monkeypatch.setattr("tests.support.GRAPHPRUNE", [sys.executable, "-c", patient])
    fleet = databases(4)
    gates = {db: db.close_gate("entities") for db in fleet}
    with working([db.dsn for db in fleet], "--slots=2", "--batch-timeout=0") as worker:
        until(lambda: worker.log.count("connected") == 4)
        while gates:
            until(lambda: sum(bool(db.at_gate()) for db in gates) >= min(2, len(gates)))
            held = [db for db in gates if db.at_gate()]
            assert len(held) <= 2
            gates.pop(held[0])()
            until(lambda: is_clean(held[0]))  # noqa: B023


def test_a_database_whose_batches_are_stuck_leaves_a_slot_for_the_others(databases):
    stuck, healthy = databases(2)
    stuck("SELECT t.unit('v', 'B', 'another'), t.drop('v')"), stuck.close_gate("entities"), healthy.json("pause")
    with working([stuck.dsn, healthy.dsn], "--slots=2", "--batch-timeout=0", "--wall-timeout=0"):
        until(stuck.at_gate), healthy.json("resume")
        until(lambda: is_clean(healthy))


@pytest.mark.usefixtures("memory")
def test_a_server_that_freezes_in_a_run_gives_up_the_only_slot(databases, server):
    (healthy,) = databases(1)
    _, freezing = server
    freezing(ORPHAN), healthy.json("pause")
    release = freezing.close_gate("entities")
    with working([freezing.dsn, healthy.dsn], "--slots=1", "--batch-timeout=0", "--wall-timeout=0"):
        postmaster = psutil.Process(until(freezing.at_gate)).parent()
        postmaster.suspend()
        frozen = [postmaster.pid, *(child.pid for child in postmaster.children())]
        try:
            for pid in frozen:
                os.kill(pid, signal.SIGSTOP)
            healthy.json("resume")
            until(lambda: is_clean(healthy))
        finally:
            for pid in frozen:
                os.kill(pid, signal.SIGCONT)
        release()
        until(lambda: is_clean(freezing))


def test_a_database_that_falls_idle_goes_back_to_one_connection(databases):
    busy, idle = databases(2)
    release = busy.close_gate("entities")
    with working([busy.dsn, idle.dsn], "--slots=3"):
        until(lambda: busy.at_gate() and busy.clients() > 1)
        release()
        until(lambda: is_clean(busy) and is_clean(idle) and busy.clients() == idle.clients() == 1)


@pytest.mark.parametrize("command", ["run", "status", "install"])
def test_a_command_reports_each_database_and_fails_if_any_failed(databases, hanging, down, older, command):
    (healthy,) = databases(1)
    dsns = [f"{hanging}?connect_timeout=2", down, older.dsn, healthy.dsn]
    done = cli(command, "--json", *given(dsns))
    report = json.loads(done.stdout)

    assert [entry["database"] for entry in report["databases"]] == list(map(name_of, dsns))
    failed = [entry["database"] for entry in report["databases"] if entry.get("errors")]
    assert failed == list(map(name_of, dsns[: 2 if command == "install" else 3]))
    assert [error.split(": ")[0] for error in report["errors"]] == failed
    assert done.returncode == 1 and all(f"[{name}]" in done.stderr for name in failed)
    assert "hunter2" not in done.stdout + done.stderr
    assert set(report["databases"][-1]) == {"database", *healthy.json(command)}
    assert is_clean(healthy) == (command == "run")


def test_a_run_prints_each_report_at_once_however_many_databases_hang(databases, hanging):
    (healthy,) = databases(1)
    run = Process(
        "run", "--wall-timeout=0", *given([*(f"{hanging}{n}?connect_timeout=3600" for n in range(20)), healthy.dsn])
    )
    healthy.callback(run.kill)
    until(lambda: f"Database {name_of(healthy.dsn)}:\nExamined 1 entity; pruned 1 orphan" in run.log)
    run.popen.terminate()
    assert run.popen.wait(30) == 1 and run.log.count("error: interrupted") == 20
    assert "21 databases, of which 20 failed." in run.log


def test_a_check_fails_if_any_database_has_a_problem(databases):
    fleet = databases(2)
    assert cli("status", "--check", *given(db.dsn for db in fleet)).returncode == 0
    fleet[1]("ALTER TABLE unit_entities DISABLE TRIGGER USER")
    assert cli("status", *given(db.dsn for db in fleet)).returncode == 0
    assert cli("status", "--check", *given(db.dsn for db in fleet)).returncode == 1


def test_options_that_do_not_suit_one_database_fail_only_that_one(databases):
    plain, with_two_graphs = databases(2)
    with_two_graphs("SELECT graphprune.create_graph('second')")
    done = cli("run", "--no-grace", *given([with_two_graphs.dsn, plain.dsn]))
    assert done.returncode == 1 and "2 graphs are attached" in done.stderr
    assert is_clean(plain) and not is_clean(with_two_graphs)


def test_one_database_is_reported_as_ever_however_it_is_given(db, tmp_path):
    (tmp_path / "fleet").write_text(f"{db.dsn}\n")
    alone = db.cli("status", "--json")
    for options in ([f"--dsn-file={tmp_path}/fleet"], given([db.dsn, db.dsn])):
        done = cli("status", "--json", *options)
        assert (done.stdout, done.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize(
    "command",
    [
        "attach tag",
        "audit",
        "deleted",
        "restore --key=1",
        "rescan",
        "pause",
        "resume",
        "uninstall",
        "retain - --bank=b",
    ],
)
def test_several_databases_are_wrong_usage_for_other_commands(down, tmp_path, command):
    (tmp_path / "fleet").write_text(down)
    for options in (given([down, down]), [f"--dsn-file={tmp_path}/fleet"]):
        done = cli(*command.split(), *options)
        assert done.returncode == 2 and "--dsn" in done.stderr and "hunter2" not in done.stderr


def test_a_file_is_read_as_people_save_it(tmp_path):
    lines = [
        "\ufeff# Tenants, don't sort",
        "",
        "  postgresql://u:it's#1@one:1/app\t# Ada's",
        "\t#postgresql://u@off:1/app",
        "host=two port=1 user=u dbname=app password='a #b' # Bob's",
        "postgresql://u:it's#1@one:1/app ",
    ]
    (tmp_path / "fleet").write_bytes("\r\n".join(lines).encode())
    fleet = read_fleet([], [tmp_path / "fleet"])
    assert [(member.name, conninfo_to_dict(member.dsn)["password"]) for member in fleet] == [
        ("u@one:1/app", "it's#1"),
        ("u@two:1/app", "a #b"),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "postgresql://u:a@hunter2@h/app",
        "hunter2",
        "mysql://u:hunter2@h/app",
        "host=h;password=hunter2",
        "dbname= password=hunter2",
        "dbname=app\0 password=hunter2",
    ],
)
def test_a_bad_line_is_named_by_its_number_and_nothing_is_done(databases, tmp_path, line):
    (db,) = databases(1)
    (tmp_path / "fleet").write_text(f"# Tenants\n{db.dsn}\n\n{line}\n")
    done = cli("run", "--json", f"--dsn-file={tmp_path}/fleet")
    assert done.returncode == 1 and json.loads(done.stdout)["errors"][0].startswith("line 4 of --dsn-file: ")
    assert "hunter2" not in done.stdout + done.stderr and not is_clean(db)


@pytest.mark.parametrize(
    "content, saying",
    [(None, "No such file"), (b"# nobody yet\n", "names no database"), ("a".encode("utf-16"), "UTF-8")],
)
def test_a_file_that_gives_no_database_is_refused(tmp_path, content, saying):
    if content:
        (tmp_path / "hunter2").write_bytes(content)
    with pytest.raises(Error, match=saying) as refusal:
        read_fleet([], [tmp_path / "hunter2"])
    assert "hunter2" not in str(refusal.value)


def test_different_databases_never_share_a_name():
    dsns = ["postgresql://u@a:1/app", "postgresql://u@b:1/app", "postgresql://v@b:1/app", "postgresql://v:x@b:1/app"]
    assert [member.name for member in read_fleet(dsns, [])] == ["u@a:1/app", "u@b:1/app", "v@b:1/app", "v@b:1/app (2)"]
