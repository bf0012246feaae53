import os
import shutil
import signal

import psutil
import pytest
from psycopg.conninfo import make_conninfo

from graphprune.db.local_server import run_in_home
from harness.embedded import free_port
from tests.support import metrics_of, until

pytestmark = pytest.mark.usefixtures("memory")


ENTITIES = "SELECT count(*) FROM entities WHERE bank_id = %s"
RUNNING = "SELECT count(*) FROM graphprune.runs WHERE state = 'running'"


def backlog(db, bank, size):
    db("SELECT t.star(%s, %s, NULL, %s)", bank, size, bank)
    db("DELETE FROM memory_units WHERE bank_id = %s", bank)


def expire_leases(db):
    db("UPDATE graphprune._run SET heard_at = heard_at - interval '20 s'")


def test_a_backlog_is_drained_in_many_turns_and_one_run_a_bank_at_a_time(db):
    backlog(db, "a", 300), backlog(db, "b", 300), db.json("pause")
    workers = [db.worker("--slots=3", "--budget=0.02", "--batch-size=2") for _ in range(3)]
    db.json("resume")
    until(lambda: db("SELECT t.graph()") == "|" and not db(RUNNING))

    assert db("SELECT count(*) FROM graphprune.runs WHERE bank = 'a'") > 3
    assert not db("""
        SELECT count(*) FROM graphprune.runs x JOIN graphprune.runs y ON x.bank = y.bank AND x.id < y.id
        WHERE (x.started_at, x.finished_at) OVERLAPS (y.started_at, y.finished_at)
    """)
    assert not any("ERROR" in worker.log for worker in workers)


def test_small_banks_other_graphs_and_the_other_pass_are_served_beside_a_huge_backlog(db):
    backlog(db, "b", 20_000), backlog(db, "small", 3)
    db("SELECT t.timeline(9, 2), t.drop('u5'), graphprune.create_graph('other'), graphprune.create_graph('broken')")
    for graph in ("other", "broken"):
        db(f"SET search_path = {graph}; SELECT t.unit('u', 'A'), t.drop('u'); RESET search_path")
    db("DROP TABLE broken.entity_cooccurrences")

    worker = db.worker("--slots=1", "--budget=0.1", "--batch-size=2")
    until(
        lambda: not db(ENTITIES, "small") and not db("TABLE other.entities") and db("SELECT t.links('u4')") == "u2 u3"
    )
    until(lambda: "broken.entity_cooccurrences does not exist" in worker.log)
    assert db(ENTITIES, "b") > 0


def test_a_worker_takes_only_the_graphs_it_was_given(db):
    db("SELECT t.unit('u', 'A'), t.drop('u'), graphprune.create_graph('other')")
    db("SET search_path = other; SELECT t.unit('u', 'A'), t.drop('u'); RESET search_path")
    db.worker("--schema=other")
    until(lambda: not db("TABLE other.entities"))
    assert db("SELECT t.graph()") == "A |"


def test_newborns_leave_the_queue_at_once_and_write_no_history(db):
    db.worker()
    db("SELECT t.star('e', 500, 'H'), t.entity('N')")
    until(lambda: db("SELECT t.queue()") == "entity grace: N" and not db("TABLE graphprune.runs"))


def test_sigterm_stops_it_cleanly_in_the_middle_of_a_batch(db):
    backlog(db, "a", 1), db.close_gate("entities")
    worker = db.worker()
    until(db.at_gate)
    worker.popen.terminate()
    assert worker.popen.wait(30) == 0 and "Traceback" not in worker.log
    until(lambda: db.clients() == 0, 5)
    assert db.rows("SELECT state, stage FROM graphprune.runs WHERE bank = 'a'") == [("cancelled", "prune.attempt=1/3")]


def test_a_killed_workers_bank_is_taken_over_within_30_seconds(db):
    backlog(db, "a", 5)
    release = db.close_gate("entities")
    victim = db.worker("--batch-size=1")
    until(db.at_gate)
    victim.kill(), release(), db.worker()
    until(lambda: not db(ENTITIES, "a"), 60)
    ((error, gap),) = db.rows("""
        SELECT lost.error, extract(epoch FROM next.started_at - lost.finished_at)
        FROM graphprune.runs lost JOIN graphprune.runs next ON next.bank = lost.bank AND next.id > lost.id
        WHERE lost.state = 'failed' ORDER BY next.id LIMIT 1
    """)
    assert "stopped reporting" in error and 20 <= gap < 30


def test_a_frozen_worker_holds_up_nobody(db):
    backlog(db, "a", 5), db("SELECT t.unit('w', '', 'a')")
    release = db.close_gate("entities")
    victim = db.worker("--batch-size=1", "--budget=600")
    until(db.at_gate)
    victim.popen.send_signal(signal.SIGSTOP), release()
    until(lambda: db(ENTITIES, "a") == 4)  # its batch commits without it

    db("SET lock_timeout = 1000; INSERT INTO unit_entities SELECT t.id('w'), id FROM entities LIMIT 1")
    backlog(db, "b", 5), db.worker()
    until(lambda: not db(ENTITIES, "b"))
    assert db(ENTITIES, "a") == 4
    expire_leases(db)
    until(lambda: db(ENTITIES, "a") == 1)

    victim.popen.send_signal(signal.SIGCONT)
    until(lambda: "bank 'a'" in victim.log)
    assert db("SELECT count(*) FROM graphprune.runs WHERE state = 'failed'") == 1


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_it_rides_out_a_server_restart(server, mode):
    local, db = server
    backlog(db, "a", 50), db.close_gate("entities")
    worker = db.worker("--acquire-timeout=0.3")
    until(db.at_gate)
    local.stop(mode)
    until(lambda: "stage schedule" in worker.log and "could not record" in worker.log)
    local.start(), db.reconnect(), expire_leases(db)
    until(lambda: not db(ENTITIES, "a"))
    assert worker.popen.poll() is None and "Traceback" not in worker.log


