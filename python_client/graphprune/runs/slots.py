"""Sharing a fixed number of slots between databases, of which any may stop answering while it holds one."""

import asyncio

# A database that leaves a quick question unanswered for this many seconds loses its slots to the others.
SILENCE = 2.0


class Claim:
    """A place in the queue for a slot, which becomes the slot itself once the task `granted` is done."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self.granted = asyncio.create_task(slots.acquire())
        self._slots = slots
        self._ended = False

    def end(self) -> None:
        """Leave the queue, or give the slot back. Doing so twice is harmless."""
        if self._ended:
            return
        self._ended = True
        if self.granted.done() and not self.granted.cancelled():
            self._slots.release()
        else:
            self.granted.cancel()
