"""`worker`: collect for ever, in short turns across graphs and banks."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn
from uuid import UUID

import psycopg
from psycopg.rows import DictRow

from graphprune.collect.collection import Collection, Limits
from graphprune.db.database import Database, is_timeout
from graphprune.errors import Error, RunFailed, WallTimeout, describe
from graphprune.runs.slots import SILENCE, Claim
from graphprune.runs.supervisor import log, supervise
from graphprune.runs.tasks import stop

TURN_BUDGET = 1.0
LONGEST_REST = 15.0
IDLE_CONNECTION_LIFETIME = 2.0  # A spare connection that nothing has used for this many seconds is closed.


@dataclass(frozen=True)
class Settings:
    """What the command was told. `graphs` is None for all graphs, and durations are in seconds."""

    graphs: Sequence[str] | None
    limits: Limits
    slots: int
    poll: float
    acquire_timeout: float

    def database(self, dsn: str) -> Database:
        """A pool of one connection, which the worker enlarges only while it has turns in flight."""
        return Database(dsn, size=1, acquire_timeout=self.acquire_timeout, max_idle=IDLE_CONNECTION_LIFETIME)

    async def resolved_in(self, db: Database) -> "Settings":
        """With the graphs under the names that this database has for them. An unknown one is an error."""
        known = await db.graphs(self.graphs)
        return self if self.graphs is None else replace(self, graphs=known)


@dataclass
class Rest:
    """Keeps something that failed, or found no work, from being tried again at once."""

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
    """Where this worker is on its way round one graph's banks.

    A turn whose bank is None works on the rows that have no bank: all of a table graph's, and those of an
    agent-memory graph that have yet to be sorted into banks.
    """

    last_bank: str | None = None
    sort_next: bool = True
    rest: Rest = field(default_factory=Rest)
    bank_rests: dict[str | None, Rest] = field(default_factory=dict)
    size_limits: dict[str | None, int] = field(default_factory=dict)  # Each is below a size that timed out.

    def after(self, turn: Collection) -> None:
        limit = turn.size_limit if turn.failure else 2 * turn.size_limit
        self.size_limits.pop(turn.bank, None)
        if limit < turn.limits.batch_size:
            self.size_limits[turn.bank] = limit

        failure = turn.failure
        if failure and not (isinstance(failure, WallTimeout) or is_timeout(failure.__cause__ or failure)):
            self.rest.begin(failed=True)  # The graph's other banks would fail in the same way.
        elif failure or not turn.so_far["claimed"]:
            self.bank_rests.setdefault(turn.bank, Rest()).begin(failed=bool(failure))
        else:
            self.rest = Rest()
            self.bank_rests.pop(turn.bank, None)


class Worker:
    """Serves one database. It asks which graphs have work, and gives each a turn whenever it can get a slot."""

    def __init__(self, db: Database, settings: Settings, slots: asyncio.Semaphore, most_turns: int) -> None:
        """`slots` may be shared with the workers of other databases. This one takes at most `most_turns` of them."""
        self.db, self.limits, self.poll = db, settings.limits, settings.poll
        self.slots, self.most_turns = slots, most_turns
        self.on_turn: Callable[[Collection], None] = lambda _: None
        self.graphs = None if settings.graphs is None else list(settings.graphs)
        self.turns: dict[asyncio.Task[None], Claim] = {}  # These are the turns in flight, each with its slot.
        self.next_slot: Claim | None = None  # This is the slot that the next turn is waiting for.
        self.line: dict[str, None] = {}  # These graphs may have work, and get their turns in this order.
        self.rounds: dict[str, Round] = {}
        self.states: dict[str, str] = {}  # These are the graphs' states as they were last logged.
        self.patrolled: UUID | None = None
        self.next_look = self.next_patrol = 0.0
        self.silent = False  # This is true while the database is overdue with an answer.

    async def serve(self) -> NoReturn:
        """Work until cancelled."""
        try:
            while True:
                if time.monotonic() >= self.next_look:
                    await self._look()
                if self.line and not self.next_slot and len(self.turns) < self.most_turns:
                    self.next_slot = Claim(self.slots)
                if self.next_slot and self.next_slot.granted.done():
                    await self._use_slot(self.next_slot)
                else:
                    await self._wait()
        finally:
            self._give_up_slots()
            await stop(*self.turns)

    async def _wait(self) -> None:
        """Wait until a turn ends, a slot is granted, or it is time to look again."""
        if not self.turns:
            await self.db.resize(1)
        awaited = [*self.turns, self.next_slot.granted] if self.next_slot else [*self.turns]
        pause = self.next_look - time.monotonic()
        if awaited:
            await asyncio.wait(awaited, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
        else:
            await asyncio.sleep(pause)

    async def _look(self) -> None:
        if time.monotonic() >= self.next_patrol:
            await self._patrol()
            self.next_patrol = time.monotonic() + 1
        busy = await self._ask("SELECT graphprune._graphs_with_work(%s) AS name", self.graphs)
        if busy is None:
            # The database may be down, and each graph in its line would take a slot only to find that out.
            self.line.clear()
            self._give_up_slots()
        for row in busy or ():
            self.line.setdefault(row["name"])
        self.next_look = time.monotonic() + self.poll

    async def _patrol(self) -> None:
        """Have the next few graphs looked at, and log each change of state. A graph is taken to be on at first."""
        doubted = [graph for graph, state in self.states.items() if state == "stopped"]
        doubted += [graph for graph, place in self.rounds.items() if place.rest.failures]
        patrol = "SELECT * FROM graphprune._patrol_graphs(%s, %s, %s)"
        rows = await self._ask(patrol, self.graphs, self.patrolled, doubted)
        if rows is not None:
            self.patrolled = rows[-1]["next"] if rows else None
        for row in rows or ():
            if row["state"] not in (None, self.states.get(row["name"], "on")):
                self.states[row["name"]] = row["state"]
                log.log(
                    logging.INFO if row["state"] == "on" else logging.WARNING,
                    "graph %r is now %s",
                    row["name"],
                    row["state"],
                )

    async def _use_slot(self, slot: Claim) -> None:
        """Start a turn of the first graph in the line, or give the slot back if that graph has none to take."""
        turn = await self._lease_turn(next(iter(self.line)))
        self.next_slot = None
        if turn is None:
            slot.end()
            return
        # The extra connection schedules and reports while every turn is in a batch.
        await self.db.resize(self.most_turns + 1)
        task = asyncio.create_task(self._take(turn))
        self.turns[task] = slot
        task.add_done_callback(lambda _: self.turns.pop(task).end())

    async def _lease_turn(self, graph: str) -> Collection | None:
        del self.line[graph]
        place = self.rounds.setdefault(graph, Round())
        if place.rest.lasts:
            return None
        turn = Collection(self.db, "worker", graph, None, self.limits)
        resting = [bank for bank, rest in place.bank_rests.items() if rest.lasts]
        take = "SELECT bank FROM graphprune._take_turn(%s, %s, %s, %s, %s)"
        for lease in await self._ask(take, turn.id, graph, place.last_bank, place.sort_next, resting) or ():
            turn.bank, turn.recording = lease["bank"], True
            place.sort_next = turn.bank is not None
            place.last_bank = place.last_bank if turn.bank is None else turn.bank
            if turn.bank in place.size_limits:
                turn.size, turn.size_limit = 1, place.size_limits[turn.bank]
            self.line[graph] = None
            return turn
        return None

    async def _ask(self, query: str, *arguments: object) -> list[DictRow] | None:
        """Ask a quick question. A failure is logged and gives None, so the worker goes on."""
        timer = asyncio.get_running_loop().call_later(SILENCE, self._fall_silent)
        try:
            return await self.db.ask(query, arguments)
        except (Error, psycopg.Error) as error:
            log.error("%s", RunFailed(describe(error), "schedule"))
            return None
        finally:
            timer.cancel()
            self.silent = False

    def _fall_silent(self) -> None:
        """A database that is down or hangs does no work, and must not keep slots from those that could."""
        self.silent = True
        self._give_up_slots()

    def _give_up_slots(self) -> None:
        for slot in filter(None, [self.next_slot, *self.turns.values()]):
            slot.end()
        self.next_slot = None

    async def _take(self, turn: Collection) -> None:
        with contextlib.suppress(RunFailed):  # The failure is kept in turn.error.
            await supervise(turn, turn.collect(time.monotonic() + self.limits.budget), self.limits.ceiling)
        self.rounds[turn.graph].after(turn)
        self.line.setdefault(turn.graph)

        where = f"graph {turn.graph!r}" + (f", bank {turn.bank!r}" if turn.bank else "")
        if turn.error:
            log.error("%s: %s", where, turn.error)
        if turn.so_far["claimed"] and (turn.bank is not None or turn.counters["orphan_entities_pruned"]):
            counts = " ".join(f"{name}={count}" for name, count in turn.counters_to_show().items())
            log.info("%s: %s queues_drained=%s", where, counts, str(not turn.so_far["due"]).lower())
        self.on_turn(turn)
