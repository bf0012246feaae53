"""An online garbage collector for entity graphs in PostgreSQL."""

from importlib import import_module
from typing import TYPE_CHECKING

from graphprune.admin.attach import attach
from graphprune.collect.drain import run, run_async
from graphprune.errors import Error, RunFailed, WallTimeout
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

if TYPE_CHECKING:
    from graphprune.memory import Document, InvalidDocument, RetainResult, Unit, retain
else:

    def __getattr__(name: str) -> object:
        """The public names that are not imported above are agent memory's, which is loaded at their first use."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("graphprune.memory"), name)
