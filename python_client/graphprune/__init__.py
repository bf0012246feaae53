"""An online garbage collector for entity graphs in PostgreSQL."""

from graphprune.admin.attach import attach
from graphprune.collect.drain import run, run_async
from graphprune.errors import Error, RunFailed, WallTimeout
from graphprune.ingest.documents import Document, InvalidDocument, Unit
from graphprune.ingest.pipeline import retain
from graphprune.ingest.result import RetainResult
from graphprune.results import EntityPrunePassResult, RelinkPassResult, RunResult

__all__ = [
    "Document",
    "EntityPrunePassResult",
    "Error",
    "InvalidDocument",
    "RelinkPassResult",
    "RetainResult",
    "RunFailed",
    "RunResult",
    "Unit",
    "WallTimeout",
    "attach",
    "retain",
    "run",
    "run_async",
]
