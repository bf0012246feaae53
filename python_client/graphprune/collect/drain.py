"""`run`: collect what is due, once, within a budget."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from graphprune.collect.collection import BATCH_SIZE, PASSES, Collection, Limits
from graphprune.db.database import ACQUIRE_TIMEOUT, CALL_TIMEOUT, Database
from graphprune.errors import RunFailed, WallTimeout, as_error, printable
from graphprune.results import COUNTERS, EntityPrunePassResult, RelinkPassResult, RunResult
from graphprune.runs.supervisor import log, supervise

BUDGET = 240.0


async def drain(
    db: Database,
    graphs: Sequence[str],
    bank: str | None,
    limits: Limits,
    no_grace: bool = False,
    on_batch: Callable[[Counter[str]], None] = lambda _: None,
) -> tuple[RunResult, list[RunFailed]]:
    """Collect in each graph in turn, for an equal share of the budget that is left.

    A failure ends only that graph's turns, unless it is the ceiling, which ends them all.
    """
    since = (await db.rows("SELECT graphprune._waive_grace_from() AS now"))[0]["now"] if no_grace else None
    started = time.monotonic()
    deadline = started + limits.budget
    line = deque(graphs)
    counters: Counter[str] = Counter()
    due: dict[str, list[str]] = {graph: list(PASSES) for graph in graphs}
    errors: dict[str, str] = {}
    failures: list[RunFailed] = []

    while line and not any(isinstance(failure, WallTimeout) for failure in failures):
        now = time.monotonic()
        turn_ends = min(deadline, now + max(1, (deadline - now) / len(line)))
        run = Collection(db, "run", line.popleft(), bank, limits)
        run.no_grace_since, run.on_batch = since, on_batch
        try:
            await supervise(run, run.collect(turn_ends), limits.ceiling and max(0.001, started + limits.ceiling - now))
        except RunFailed as failure:
            failures.append(failure)
        counters.update(run.counters)
        due[run.graph] = run.so_far["due"]
        if run.error:
            errors[run.graph] = f"{printable(run.graph)}: {run.error}"
        made_progress = run.so_far["claimed"] and not run.failure
        only_its_share_is_spent = turn_ends <= time.monotonic() < deadline
        if due[run.graph] and made_progress and only_its_share_is_spent:
            line.append(run.graph)

    left = {name for passes in due.values() for name in passes}
    if left and not failures and time.monotonic() >= deadline:
        log.info("the budget of %g s is spent; the rest stays queued for the next run", limits.budget)
    examined, orphans, stale, units, links, with_orphans, saved = (counters[name] for name in COUNTERS)
    result = RunResult(
        EntityPrunePassResult(examined, orphans, stale, left <= {"relink"}, with_orphans, saved),
        RelinkPassResult(units, links, queue_exhausted="relink" not in left),
        seconds=time.monotonic() - started,
        errors=tuple(errors.values()),
    )
    return result, failures


async def run_async(
    dsn: str,
    schema: str | Sequence[str] | None = None,
    bank: str | None = None,
    budget: float = BUDGET,
    *,
    graph: str | Sequence[str] | None = None,
    batch_size: int = BATCH_SIZE,
    no_grace: bool = False,
    wall_timeout: float | None = None,
    batch_timeout: float = CALL_TIMEOUT,
    acquire_timeout: float = ACQUIRE_TIMEOUT,
) -> RunResult:
    """Collect what is due in the named graphs, or in all of them.

    A graph that fails raises RunFailed, once the others have had their turn. A candidate that fails
    is backed off, and named in the result's `errors`.
    """
    limits = Limits(budget, wall_timeout, batch_size, batch_timeout)
    with as_error():
        async with Database(dsn, acquire_timeout=acquire_timeout, ceiling=limits.ceiling) as db:
            given = [[names] if isinstance(names, str) else names for names in (schema, graph) if names is not None]
            graphs = await db.graphs([name for names in given for name in names] if given else None)
            result, failures = await drain(db, graphs, bank, limits, no_grace)
    if failures:
        raise failures[0]
    return result


def run(
    dsn: str,
    schema: str | Sequence[str] | None = None,
    bank: str | None = None,
    budget: float = BUDGET,
    **options: Any,
) -> RunResult:
    """`run_async`, for callers with no event loop."""
    return asyncio.run(run_async(dsn, schema, bank, budget, **options))
