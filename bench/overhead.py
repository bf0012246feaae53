"""What graphprune costs while there is no garbage: the triggers of small writes, and a worker that finds no work."""

import asyncio
import subprocess
import time
from collections.abc import Collection

import psutil

from bench import writes
from bench.lab import FULL, Copy, Lab, Measure, Size, note
from bench.samples import IDLE, OURS, PLAIN, WRITES, Sample, Samples
from graphprune.admin.install import install

SMALL_GRAPH = """
    CREATE TABLE tag_{n} (id integer PRIMARY KEY, name text NOT NULL);
    CREATE TABLE tagging_{n} (item integer, tag_{n}_id integer REFERENCES tag_{n}, PRIMARY KEY (tag_{n}_id, item));
    SELECT graphprune.attach_table('tag_{n}');
"""
SETTLING = 3  # seconds, in which a worker's statements are planned


def idle_graphs(size: Size) -> int:
    return 200 if size is FULL else 20


def prepare_writes(lab: Lab, size: Size) -> Measure:
    with lab.building(WRITES) as conn:
        install(conn, create=True)

    async def measure(chosen: Collection[str]) -> Samples:
        samples = Samples()
        if OURS in chosen:
            with lab.copy(WRITES) as copy:
                for case, cost in writes.measure(copy.conn, 2000 if size is FULL else 200).items():
                    samples += [Sample(WRITES, case, OURS, cost.attached), Sample(WRITES, case, PLAIN, cost.plain)]
                    note(f"{case}: {cost.ratio:.2f} times as long")
        return samples

    return measure


def _other_backends(copy: Copy) -> set[int]:
    others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    return {pid for (pid,) in copy.conn.execute(others)}


def _cpu_seconds(pids: set[int]) -> float:
    return sum(times.user + times.system for times in (psutil.Process(pid).cpu_times() for pid in pids))


async def _watch_idle_worker(copy: Copy, seconds: float) -> float:
    """The CPU time that the real process costs the server, scaled to a minute."""
    worker = subprocess.Popen(copy.command("worker"), stderr=subprocess.DEVNULL)
    try:
        while worker.poll() is None and not _other_backends(copy):
            await asyncio.sleep(0.1)
        await asyncio.sleep(SETTLING)
        backends = _other_backends(copy)
        started, before = time.monotonic(), _cpu_seconds(backends)
        await asyncio.sleep(seconds)
        if worker.poll() is not None or backends != _other_backends(copy):
            raise SystemExit("the idle worker ended, or changed its connections, so its cost is not known")
        return (_cpu_seconds(backends) - before) * 60 / (time.monotonic() - started)
    finally:
        worker.terminate()
        worker.wait()


def prepare_idle(lab: Lab, size: Size) -> Measure:
    with lab.building(IDLE) as conn:
        install(conn, create=True)
        for n in range(idle_graphs(size)):
            conn.execute(SMALL_GRAPH.format(n=n))
        conn.execute("VACUUM ANALYZE")
    note(f"built {IDLE}")

    async def measure(chosen: Collection[str]) -> Samples:
        if OURS not in chosen:
            return Samples()
        with lab.copy(IDLE) as copy:
            seconds = await _watch_idle_worker(copy, 60 if size is FULL else 10)
        note(f"an idle worker: {1000 * seconds:.0f} ms of the server's CPU in a minute")
        return Samples([Sample(IDLE, IDLE, OURS, seconds)])

    return measure
