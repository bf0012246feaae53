"""One worker process that serves many databases."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import NoReturn

from graphprune.collect.metrics import Metrics
from graphprune.collect.worker import Rest, Settings, Worker
from graphprune.db.fleet import Admission, Member
from graphprune.errors import describe
from graphprune.runs.supervisor import log


async def serve_fleet(members: Sequence[Member], settings: Settings, metrics: Metrics | None) -> None:
    """Give each database a Worker of its own, until cancelled. They share nothing but the slots."""
    slots, admission = asyncio.Semaphore(settings.slots), Admission()
    # No database may take every slot, or the others would wait whenever its batches were stuck behind a lock.
    most_turns = max(1, settings.slots - 1)

    async def serve(member: Member) -> None:
        async with AsyncExitStack() as stack:
            async with admission.admit(member):
                db = await stack.enter_async_context(settings.database(member.dsn))
                its_settings = await settings.resolved_in(db)
            worker = Worker(db, its_settings, slots, most_turns)
            if metrics:
                metrics.watch(worker, member)
            log.info("connected")
            await worker.serve()

    async def keep_serving(member: Member) -> NoReturn:
        member.name_in_logs()
        rest = Rest()
        while True:
            try:
                await serve(member)
            except Exception as error:
                # Whatever is wrong with one database must not end the service of the others.
                rest.begin(failed=True)
                log.error("%s; trying again in %.0f s", describe(error), rest.until - time.monotonic())
            await asyncio.sleep(rest.until - time.monotonic())

    async with asyncio.TaskGroup() as tasks:
        for member in members:
            tasks.create_task(keep_serving(member))
