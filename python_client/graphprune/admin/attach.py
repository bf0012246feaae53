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
# To attach_table, NULL means that a setting stays. No integer means "no limit", so that is set afterwards.
_TAKEN_BACK_BY = {"keep": "", "outbox": "", "daily_limit": None}


def attach(dsn: str | psycopg.Connection[Any], table: str, *, allow_publication: bool = False, **keywords: Any) -> str:
    """Attach a table, and return its graph's name. graphprune is first installed or upgraded, if need be.

    The keywords are those of the SQL function attach_table, but None or '' takes back `keep`, `outbox` and
    `daily_limit`. Given a connection that is in a transaction, or is not in autocommit mode, this joins the
    transaction and commits nothing.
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
        upgrade(dsn, allow_publication)
        with ddl_transaction(dsn):
            if not applied(dsn):
                migrate(dsn, allow_publication=allow_publication)
            return _attach_table(dsn, table, keywords)


def upgrade(conn: Connection, allow_publication: bool) -> bool:
    """Upgrade an older install, and say whether there was one.

    A graph that is broken does not stop this, since attaching it again may be the cure.
    """
    if not applied(conn) or is_current(conn):
        return False
    errors = install(conn, find_schemas=False, allow_publication=allow_publication)["errors"]
    if UNFINISHED in errors:
        raise Error("; ".join(errors))
    return True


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
        elif types[keyword] == "interval" and isinstance(value, int | float):
            value = f"{value} seconds"
        elif keyword in _TAKEN_BACK_BY and value in (None, ""):
            value = _TAKEN_BACK_BY[keyword]
        named.append(SQL("{} => %s").format(Identifier(keyword)))
        values.append(value)
    call = SQL("SELECT graphprune.attach_table({})").format(SQL(", ").join(named))
    name: str = rows(conn, call.as_string(conn), table, *values)[0][0]
    if keywords.get("daily_limit", 0) in (None, ""):
        rows(conn, "UPDATE graphprune.graphs SET daily_limit = NULL WHERE name = %s AND daily_limit IS NOT NULL", name)
    return name
