"""The batch loop that `run` and `worker` share.

The routine `_step` runs each batch and decides what comes next, as it does for `CALL drain`. This module adds
what only a client can do: it times a batch out, connects again, and retries with a smaller batch.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from graphprune.db.database import CALL_TIMEOUT, Connection, Database, call, is_timeout, is_transient
from graphprune.errors import Error, WallTimeout, describe, printable
from graphprune.results import CORE_COUNTERS, COUNTERS
from graphprune.runs.supervisor import Run, with_retries

PASSES = ("prune", "relink")
ATTEMPTS = 3
BATCH_SIZE = 1000
CEILING_MARGIN = 60.0  # room for one wait for a connection and one batch, after the budget's last moment


@dataclass(frozen=True)
class Limits:
    """Durations are in seconds. A wall_timeout of None is the budget plus a margin, and 0 is none."""

    budget: float
    wall_timeout: float | None = None
    batch_size: int = BATCH_SIZE
    batch_timeout: float = CALL_TIMEOUT

    def __post_init__(self) -> None:
        for name in ("budget", "wall_timeout", "batch_timeout"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise Error(f"{name} must be a number of seconds, zero or more")

    @property
    def ceiling(self) -> float:
        return self.budget + CEILING_MARGIN if self.wall_timeout is None else self.wall_timeout


class Collection(Run):
    """One run of maintenance on one graph. The database says when it is over."""

    def __init__(self, db: Database, kind: str, graph: str, bank: str | None, limits: Limits) -> None:
        super().__init__(db, kind, graph, bank, "prune.queued")
        self.limits = limits
        self.no_grace_since: str | None = None
        self.on_batch: Callable[[Counter[str]], None] = lambda _: None  # is given what that batch did
        # What `_step` last returned, and is given next. Its comment explains the keys.
        self.so_far: dict[str, Any] = {"pass": "prune", "due": list(PASSES), "claimed": False, "more": True}
        # After a timeout the size starts again from 1, and doubles with each batch up to the limit.
        self.size = self.size_limit = limits.batch_size
        self.too_slow: Exception | None = None  # why the next candidate is to be set aside

    def counters_to_show(self) -> dict[str, int]:
        """Work in no bank, as all of a table graph's is, shows none of agent memory's counters while they are 0."""
        counters = {name: self.counters[name] for name in COUNTERS}
        return {name: n for name, n in counters.items() if n or name in CORE_COUNTERS or self.bank is not None}

    async def collect(self, deadline: float) -> None:
        def try_again(error: Exception) -> bool:
            if is_timeout(error):
                self.slow_down(error)
            return (is_timeout(error) or is_transient(error)) and time.monotonic() < deadline

        async def step(conn: Connection) -> Any:
            await self._set_aside(conn)
            # Not waiting for the disk is safe: a crash undoes whole batches, whose candidates are then still queued.
            (row,) = await call(
                conn,
                "SELECT graphprune._step(%s, %s, %s, %s, %s) AS so_far",
                [self.id, self.size, self.no_grace_since, deadline - time.monotonic(), Jsonb(self.so_far)],
                timeout=self.limits.batch_timeout,
                durable=False,
                first=self.announcement() if self.stage.label != self.published else None,
            )
            return row["so_far"]

        while self.so_far["more"]:
            self.so_far = await with_retries(
                self.stage, self.so_far["pass"], ATTEMPTS, self.db.connection, step, try_again
            )
            # The step has recorded the next stage itself, or ended the record.
            self.recording = self.so_far["more"]
            self.published = f"{self.so_far['pass']}.attempt=1/{ATTEMPTS}"
            before, self.counters = self.counters, Counter(self.so_far.get("counters"))
            self.candidate_error = self.so_far.get("error") and printable(self.so_far["error"])
            self.size = min(2 * self.size, self.size_limit)
            self.on_batch(self.counters - before)

    def slow_down(self, error: Exception) -> None:
        """Start again from one candidate, and stay below the size that timed out."""
        if self.size == 1:
            self.too_slow = error
        self.size, self.size_limit = 1, max(1, self.size // 2)

    async def _set_aside(self, conn: Connection) -> None:
        """Back off the candidate that timed out alone, if one did, so that the others can go on."""
        if self.too_slow is not None:
            error, self.too_slow = describe(self.too_slow), None
            await call(
                conn,
                "SELECT graphprune._set_aside(%s, %s, 1, %s, %s, false)",
                [self.id, self.so_far["pass"], self.no_grace_since, error],
            )
            self.candidate_error = self.so_far["error"] = f"a candidate was too slow and will be tried again: {error}"
            self.size_limit = self.limits.batch_size

    async def finish(self, state: str) -> None:
        """A slow candidate is set aside even as the run ends, or the next run would stop at it too."""
        if isinstance(self.failure, WallTimeout) and ".attempt" in self.failure.stage:
            self.slow_down(self.failure)
        if self.too_slow is not None:
            async with self.db.connection() as conn:
                await self._set_aside(conn)
        await super().finish(state)
