"""The worker's Prometheus endpoint."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence

import psycopg
from prometheus_client import CollectorRegistry, Counter, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from psycopg.rows import DictRow

from graphprune.collect.collection import Collection
from graphprune.collect.worker import Worker
from graphprune.db.fleet import Member
from graphprune.errors import Error, describe
from graphprune.runs.supervisor import log
from graphprune.runs.tasks import within

_GAUGES = {
    "due": "Candidates that are due",
    "waiting": "Candidates in their grace or backed off",
    "failing": "Candidates whose last try raised an error",
    "oldest_due_seconds": "How long the oldest candidate has been due",
    "problems": "Rows in graphprune.problems",
    "saved": "Deleted entities that can be restored",
    "outbox": "Files that wait in the outbox",
    "daily_limit_left": "How many more entities the graph may delete now, if it has a daily limit",
}
# Restores and rescues happen in other processes, so the database counts them and the worker only reads the counts.
_RETURNS = {"restored": "Entities put back by a restore", "rescued": "Entities put back for a writer"}


SCRAPE_TIMEOUT = 8  # Prometheus gives a scrape 10 s by default, and the answer must come before then.


class Metrics(Collector):
    """Counters are this process's own. Gauges are read from each database at each scrape.

    In a fleet, every series also has the label `database`. A lone database has no such label, and is the member None.
    """

    def __init__(self, host: str, port: int, fleet: Sequence[Member] = ()) -> None:
        self._loop = asyncio.get_running_loop()
        self._members: Sequence[Member | None] = fleet or [None]
        self._workers: dict[Member | None, Worker] = {}
        self._database_label = ["database"] if fleet else []
        self._labels = [*self._database_label, "graph"]
        self._registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self._runs = Counter("graphprune_runs", "Turns taken", [*self._labels, "state"], registry=registry)
        self._counters: dict[str, Counter] = {}  # Each is made when first counted, or a scrape would list it unused.
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise Error(f"cannot serve metrics on {host}:{port}: {error}; choose another --metrics-port") from error

    def watch(self, worker: Worker, member: Member | None = None) -> None:
        """Count this worker's turns, and read its database at each scrape. Until then, that database is down."""
        self._workers[member] = worker
        worker.on_turn = lambda turn: self._count(member, turn)

    def _count(self, member: Member | None, turn: Collection) -> None:
        labels = [*_label_of(member), turn.graph]
        self._runs.labels(*labels, "failed" if turn.error else "done").inc()
        for name, count in turn.counters_to_show().items():
            if name not in self._counters:
                meaning = name.replace("_", " ").capitalize()
                self._counters[name] = Counter(f"graphprune_{name}", meaning, self._labels, registry=self._registry)
            self._counters[name].labels(*labels).inc(count)

    def describe(self) -> Iterator[Metric]:
        """The registry needs the names to serve a scrape that asks for some."""
        return self._families({})

    def collect(self) -> Iterator[Metric]:
        """The HTTP server calls this in a thread of its own, so the reading is handed to the event loop."""
        return self._families(asyncio.run_coroutine_threadsafe(self._read_all(), self._loop).result())

    async def _read_all(self) -> dict[Member | None, list[DictRow] | None]:
        return dict(zip(self._members, await asyncio.gather(*map(self._read, self._members)), strict=True))

    async def _read(self, member: Member | None) -> list[DictRow] | None:
        """A row for each graph, or None if the database cannot be read."""
        worker = self._workers.get(member)
        # Waiting for a database that is known to hang would hold back the figures of all the others.
        if worker is None or (member and worker.silent):
            return None
        if member:
            member.name_in_logs()
        try:
            reading = worker.db.ask("SELECT * FROM graphprune._read_metrics()")
            return await within(SCRAPE_TIMEOUT, reading, lambda: Error(f"no answer in {SCRAPE_TIMEOUT} s"))
        except (Error, psycopg.Error) as error:
            log.warning("could not read the backlog for metrics: %s", describe(error))
            return None

    def _families(self, readings: Mapping[Member | None, list[DictRow] | None]) -> Iterator[Metric]:
        up = GaugeMetricFamily(
            "graphprune_database_up", "Whether this scrape could read it", labels=self._database_label
        )
        for member, rows in readings.items():
            up.add_metric(_label_of(member), int(rows is not None))
        yield up

        for name, meaning in (_GAUGES | _RETURNS).items():
            family = (
                GaugeMetricFamily(f"graphprune_{name}", meaning, labels=self._labels)
                if name in _GAUGES
                else CounterMetricFamily(f"graphprune_entities_{name}", meaning, labels=self._labels)
            )
            for member, rows in readings.items():
                for row in rows or []:
                    if row[name] is not None:
                        family.add_metric([*_label_of(member), row["graph"]], float(row[name]))
            yield family


def _label_of(member: Member | None) -> list[str]:
    return [member.name] if member else []
