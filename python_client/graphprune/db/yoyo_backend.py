"""Having yoyo apply migrations on a connection that is not its own, inside a transaction of the installer."""

import glob
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self

import psycopg
import yoyo
from psycopg.rows import tuple_row
from yoyo.backends.core.postgresql import PostgresqlPsycopgBackend


def apply_pending(conn: psycopg.Connection[Any], folder: Path, cleanups: bool) -> None:
    """Applies either the folder's pending migrations that are named *_cleanup, or all its other pending ones."""
    backend = _Backend(conn)
    migrations = yoyo.read_migrations(glob.escape(str(folder)))
    wanted = migrations.filter(lambda migration: migration.id.endswith("_cleanup") == cleanups)
    # apply_migrations would pass over one that it cannot read.
    for migration in backend.to_apply(wanted):
        backend.apply_one(migration)


class _SilentCursor(psycopg.ClientCursor[Any]):
    """yoyo prints the rows of any statement whose cursor describes some."""

    @property
    def description(self) -> None:
        return None


class _Backend(PostgresqlPsycopgBackend):  # type: ignore[misc]
    """The installer has locked out other installs, and put its schema on the search path."""

    def __init__(self, conn: psycopg.Connection[Any]) -> None:
        self._borrowed = conn
        super().__init__(dburi=None, migration_table="_yoyo_migrations")

    def connect(self, dburi: None) -> psycopg.Connection[Any]:
        return self._borrowed

    def ensure_internal_schema_updated(self) -> None:
        """The record is made by the installer, since the script must be able to make it too."""

    def copy(self) -> AbstractContextManager[Self]:
        """yoyo would open a second connection for each migration, and close it."""
        return nullcontext(self)

    def transaction(self, rollback_on_exit: bool = False) -> AbstractContextManager[None]:
        """The installer's transaction undoes every migration if one fails."""
        return nullcontext()

    def cursor(self) -> _SilentCursor:
        return _SilentCursor(self._borrowed, row_factory=tuple_row)

    def log_migration(self, migration: object, operation: str) -> None:
        """yoyo's log would be a second record, which the script does not write."""
