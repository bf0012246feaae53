"""Connecting, and calling SQL with a bound on every wait."""

import math
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool, PoolTimeout

from graphprune.db.dsn import cannot_connect, parameters
from graphprune.errors import Error, NoAnswer, WallTimeout, describe
from graphprune.runs.tasks import within

Connection = psycopg.AsyncConnection[DictRow]

_PACKAGE = Path(__file__).parents[1]
# A wheel has the SQL inside the package, and a checkout has it at its root.
SQL = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parents[1] / "sql"

NOT_INSTALLED = "graphprune is not installed; run graphprune install, or graphprune attach TABLE"
OLDER = "this database has an older graphprune than this client; run graphprune install"
A_COPY = "this database was made from a copy of a schema; run graphprune install, or graphprune attach TABLE"

GRAPHS_MEANT = "SELECT graphprune._graph_meant(typed, current_schemas(false)) AS name FROM unnest(%s::text[]) typed"

CALL_TIMEOUT = 10.0
ACQUIRE_TIMEOUT = 30.0
READ_ONLY_LIFETIME = 2.0  # This many seconds pass between tries to replace connections that are read-only.


def migration_files(sql: Path = SQL) -> tuple[list[Path], list[Path]]:
    """The core's migrations, and those of agent memory."""
    return sorted(sql.glob("migrations/*.sql")), sorted(sql.glob("memory/migrations/*.sql"))


def refuse_newer(applied: Iterable[str], sql: Path = SQL) -> set[str]:
    """Raise if the database has a migration that this client lacks. Return those that its installed parts lack."""
    core, memory = ({path.stem for path in part} for part in migration_files(sql))
    has = set(applied)
    if has - core - memory:
        raise Error("this database has a newer graphprune than this client; upgrade the client")
    return (core | memory if has & memory else core) - has


def name_of(conn: psycopg.BaseConnection[Any]) -> str:
    return f"database {conn.info.dbname} on {conn.info.host}:{conn.info.port} as {conn.info.user}"


async def call(
    conn: Connection,
    query: str,
    arguments: Sequence[object] = (),
    *,
    timeout: float = CALL_TIMEOUT,
    durable: bool = True,
    first: tuple[str, Sequence[object]] | None = None,
) -> list[DictRow]:
    """Run one statement as one transaction, for at most `timeout` seconds (0: no bound).

    It goes as a single message, so it commits even if this process freezes, and it leaves no state
    on the session. A shorter statement_timeout set by the operator stays in force. `first` is a
    statement to commit beforehand, in the same message.
    """
    preamble = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
    if timeout:
        preamble += f"""SELECT set_config('statement_timeout', least({math.ceil(1000 * timeout)}, nullif(
            1000 * extract(epoch FROM current_setting('statement_timeout')::interval), 0))::int::text, true);"""
    if not durable:
        preamble += "SET LOCAL synchronous_commit = off;"
    if first:
        # BEGIN makes a block of what came before it, so that COMMIT has one to end.
        preamble, arguments = f"{preamble}{first[0]}; BEGIN; COMMIT; {preamble}", [*first[1], *arguments]

    async def execute() -> list[DictRow]:
        cursor = await psycopg.AsyncClientCursor(conn).execute(preamble + query, arguments or None)
        await cursor.set_result(-1)
        return await cursor.fetchall() if cursor.description else []

    patience = timeout and timeout + 5
    return await within(patience, execute(), lambda: NoAnswer(f"the server did not answer in {patience:g} s"))


