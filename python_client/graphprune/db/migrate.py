"""Filling in the installer, sql/install.sql, and running it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, get_args

import psycopg
from psycopg.rows import tuple_row

from graphprune.db.database import OLDER, SQL, migration_files, refuse_newer
from graphprune.errors import Error

Connection = psycopg.Connection[Any]
Memory = Literal["always", "never", "where needed"]

# A stage is those of the installer's steps that must share a transaction.
Stage = Literal["load", "repair", "finish"]
STAGES: tuple[Stage, ...] = get_args(Stage)
_STEPS = {"load": ("open", "migrate", "load"), "repair": ("repair",), "finish": ("retire", "clean", "finish")}

VERSION = version("graphprune")

# Loading the routines is one statement, and may outlast a short statement_timeout. Its waits for locks are bounded.
# Citus would send our statements on to its workers, which have no graphprune.
_SETTINGS = {"statement_timeout": "0", "lock_timeout": "30 s", "citus.enable_ddl_propagation": "off"}

# These are the settings under which the script applies a migration.
_MIGRATION_SETTINGS = {
    "search_path": "graphprune, pg_temp",
    "standard_conforming_strings": "on",
    "client_min_messages": "warning",
    "check_function_bodies": "off",
}
_OWNER = """
    SELECT pg_catalog.pg_get_userbyid(relowner) FROM pg_catalog.pg_class
    WHERE oid = 'graphprune._yoyo_migrations'::pg_catalog.regclass
"""


def script(
    stages: Sequence[Stage] = STAGES,
    sql: Path = SQL,
    *,
    memory: Memory = "where needed",
    allow_publication: bool = False,
    unfinished_is_an_error: bool = False,
) -> str:
    """The installer as one statement."""
    return _statement(
        [step for stage in stages for step in _STEPS[stage]],
        sql,
        memory,
        allow_publication=allow_publication,
        newer_is_an_error=False,
        unfinished_is_an_error=unfinished_is_an_error,
    )


def _statement(steps: Sequence[str], sql: Path, memory: Memory, **flags: bool) -> str:
    """Fills in sql/install.sql with the sources that these steps need."""

    def sources(paths: Iterable[Path], *needed_by: str) -> str:
        return _sources(paths if set(needed_by) & set(steps) else (), sql)

    core_migrations, memory_migrations = migration_files(sql)
    core_routines = _routine_files(sql / "functions")
    installer = [path for path in core_routines if path.parent.name == "install"]
    values = {name: str(flag).lower() for name, flag in flags.items()} | {
        "version": VERSION,
        "version_literal": f"'{VERSION}'",
        "steps": _names(steps),
        "memory": f"'{memory}'",
        "core_names": _names(path.stem for path in core_migrations),
        "memory_names": _names(path.stem for path in memory_migrations),
        "core_migrations": sources(core_migrations, "migrate", "clean"),
        "memory_migrations": sources(memory_migrations if memory != "never" else (), "migrate", "clean"),
        "installer": sources(installer, "open", "load"),
        "core_routines": sources((path for path in core_routines if path not in installer), "load"),
        "memory_routines": sources(_routine_files(sql / "memory") if memory != "never" else (), "load"),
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
    """Whether this very version is installed, to the last step."""
    if not (before := applied(conn)) or refuse_newer(before, sql) or not _has(conn, "_release"):
        return False
    return rows(conn, "SELECT version FROM graphprune._release") == [(VERSION,)] and not is_half_upgraded(conn)


def is_half_upgraded(conn: Connection) -> bool:
    return _has(conn, "_unfinished_upgrade")


def _has(conn: Connection, relation: str) -> bool:
    found = """
        SELECT 1 FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = 'graphprune' AND c.relname = %s
    """
    return bool(rows(conn, found, relation))


@contextmanager
def ddl_transaction(conn: Connection) -> Iterator[None]:
    """A transaction for changing graphprune. Inside another it is a savepoint, which leaves the settings alone."""
    is_outermost = conn.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
    with conn.transaction():
        if is_outermost:
            rows(conn, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        with _settings(conn, _SETTINGS):
            yield


@contextmanager
def _settings(conn: Connection, settings: Mapping[str, str]) -> Iterator[None]:
    """Changes those of the settings that the server has, for a part of a transaction. After an error, the rollback
    changes them back."""
    change = "SELECT pg_catalog.set_config(%s, %s, true)"
    found = {name: rows(conn, "SELECT pg_catalog.current_setting(%s, true)", name)[0][0] for name in settings}
    before = {name: setting for name, setting in found.items() if setting is not None}
    for name in before:
        rows(conn, change, name, settings[name])
    yield
    for name, setting in before.items():
        rows(conn, change, name, setting)


def migrate(
    conn: Connection,
    stages: Sequence[Stage] = STAGES,
    sql: Path = SQL,
    *,
    memory: bool = False,
    allow_publication: bool = False,
) -> None:
    """Takes these stages of the installer in one transaction. Agent memory is installed if asked for, or needed."""
    asked: Memory = "always" if memory else "where needed"
    flags = {"allow_publication": allow_publication, "newer_is_an_error": True, "unfinished_is_an_error": True}
    with ddl_transaction(conn):
        for step in (step for stage in stages for step in _STEPS[stage]):
            if step in ("migrate", "clean"):
                _apply_migrations(conn, sql, asked, cleanups=step == "clean")
            else:
                rows(conn, _statement([step], sql, asked, **flags))


def _apply_migrations(conn: Connection, sql: Path, asked: Memory, cleanups: bool) -> None:
    # Only an install needs yoyo, which is slow to import.
    from graphprune.db.yoyo_backend import apply_pending

    with _settings(conn, _MIGRATION_SETTINGS | {"role": rows(conn, _OWNER)[0][0]}):
        apply_pending(conn, sql / "migrations", cleanups)
        if rows(conn, "SELECT graphprune._installs_memory(%s)", asked)[0][0]:
            apply_pending(conn, sql / "memory" / "migrations", cleanups)


@contextmanager
def on_trial(conn: Connection, *, memory: bool = False, allow_publication: bool = True) -> Iterator[None]:
    """A transaction that has graphprune's routines, installed or not, and that is rolled back."""
    before = applied(conn)
    if before and refuse_newer(before):
        raise Error(OLDER)
    with conn.transaction(force_rollback=True):
        if not before:
            migrate(conn, ["load"], memory=memory, allow_publication=allow_publication)
        yield