def test_it_collects_again_after_the_database_was_read_only_for_a_while(db):
    backlog(db, "a", 5)
    db(f"ALTER DATABASE {db.conn.info.dbname} SET default_transaction_read_only = on")
    worker = db.worker()
    until(lambda: "read-only transaction" in worker.log)
    assert db(ENTITIES, "a") == 5
    db(f"ALTER DATABASE {db.conn.info.dbname} RESET default_transaction_read_only")
    until(lambda: not db(ENTITIES, "a"))


def test_pause_stops_every_worker_at_its_next_batch(db):
    db("SELECT graphprune.detach('public')"), backlog(db, "a", 5000), backlog(db, "b", 5000)
    db("SELECT graphprune.attach('public'); UPDATE graphprune.graphs SET grace = '0'")
    for _ in range(2):
        db.worker("--batch-size=1", "--budget=600")
    until(lambda: db("SELECT count(*) < 10000 FROM entities"))
    db("SELECT graphprune.pause('public')")
    state = "SELECT (SELECT count(*) FROM entities), t.queue()"
    when_paused = db.rows(state)
    until(lambda: not db(RUNNING))
    assert db.rows(state) == when_paused and when_paused[0][0] > 0


def test_it_works_through_pgbouncer_in_transaction_mode(server):
    local, db = server
    info = db.conn.info
    (local.home / "users").write_text(f'"{info.user}" ""\n')
    (local.home / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={local.home}\n[pgbouncer]\nunix_socket_dir = {local.home}\nlisten_port = 6432\n"
        "auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 2\n"
        "pidfile = pgbouncer.pid\nlogfile = pgbouncer.log\n"
    )
    run_in_home(local.home, shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin"), "-d", "pgbouncer.ini")
    pid = int(until(lambda: (local.home / "pgbouncer.pid").exists() and (local.home / "pgbouncer.pid").read_text()))
    db.callback(os.kill, pid, signal.SIGKILL)
    until((local.home / ".s.PGSQL.6432").exists)
    pooled = make_conninfo(db.dsn, port=6432)

    assert db.start("install", dsn=pooled).popen.wait() == 0
    for bank in "abc":
        backlog(db, bank, 200)
    workers = [db.worker("--batch-size=5", dsn=pooled) for _ in range(2)]
    until(lambda: db("SELECT t.graph()") == "|")
    assert not any("ERROR" in worker.log for worker in workers)
    settings = "SELECT current_setting('statement_timeout'), current_setting('synchronous_commit')"
    assert db.session(pooled).rows(settings) == [("0", "on")]

    # Cancelling reaches the server through it too.
    db.close_gate("entities"), backlog(db, "d", 1)
    until(db.at_gate)
    for worker in workers:
        worker.popen.terminate()
    assert [worker.popen.wait(30) for worker in workers] == [0, 0]
    until(lambda: not db.at_gate(), 5)


def test_metrics_are_served_on_loopback(db):
    port = free_port()
    db("SELECT t.star('a', 3), t.forget(), t.entity('N'); DELETE FROM memory_units")
    worker = db.worker(f"--metrics-port={port}")
    listening = [c.laddr for c in psutil.Process(worker.popen.pid).net_connections() if c.status == "LISTEN"]
    assert listening == [("127.0.0.1", port)]

    expected = {"orphan_entities_pruned_total": 3, "due": 0, "waiting": 1, "problems": 0}
    expected["relink_links_added_total"] = 0
    until(lambda: expected.items() <= metrics_of(port, "public").items())
    assert "choose another --metrics-port" in db.cli("worker", f"--metrics-port={port}").stderr


def test_memory_does_not_grow_with_the_backlog(db):
    worker = db.worker("--budget=0.05", "--batch-size=100")
    memory = []
    for size in (2_000, 40_000):
        backlog(db, f"b{size}.", size)
        until(lambda: not db("SELECT EXISTS (TABLE entities)"), 120)
        memory.append(psutil.Process(worker.popen.pid).memory_info().rss / 1e6)
    assert memory[1] < min(memory[0] + 3, 100)


def test_autovacuum_keeps_the_queue_small_under_churn(server):
    _, db = server
    db.superuser("ALTER SYSTEM SET autovacuum_naptime = 1"), db.superuser("SELECT pg_reload_conf()")
    db("UPDATE graphprune.graphs SET grace = '0'")  # or a newborn that is seen dead would stay queued for an hour
    db.worker()
    sizes = []
    for cycle in range(4):
        backlog(db, f"b{cycle}.", 3000)
        until(lambda: not db("SELECT EXISTS (TABLE graphprune._queued)"))
        vacuums = (
            "SELECT autovacuum_count FROM pg_stat_user_tables WHERE relname = '_lost_postings' AND n_dead_tup < 1000"
        )
        until(lambda: (db("SELECT pg_stat_force_next_flush()"), db(vacuums) or 0)[1] > cycle, 60)  # noqa: B023
        sizes.append(db("SELECT pg_relation_size('graphprune._lost_postings')"))
    assert sizes[-1] < 2.5 * sizes[0]
