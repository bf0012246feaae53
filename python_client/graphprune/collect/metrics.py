"""The worker's Prometheus endpoint."""

import asyncio
from collections.abc import Iterator

import psycopg
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from psycopg.rows import DictRow

from graphprune.collect.collection import Collection
from graphprune.db.database import Database
from graphprune.errors import Error, describe
from graphprune.results import COUNTERS
from graphprune.runs.supervisor import log
from graphprune.runs.tasks import within

_GAUGES = {
    "due": "Candidates that are due",
    "waiting": "Candidates in their grace or backed off",
    "failing": "Candidates whose last try raised an error",
    "oldest_due_seconds": "How long the oldest candidate has been due",
    "problems": "Rows in graphprune.problems",
    "saved": "Deleted entities that can be restored",
}
# Restores and rescues happen in other processes, so the database counts them and the worker only reads the counts.
_RETURNS = {"restored": "Entities put back by a restore", "rescued": "Entities put back for a writer"}


def _families(rows: list[DictRow] | None) -> Iterator[Metric]:
    yield GaugeMetricFamily("graphprune_database_up", "Whether this scrape could read it", int(rows is not None))
    for name, meaning in (_GAUGES | _RETURNS).items():
        family = (
            GaugeMetricFamily(f"graphprune_{name}", meaning, labels=["graph"])
            if name in _GAUGES
            else CounterMetricFamily(f"graphprune_entities_{name}", meaning, labels=["graph"])
        )
        for row in rows or []:
            family.add_metric([row["graph"]], float(row[name]))
        yield family


class Metrics(Collector):
    """Counters are this process's own. Gauges are read from the database at each scrape."""

    def __init__(self, db: Database, host: str, port: int) -> None:
        self._db, self._loop = db, asyncio.get_running_loop()
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._runs = Counter("graphprune_runs", "Turns taken", ["graph", "state"], registry=registry)
        self._counters = {
            name: Counter(f"graphprune_{name}", name.replace("_", " ").capitalize(), ["graph"], registry=registry)
            for name in COUNTERS
        }
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise Error(f"cannot serve metrics on {host}:{port}: {error}; choose another --metrics-port") from error

    def count(self, turn: Collection) -> None:
        self._runs.labels(turn.graph, "failed" if turn.error else "done").inc()
        for name, counter in self._counters.items():
            counter.labels(turn.graph).inc(turn.counters[name])

    def describe(self) -> Iterator[Metric]:
        """The registry needs the names to serve a scrape that asks for some."""
        return _families(None)

    def collect(self) -> Iterator[Metric]:
        return _families(asyncio.run_coroutine_threadsafe(self._backlog(), self._loop).result())

    async def _backlog(self) -> list[DictRow] | None:
        try:
            return await within(
                8, self._db.call("SELECT * FROM graphprune._read_metrics()"), lambda: Error("no answer in 8 s")
            )
        except (Error, psycopg.Error) as error:
            log.warning("could not read the backlog for metrics: %s", describe(error))
            return None
