"""Retaining a file, and saying where in it a failure leaves things."""

from collections.abc import AsyncIterator, Callable

from graphprune.db.database import Database
from graphprune.errors import RunFailed, describe
from graphprune.memory import records
from graphprune.memory.documents import Document
from graphprune.memory.pipeline import Job, Retention
from graphprune.memory.reader import Reader


class FileLoad(Retention):
    def __init__(self, db: Database, graph: str, bank: str, reader: Reader) -> None:
        super().__init__(db, graph, bank, records.extract)
        self.reader = reader
        self.on_progress: Callable[[int], None] = lambda _: None
        self.pending: list[tuple[str, str]] = []  # Each unwritten document has its place and id here.

    async def load_file(self) -> None:
        await self.load(self._documents())
        if self.reader.error:
            raise RunFailed(describe(self.reader.error), "read")

    async def _documents(self) -> AsyncIterator[Document]:
        async for place, document in self.reader:
            self.pending.append((place, document.id))
            yield document

    async def find_units(self, job: Job) -> None:
        """The units are in the file, so asking which chunks are stored would cost more than sending all."""
        for place, chunk in enumerate(job.document.chunks):
            job.units[place] = [unit.as_json() for unit in await records.extract(chunk)]

    def on_written(self, document: Document) -> None:
        self.pending.remove(next(entry for entry in self.pending if entry[1] == document.id))
        self.on_progress(self.counters["documents_written"])

    def explain(self, failure: RunFailed) -> str:
        where = next((f"{place}: " for place, name in self.pending if name == failure.document), "")
        count = self.counters["documents_written"]
        written = "1 document was" if count == 1 else f"{count:,} documents were"
        whole = f", among them all before {self.pending[0][0]}" if self.pending and count else ""
        return f"{where}{describe(failure)}; {written} already written{whole}, and running again is safe"
