"""Calling the user's extractor, whether it is async or a plain function."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future

from graphprune.memory.documents import InvalidDocument, Unit

Extractor = Callable[[str], Awaitable[Sequence[Unit]] | Sequence[Unit]]


async def units_of(extract: Extractor, chunk: str) -> list[Unit]:
    units = extract(chunk) if inspect.iscoroutinefunction(extract) else await _in_thread(extract, chunk)
    if inspect.isawaitable(units):
        units = await units
    if not isinstance(units, list | tuple) or not all(isinstance(unit, Unit) for unit in units):
        raise InvalidDocument("the extractor must return a list of graphprune.Unit")
    return list(units)


async def _in_thread(extract: Extractor, chunk: str) -> object:
    """Call the extractor in a thread of its own.

    The small pool of asyncio.to_thread would cap `concurrency`, and a call that hung there would stop Python's exit.
    """
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(extract(chunk))
        except StopIteration:  # An asyncio future cannot carry this exception, and would wait for ever.
            outcome.set_exception(RuntimeError("the extractor raised StopIteration"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(outcome)
