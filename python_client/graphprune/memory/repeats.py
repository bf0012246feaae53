"""Noticing the document ids that come twice in one load."""

import sqlite3

from graphprune.memory.result import MAX_NAMED


class Repeats:
    """The ids go to a temporary file, because a set would grow with the load."""

    def __init__(self) -> None:
        self.count = 0
        self.ids: list[str] = []
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID")

    def note(self, document_id: str) -> None:
        if not self._seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", [document_id]).rowcount:
            self.count += 1
            if len(self.ids) < MAX_NAMED and document_id not in self.ids:
                self.ids.append(document_id)

    def close(self) -> None:
        self._seen.close()