class Database:
    """A pool of connections to a database in which this version of graphprune is installed."""

    def __init__(
        self,
        dsn: str,
        size: int = 2,
        acquire_timeout: float = ACQUIRE_TIMEOUT,
        ceiling: float = 0,
        max_idle: float = 600,
    ) -> None:
        """`ceiling` bounds connecting (0: no bound). Of several connections, one unused for `max_idle` is closed."""
        self._ceiling = ceiling
        self.name = ""
        self.acquire_timeout = acquire_timeout
        self._parameters = {**parameters(dsn), "row_factory": dict_row}
        self._refusal: Exception | None = None
        self._renewed_at = time.monotonic()
        database = self

        class Remembering(Connection):
            """The pool only logs why it cannot connect, and a wait that times out should say."""

            @classmethod
            async def connect(cls, *arguments: Any, **options: Any) -> Self:
                try:
                    conn = await super().connect(*arguments, **options)
                except psycopg.Error as error:
                    database._refusal = error
                    raise
                database._refusal = None
                return conn

        # Left alone, the pool's pauses between attempts to reconnect would double for minutes.
        self._pool = AsyncConnectionPool(
            connection_class=Remembering,
            kwargs=self._parameters,
            min_size=1,
            max_size=size,
            max_idle=max_idle,
            open=False,
            reconnect_timeout=3,
            reconnect_failed=lambda pool: pool.check(),
        )

    async def _open(self) -> None:
        # The first connection is made outside the pool, which would keep retrying a wrong DSN instead of failing.
        try:
            conn = await Connection.connect(**self._parameters)
        except psycopg.Error as error:
            raise cannot_connect(error) from error
        try:
            self.name = name_of(conn)
            rows = await call(conn, "SELECT migration_id FROM graphprune._yoyo_migrations")
        except psycopg.errors.UndefinedTable:
            raise Error(NOT_INSTALLED) from None
        finally:
            await conn.close()
        if not rows:
            raise Error(A_COPY)
        if refuse_newer([row["migration_id"] for row in rows]):
            raise Error(OLDER)
        await self._pool.open()
        async with self.connection():
            pass

    async def resize(self, size: int) -> None:
        """Change how many connections may be open. Those above a new size are closed as they stay idle."""
        if size != self._pool.max_size:
            await self._pool.resize(1, size)

    async def close(self) -> None:
        await self._pool.close(timeout=1)

    async def __aenter__(self) -> Self:
        try:
            await within(self._ceiling, self._open(), lambda: WallTimeout(self._ceiling, "connect"))
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            conn = await self._pool.getconn(self.acquire_timeout or 10**9)
        except PoolTimeout:
            why = f": {describe(self._refusal)}" if self._refusal else ""
            raise Error(f"timed out after {self.acquire_timeout:g} s waiting for a pooled connection{why}") from None
        try:
            if _is_read_only(conn) and time.monotonic() > self._renewed_at + READ_ONLY_LIFETIME:
                await self._renew_connections()
            yield conn
        except psycopg.OperationalError:
            if conn.broken:
                # The server probably restarted, and the idle connections are dead too.
                await self._renew_connections()
            raise
        finally:
            await self._pool.putconn(conn)

    async def _renew_connections(self) -> None:
        """Replace the idle connections now, and each of the others when it is given back."""
        self._renewed_at = time.monotonic()
        with suppress(psycopg.Error):
            await self._pool.drain()

    async def call(
        self, query: str, arguments: Sequence[object] = (), *, timeout: float = CALL_TIMEOUT
    ) -> list[DictRow]:
        async with self.connection() as conn:
            return await call(conn, query, arguments, timeout=timeout)

    async def ask(self, query: str, arguments: Sequence[object] = ()) -> list[DictRow]:
        """A quick call that is safe to repeat. It is repeated if its connection is gone, as when the server has closed
        it for being idle."""
        async with self.connection() as conn:
            try:
                return await call(conn, query, arguments, durable=False)
            except psycopg.Error:
                if not conn.broken:
                    raise
                await self._renew_connections()
        async with self.connection() as conn:
            return await call(conn, query, arguments, durable=False)

    async def rows(self, query: str, arguments: Sequence[object] = (), *, timeout: float = 60) -> list[dict[str, Any]]:
        """The query's rows, fetched as JSON so that times read the same under any DateStyle."""
        found = await self.call(f"SELECT to_json(found) AS row FROM ({query}) found", arguments, timeout=timeout)
        return [row["row"] for row in found]

    async def graphs(self, names: Sequence[str] | None) -> list[str]:
        """The named graphs, which must be attached, or with None all that are. A table's name stands for its graph."""
        named = None if names is None else [row["name"] for row in await self.call(GRAPHS_MEANT, [list(names)])]
        return [row["name"] for row in await self.call("SELECT graphprune._select_graphs(%s) AS name", [named])]


def _is_read_only(conn: Connection) -> bool:
    """A connection keeps the default that its database or role had when it was made, even after that is reset."""
    return not conn.closed and conn.info.parameter_status("default_transaction_read_only") == "on"


def is_timeout(error: BaseException) -> bool:
    """Whether a statement was cut off by statement_timeout, by transaction_timeout, or by us."""
    return isinstance(error, NoAnswer) or getattr(error, "sqlstate", None) in ("57014", "25P04")


def is_transient(error: Exception) -> bool:
    """Whether the same call might succeed later: a lost connection, a lock, a deadlock or a shortage."""
    if not isinstance(error, psycopg.OperationalError):
        return False
    return error.sqlstate is None or error.sqlstate.startswith(("08", "40", "53", "55P03", "57P"))
