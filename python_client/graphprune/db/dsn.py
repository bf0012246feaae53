"""From a DSN to the arguments of a connection."""

import os
import re
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from graphprune.errors import Error, describe

# The schemes of libpq, Django's two URL readers and SQLAlchemy. As in libpq, a password may hold a question mark.
_URL = re.compile(
    r"(?:postgres|postgresql|pgsql|psql|postgis|timescale|timescalegis)(?:\+\w+)?://"
    r"(?P<address>(?:[^@/]*@)?[^?]*)\??(?P<query>.*)",
    re.DOTALL,
)
# These tune an application's own pool or name its default schema, and mean nothing to libpq.
_FRAMEWORK_OPTIONS = {
    # Prisma
    *("schema", "pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size"),
    *("max_connection_lifetime", "max_idle_connection_lifetime"),
    # Django
    *("currentschema", "conn_max_age", "conn_health_checks", "atomic_requests", "autocommit", "engine"),
    *("disable_server_side_cursors", "server_side_binding", "pool"),
    # SQLAlchemy's drivers
    *("prepared_statement_cache_size", "prepare_threshold", "async_fallback"),
    # Rails, which takes any key of database.yml in a URL
    *("adapter", "encoding", "timeout", "prepared_statements", "advisory_locks", "statement_limit", "reconnect"),
    *("checkout_timeout", "idle_timeout", "reaping_frequency", "max_connections", "min_connections", "max_age"),
    *("keepalive", "connection_retries", "retry_deadline", "verify_timeout", "query_cache", "default_timezone"),
    *("schema_search_path", "schema_order", "min_messages", "insert_returning", "template", "collation", "ctype"),
    *("database_tasks", "migrations_paths", "schema_dump", "schema_cache_path", "use_metadata_table", "replica"),
    # Supabase
    *("supa", "workaround"),
    # Ecto, pgx and node-postgres
    *("pool_size", "queue_target", "queue_interval", "pool_max_conns", "pool_min_conns", "pool_max_conn_lifetime"),
    *("pool_max_conn_idle_time", "pool_health_check_period", "default_query_exec_mode", "uselibpqcompat"),
}
_RAILS_NAMES = {"username": "user", "database": "dbname"}


def _for_libpq(dsn: str) -> str:
    """A framework's URL in libpq's dialect. A demand for TLS is translated, never dropped."""
    if not (url := _URL.fullmatch(dsn)):
        return dsn
    options, verify = [], []
    for option in filter(None, url["query"].split("&")):
        name, _, value = option.partition("=")
        if option == "sslaccept=strict":  # Prisma
            verify = ["sslmode=verify-full"]
        elif name == "ssl":  # asyncpg
            options.append("sslmode=" + {"true": "require", "false": "disable"}.get(value.lower(), value))
        elif option == "sslmode=no-verify":  # node-postgres
            options.append("sslmode=require")
        elif name in _RAILS_NAMES:
            options.append(f"{_RAILS_NAMES[name]}={value}")
        elif name.lower() not in _FRAMEWORK_OPTIONS and option != "sslaccept=accept_invalid_certs":
            options.append(option)
    query = "&".join(options + verify)  # Of two values for sslmode, libpq takes the last.
    return f"postgresql://{url['address']}" + (query and f"?{query}")


def _password_has_spilled(dsn: str, given: Mapping[str, object]) -> bool:
    """Whether a slip has put some of the password into a part of the DSN that messages show."""
    host, port, dbname, user = (str(given.get(name, "")) for name in ("host", "port", "dbname", "user"))
    # An @ or / in a URL's password pushes the rest of it into the host, port or database name.
    if "://" in dsn and ("@" in host + dbname or port.strip("0123456789,")):
        return True
    # A keyword with no value, or a semicolon in place of a space, takes the next keyword into its value.
    return "password=" in (host + port + dbname + user).lower()


def parameters(dsn: str) -> dict[str, Any]:
    """Arguments for psycopg. libpq's complaints about a DSN quote it, password and all, so none is shown."""
    try:
        given = conninfo_to_dict(_for_libpq(dsn))
    except (psycopg.Error, UnicodeError):
        given = None
    # libpq would stop reading at a NUL, and connect to whatever the text before it names.
    if given is None or "\0" in dsn or _password_has_spilled(dsn, given):
        raise Error(
            "the DSN is malformed; write postgresql://user:password@host:port/database, "
            "with special characters percent-encoded and only options that libpq knows, or host=... dbname=..."
        )
    defaults = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10),
        "fallback_application_name": "graphprune",
    }
    # Statements are never prepared, because behind PgBouncer the next transaction may run on another connection.
    return {**defaults, **given, "client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}


def cannot_connect(error: Exception) -> Error:
    return Error(f"cannot connect: {describe(error)}; check --dsn or DATABASE_URL, and that the server is up")
