"""Reading a database that may be a replica, and may have no graphprune, within a budget."""

import re
import time
from functools import cache
from typing import Any

import psycopg
from psycopg import sql

from graphprune.db.database import SQL, Connection, call, is_timeout

# With row security off, a table whose policies bind this role is forbidden, rather than seen in part.
_SETTINGS = """
    SET TRANSACTION READ ONLY; SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL row_security = off;
    SET LOCAL lock_timeout = '20 ms'; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL quote_all_identifiers = off;
"""
_RULE = r"FUNCTION (graphprune\.\w+\()([^)]*)\)\nRETURNS \S+\nLANGUAGE sql IMMUTABLE\nAS \$\$(.*?)\$\$;"
_TOKEN = r"""'[^']*'|"[^"]*"|--[^\n]*|graphprune\.\w+\(|[()]"""

_OUT_OF_TIME = "out of time"


class Obstacle(Exception):
    """A table could not be read. The message says why in a word or two, and never quotes a value."""


class Reader:
    def __init__(self, conn: Connection, budget: float, deadline: float) -> None:
        self._conn, self._deadline = conn, deadline
        self._longest_read = max(1.0, budget / 20)  # No one table may use up the time of the others.

    async def catalog(self, query: str) -> list[dict[str, Any]]:
        """Runs a query that locks none of the host's tables. It may call the rules for names."""
        try:
            return await self._rows(_with_rules_pasted(query), self._deadline - time.monotonic())
        except psycopg.errors.QueryCanceled:
            raise Obstacle(_OUT_OF_TIME) from None

    async def tables(self, query: str) -> list[dict[str, Any]]:
        """Runs a query on the host's tables, or raises an Obstacle."""
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise Obstacle(_OUT_OF_TIME)
        try:
            return await self._rows(query, min(left, self._longest_read))
        except psycopg.errors.LockNotAvailable:
            raise Obstacle("locked") from None
        except psycopg.errors.InsufficientPrivilege:
            raise Obstacle("forbidden") from None
        except psycopg.Error as error:
            if self._conn.closed:
                raise
            if is_timeout(error):
                raise Obstacle("too slow" if left > self._longest_read else _OUT_OF_TIME) from None
            raise Obstacle(f"failed with SQLSTATE {error.sqlstate}") from None

    async def _rows(self, query: str, seconds: float) -> list[dict[str, Any]]:
        return await call(self._conn, _SETTINGS + query, timeout=max(seconds, 0.001))


def literal(value: object) -> str:
    return sql.Literal(value).as_string()


@cache
def _rules() -> dict[str, tuple[str, str]]:
    """The parameters' names and the body of each rule, by the start of a call to it."""
    source = (SQL / "functions/catalog/names.sql").read_text("utf-8")
    return {
        call: (", ".join(re.findall(r"\bp_\w+", parameters)), body)
        for call, parameters, body in re.findall(_RULE, source, re.DOTALL)
    }


def _with_rules_pasted(query: str) -> str:
    """Replaces each call `graphprune.RULE(arguments)` by a subquery that gives the rule's body those arguments."""
    endings = []

    def paste(token: re.Match[str]) -> str:
        if token[0].startswith("graphprune."):
            parameters, body = _rules()[token[0]]
            endings.append(f" OFFSET 0) arguments ({parameters}))")
            return f"(SELECT ({_with_rules_pasted(body)}) FROM (SELECT "
        if token[0] == "(":
            endings.append(")")
        return endings.pop() if token[0] == ")" else token[0]

    return re.sub(_TOKEN, paste, query)
