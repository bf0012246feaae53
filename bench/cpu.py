"""The processor time and the memory of the server process behind a connection, which must be on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.lab import Connection


@dataclass
class Spent:
    seconds: float = 0


def _cpu_seconds(conn: Connection) -> float:
    """Linux counts this in nanoseconds. The portable figure has steps of 10 ms, which is longer than some writes."""
    return int(Path(f"/proc/{conn.info.backend_pid}/schedstat").read_text().split()[0]) / 1e9


@contextmanager
def cpu_time(conn: Connection) -> Iterator[Spent]:
    spent, before = Spent(), _cpu_seconds(conn)
    yield spent
    spent.seconds = _cpu_seconds(conn) - before
