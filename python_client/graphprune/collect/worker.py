"""`worker`: collect for ever, in short turns across graphs and banks."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn
from uuid import UUID

import psycopg
from psycopg.rows import DictRow

from graphprune.collect.collection import Collection, Limits
from graphprune.db.database import Database, call, is_timeout
from graphprune.errors import Error, RunFailed, WallTimeout, describe
from graphprune.results import COUNTERS
from graphprune.runs.supervisor import log, supervise
from graphprune.runs.tasks import stop

TURN_BUDGET = 1.0
LONGEST_REST = 15.0

_OF_ANY_GRAPH = ("entities_examined", "orphan_entities_pruned", "entities_saved")


@dataclass
class Rest:
    """Keeps a turn that failed, or could claim nothing, from being taken again at once."""

    until: float = 0
    failures: int = 0

    def begin(self, failed: bool) -> None:
        self.until = time.monotonic() + min(2 ** min(self.failures, 4), LONGEST_REST) * random.uniform(0.75, 1)
        self.failures = self.failures + 1 if failed else 0

    @property
    def lasts(self) -> bool:
        return time.monotonic() < self.until


@dataclass
class Round:
    """Where this worker is on its way round one graph's banks. None stands for the turn that sorts."""

    last_bank: str | None = None
    sort_next: bool = True
    rest: Rest = field(default_factory=Rest)
    bank_rests: dict[str | None, Rest] = field(default_factory=dict)
    size_limits: dict[str | None, int] = field(default_factory=dict)  # below a batch that timed out

    def after(self, turn: Collection) -> None:
        limit = turn.size_limit if turn.failure else 2 * turn.size_limit
        self.size_limits.pop(turn.bank, None)
        if limit < turn.limits.batch_size:
            self.size_limits[turn.bank] = limit

        failure = turn.failure
        if failure and not (isinstance(failure, WallTimeout) or is_timeout(failure.__cause__ or failure)):
            self.rest.begin(failed=True)  # its other banks would fail alike
        elif failure or not turn.so_far["claimed"]:
            self.bank_rests.setdefault(turn.bank, Rest()).begin(failed=bool(failure))
        else:
            self.rest = Rest()
            self.bank_rests.pop(turn.bank, None)


class Worker:
    def __init__(self, db: Database, graphs: Sequence[str] | None, limits: Limits, slots: int, poll: float) -> None:
        self.db, self.limits, self.slots, self.poll = db, limits, slots, poll
        self.on_turn: Callable[[Collection], None] = lambda _: None
        self.graphs = None if graphs is None else list(graphs)
        self.turns: set[asyncio.Task[None]] = set()
        self.line: dict[str, None] = {}  # the graphs that may have work, in the order of their turns
        self.rounds: dict[str, Round] = {}
        self.patrolled: UUID | None = None
        self.next_look = self.next_patrol = 0.0

    async def serve(self) -> NoReturn:
        """Runs until it is cancelled."""
        try:
            while True:
                if time.monotonic() >= self.next_look:
                    await self._look()
                if self.line and len(self.turns) < self.slots:
                    await self._start_turn(next(iter(self.line)))
                elif self.turns:
                    pause = self.next_look - time.monotonic()
                    await asyncio.wait(self.turns, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(self.next_look - time.monotonic())
        finally:
            await stop(*self.turns)

    async def _look(self) -> None:
        if time.monotonic() >= self.next_patrol:
            for row in await self._ask("SELECT graphprune._patrol(%s, %s) AS last", self.graphs, self.patrolled):
                self.patrolled = row["last"]
            self.next_patrol = time.monotonic() + 1
        for row in await self._ask("SELECT graphprune._graphs_with_work(%s) AS name", self.graphs):
            self.line.setdefault(row["name"])
        self.next_look = time.monotonic() + self.poll

    async def _start_turn(self, graph: str) -> None:
        del self.line[graph]
        place = self.rounds.setdefault(graph, Round())
        if place.rest.lasts:
            return
        turn = Collection(self.db, "worker", graph, None, self.limits)
        resting = [bank for bank, rest in place.bank_rests.items() if rest.lasts]
        take = "SELECT bank FROM graphprune._take_turn(%s, %s, %s, %s, %s)"
        for lease in await self._ask(take, turn.id, graph, place.last_bank, place.sort_next, resting):
            turn.bank, turn.recording = lease["bank"], True
            place.sort_next = turn.bank is not None
            place.last_bank = place.last_bank if turn.bank is None else turn.bank
            if turn.bank in place.size_limits:
                turn.size, turn.size_limit = 1, place.size_limits[turn.bank]
            self.line[graph] = None
            task = asyncio.create_task(self._take(turn))
            self.turns.add(task)
            task.add_done_callback(self.turns.discard)

    async def _ask(self, query: str, *arguments: object) -> list[DictRow]:
        try:
            async with self.db.connection() as conn:
                return await call(conn, query, arguments, durable=False)
        except (Error, psycopg.Error) as error:
            log.error("%s", RunFailed(describe(error), "schedule"))
            return []

    async def _take(self, turn: Collection) -> None:
        with contextlib.suppress(RunFailed):  # it is in turn.error
            await supervise(turn, turn.collect(time.monotonic() + self.limits.budget), self.limits.ceiling)
        self.rounds[turn.graph].after(turn)
        self.line.setdefault(turn.graph)

        where = f"graph {turn.graph!r}" + (f", bank {turn.bank!r}" if turn.bank else "")
        if turn.error:
            log.error("%s: %s", where, turn.error)
        if turn.so_far["claimed"] and (turn.bank is not None or turn.counters["orphan_entities_pruned"]):
            # Only agent-memory graphs have banks, and a turn with no bank has no reason to report pairs and links.
            shown = [name for name in COUNTERS if turn.bank is not None or turn.counters[name] or name in _OF_ANY_GRAPH]
            counts = " ".join(f"{name}={turn.counters[name]}" for name in shown)
            log.info("%s: %s queues_drained=%s", where, counts, str(not turn.so_far["due"]).lower())
        self.on_turn(turn)
