"""Reading a file of documents that are already extracted, beside the event loop."""

import asyncio
import gzip
import io
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from graphprune.errors import Error, describe
from graphprune.memory.documents import Document
from graphprune.memory.json_stream import JsonStream
from graphprune.memory.records import Records


class Reader:
    """Ends at the first bad document and keeps its error, so that those before it are still written."""

    def __init__(self, path: str) -> None:
        try:
            # Descriptor 0 is opened anew, because Python's exit would wait for a thread that is reading sys.stdin.
            self._file = open(0 if path == "-" else path, "rb", closefd=path != "-")  # noqa: SIM115
        except OSError as error:
            raise Error(f"cannot read {path}: {error.strerror}") from error
        content = gzip.GzipFile(fileobj=self._file) if path.lower().endswith(".gz") else self._file
        self._stream = JsonStream(io.TextIOWrapper(content, encoding="utf-8-sig", errors="surrogateescape"))
        self.records = Records()
        self.error: Error | None = None
        self.bytes_read = 0
        self.size = os.fstat(self._file.fileno()).st_size if self._file.seekable() else 0

    async def __aiter__(self) -> AsyncIterator[tuple[str, Document]]:
        """Yield the place of each document in the file, and the document.

        A thread reads, because a quiet pipe would otherwise stop the writes and the ceiling too.
        """
        loop = asyncio.get_running_loop()
        ready: asyncio.Queue[tuple[str, Document] | None] = asyncio.Queue()
        room = threading.Semaphore(4)

        def feed() -> None:
            with suppress(RuntimeError):  # The event loop has closed, so nobody wants the rest.
                for placed in self.documents():
                    room.acquire()
                    loop.call_soon_threadsafe(ready.put_nowait, placed)
                loop.call_soon_threadsafe(ready.put_nowait, None)

        threading.Thread(target=feed, daemon=True).start()
        while placed := await ready.get():
            room.release()
            yield placed

    def documents(self) -> Iterator[tuple[str, Document]]:
        try:
            with self._file:
                for found in self._stream:
                    self.bytes_read = self._file.tell() if self.size else 0
                    yield self._stream.place, self.records.document(found)
        except Exception as error:
            self.error = Error(f"{self._stream.place}: {describe(error)}")
