"""Filling in the installer, sql/install.sql, and running it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

import psycopg
from psycopg.rows import tuple_row

from graphprune.db.database import OLDER, SQL, migration_files, refuse_newer
from graphprune.errors import Error

Connection = psycopg.Connection[Any]
Step = Literal["load", "repair", "finish"]
STEPS: tuple[Step, ...] = get_args(Step)

VERSION = version("graphprune")

# Loading the routines is one statement, and may outlast a short statement_timeout. Its waits for locks are bounded.
# Citus would send our statements on to its workers, which have no graphprune.
_SETTINGS = {"statement_timeout": "0", "lock_timeout": "30 s", "citus.enable_ddl_propagation": "off"}


def script(
    steps: Sequence[Step] = STEPS, sql: Path = SQL, *, allow_publication: bool = False, newer_is_an_error: bool = False
) -> str:
    """The installer as one statement, with the sources that these steps need."""
    migrations = migration_files(sql)
    # Agent memory follows the core, whose hooks it replaces.
    functions = [*_routine_files(sql / "functions"), *_routine_files(sql / "memory")] if "load" in steps else []
    installer = [path for path in functions if path.parent == sql / "functions" / "install"]
    values = {
        "version": VERSION,
        "version_literal": f"'{VERSION}'",
        "steps": _names(steps),
        "newer_is_an_error": str(newer_is_an_error).lower(),
        "allow_publication": str(allow_publication).lower(),
        "migration_names": _names(path.stem for path in migrations),
        "migrations": _sources(migrations, sql),
        "installer": _sources(installer, sql),
        "routines": _sources((path for path in functions if path not in installer), sql),
    }
    return re.sub(r"\{(\w+)\}", lambda blank: values[blank[1]], (sql / "install.sql").read_text("utf-8"))


def _routine_files(folder: Path) -> list[Path]:
    """Views are checked as they are made, so they follow the functions that they call."""
    files = (path for path in folder.rglob("*.sql") if path.parent.name != "migrations")
    return sorted(files, key=lambda path: (path.parent.name == "views", path))


def _names(names: Iterable[str]) -> str:
    return "'{" + ", ".join(names) + "}'"


def _sources(paths: Iterable[Path], sql: Path) -> str:
    quoted = (f"$file$\n-- {path.relative_to(sql).as_posix()}\n{path.read_text('utf-8')}$file$" for path in paths)
    return f"ARRAY[{', '.join(quoted)}]::text[]"


def rows(conn: Connection, query: str, *arguments: object) -> list[tuple[Any, ...]]:
    """Runs a query in the same way on anyone's connection, whatever cursors and rows that is set to make."""
    with psycopg.ClientCursor(conn, row_factory=tuple_row) as cursor:
        cursor.execute(query, arguments or None)
        return cursor.fetchall() if cursor.description else []


def value(conn: Connection, query: str, *arguments: object) -> Any:
    """The first value that a query gives, in a transaction or savepoint of its own."""
    with conn.transaction():
        return rows(conn, query, *arguments)[0][0]


def applied(conn: Connection) -> list[str]:
    """The migrations on record. A copy made with pg_dump --schema-only has none, until it is installed again."""
    if not _has(conn, "_yoyo_migrations"):
        return []
    return [name for (name,) in rows(conn, "SELECT migration_id FROM graphprune._yoyo_migrations")]


def is_a_copy(conn: Connection) -> bool:
    """Whether the database has graphprune's tables and none of their rows."""
    return _has(conn, "_yoyo_migrations") and not applied(conn)


def is_current(conn: Connection, sql: Path = SQL) -> bool:
    """Whether this very version is installed."""
    if not (before := applied(conn)) or refuse_newer(before, sql) or not _has(conn, "_release"):
        return False
    return rows(conn, "SELECT version FROM graphprune._release") == [(VERSION,)]


def _has(conn: Connection, relation: str) -> bool:
    found = """
        SELECT 1 FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = 'graphprune' AND c.relname = %s
    """
    return bool(rows(conn, found, relation))


@contextmanager
def ddl_transaction(conn: Connection) -> Iterator[None]:
    """A transaction for changing graphprune. Inside another it is a savepoint, which leaves the settings alone."""
    change = "SELECT pg_catalog.set_config(%s, %s, true)"
    is_outermost = conn.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with conn.transaction():
        if is_outermost:
            rows(conn, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        found = {name: rows(conn, "SELECT pg_catalog.current_setting(%s, true)", name)[0][0] for name in _SETTINGS}
        before = {name: setting for name, setting in found.items() if setting is not None}
        for name in before:
            rows(conn, change, name, _SETTINGS[name])
        yield
        for name, setting in before.items():
            rows(conn, change, name, setting)


def migrate(
    conn: Connection, steps: Sequence[Step] = STEPS, sql: Path = SQL, *, allow_publication: bool = False
) -> None:
    """Takes these steps of the installer, in one transaction."""
    with ddl_transaction(conn):
        rows(conn, script(steps, sql, allow_publication=allow_publication, newer_is_an_error=True))


@contextmanager
def on_trial(conn: Connection, *, allow_publication: bool = True) -> Iterator[None]:
    """A transaction that has graphprune's routines, installed or not, and that is rolled back."""
    before = applied(conn)
    if before and refuse_newer(before):
        raise Error(OLDER)
    with conn.transaction(force_rollback=True):
        if not before:
            migrate(conn, ["load"], allow_publication=allow_publication)
        yield
