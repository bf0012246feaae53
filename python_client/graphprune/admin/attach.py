"""`graphprune.attach`: attaching a table from an application's own code, such as a migration."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from graphprune.admin.install import UNFINISHED, install
from graphprune.db.dsn import cannot_connect, parameters
from graphprune.db.migrate import Connection, applied, ddl_transaction, is_current, migrate, rows
from graphprune.errors import Error, as_error

_KEYWORDS = """
    SELECT p.name, p.type::pg_catalog.regtype::text
    FROM pg_catalog.pg_proc f, unnest(f.proargnames, f.proargtypes::oid[]) p (name, type)
    WHERE f.oid = 'graphprune.attach_table'::pg_catalog.regproc AND p.name <> 'table'
"""


def attach(dsn: str | psycopg.Connection[Any], table: str, *, allow_publication: bool = False, **keywords: Any) -> str:
    """Attach a table, and return its graph's name. graphprune is first installed or upgraded, if need be.

    The keywords are those of the SQL function attach_table. Given a connection that is in a transaction, or is not
    in autocommit mode, this joins the transaction and commits nothing.
    """
    if isinstance(dsn, str):
        try:
            conn = psycopg.connect(**parameters(dsn))
        except psycopg.Error as error:
            raise cannot_connect(error) from error
        with conn:
            return attach(conn, table, allow_publication=allow_publication, **keywords)
    if not isinstance(dsn, psycopg.Connection):
        raise Error(f"attach takes a DSN or a psycopg.Connection, and was given a {type(dsn).__name__}")

    with as_error():
        # Outside autocommit mode this first query begins the caller's transaction, so the blocks below are savepoints.
        is_installed = bool(applied(dsn))
        if is_installed and not is_current(dsn):
            _upgrade(dsn, allow_publication)
        with ddl_transaction(dsn):
            if not is_installed:
                migrate(dsn, allow_publication=allow_publication)
            return _attach_table(dsn, table, keywords)


def _upgrade(conn: Connection, allow_publication: bool) -> None:
    """A graph that is broken does not stop this, since attaching it again may be the cure."""
    errors = install(conn, find_schemas=False, allow_publication=allow_publication)["errors"]
    if UNFINISHED in errors:
        raise Error("; ".join(errors))


def _attach_table(conn: Connection, table: str, keywords: Mapping[str, Any]) -> str:
    types: dict[str, str] = dict(rows(conn, _KEYWORDS))
    named: list[Composable] = [SQL("%s")]
    values = []
    for keyword, value in keywords.items():
        if keyword not in types:
            raise Error(f"attach has no keyword {keyword!r}; give one of {', '.join(types)}")
        if types[keyword].endswith("[]") and value is not None:
            if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
                raise Error(f"{keyword} must be a list of strings")
            value = list(value)
        named.append(SQL("{} => %s").format(Identifier(keyword)))
        values.append(value)
    call = SQL("SELECT graphprune.attach_table({})").format(SQL(", ").join(named))
    name: str = rows(conn, call.as_string(conn), table, *values)[0][0]
    return name
