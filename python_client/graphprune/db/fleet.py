"""The databases that one command was given: reading their list, naming them, and taking turns to reach them."""

import asyncio
import logging
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

import psycopg
from psycopg.pq import Conninfo

from graphprune.db.database import Connection, call
from graphprune.db.dsn import cannot_connect, parameters
from graphprune.errors import Error, WallTimeout, printable
from graphprune.runs.slots import SILENCE, Claim
from graphprune.runs.tasks import within

# A server allows 100 connections by default. Each database takes up to two, and most must stay free for its users.
AT_ONCE_ON_A_SERVER = 8

# A comment starts at a # that begins the line or follows a space, unless the # is inside a quoted value.
_BEFORE_COMMENT = re.compile(r"(?:=\s*'(?:\\.|[^'\\])*'|\\.|(?!^#|\s#).)*")

_current_name: ContextVar[str] = ContextVar("database", default="")


@dataclass(frozen=True)
class Member:
    """One database of a fleet. Its name and server come from its DSN alone, so they are known while it is down."""

    dsn: str = field(repr=False)
    name: str
    server: str

    def name_in_logs(self) -> None:
        """From now on, begin each log line of the current task, and of the tasks that it starts, with the name."""
        _current_name.set(self.name)
        logging.getLogger("graphprune").addFilter(_prefix_name)


def _prefix_name(record: logging.LogRecord) -> bool:
    if name := _current_name.get():
        record.msg, record.args = f"[{name}] {record.getMessage()}", ()
    return True


def read_fleet(dsns: Sequence[str], files: Sequence[Path]) -> list[Member]:
    """Each database once, in the order given. An error names a DSN by its place, because its text has a password."""
    given = [(f"--dsn number {number}", dsn) for number, dsn in enumerate(dsns, 1)]
    for number, file in enumerate(files, 1):
        given += _read_file(file, "--dsn-file" if len(files) == 1 else f"--dsn-file number {number}")

    members: dict[frozenset[tuple[str, object]], Member] = {}
    names: Counter[str] = Counter()
    for place, dsn in given:
        try:
            settings = parameters(dsn)
        except Error as error:
            raise Error(f"{place}: {error}") from None
        if (identity := frozenset(settings.items())) not in members:
            member = _member(dsn, settings)
            names[member.name] += 1
            # Some proxies choose the server by an option or by the password, so equal names may be different databases.
            if names[member.name] > 1:
                member = replace(member, name=f"{member.name} ({names[member.name]})")
            members[identity] = member
    return list(members.values())


def _read_file(file: Path, label: str) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each DSN. The file's name is never shown, in case a DSN was given in its stead."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Error(f"cannot read {label}: {error.strerror}") from None
    except UnicodeError:
        raise Error(f"{label} is not UTF-8 text; save it as UTF-8") from None
    dsns = [_BEFORE_COMMENT.findall(line.strip())[0].strip() for line in text.split("\n")]
    if not any(dsns):
        raise Error(f"{label} names no database; write one DSN on each line")
    for number, dsn in enumerate(dsns, 1):
        if dsn:
            yield f"line {number} of {label}", dsn


def _member(dsn: str, settings: dict[str, object]) -> Member:
    if service := settings.get("service"):
        # Only libpq can read the service's file, so the environment's defaults might name the wrong server.
        name = printable(f"service {service}" + (f"/{settings['dbname']}" if settings.get("dbname") else ""))
        return Member(dsn, name, server=f"service {service}")
    defaults = {option.keyword.decode(): option.val.decode() for option in Conninfo.get_defaults() if option.val}
    part = defaults | {name: str(value) for name, value in settings.items() if value}
    user = part.get("user", "")
    server = f"{part.get('host') or part.get('hostaddr', 'local')}:{part.get('port', 5432)}"
    return Member(dsn, printable(f"{user}@{server}/{part.get('dbname', user)}"), server)


class Admission:
    """Lets a few databases of each server be worked on at a time, so that a large fleet cannot fill a server."""

    def __init__(self) -> None:
        self._places: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(AT_ONCE_ON_A_SERVER))

    @asynccontextmanager
    async def admit(self, member: Member, ceiling: float = 0) -> AsyncIterator[None]:
        """Wait for a place, and raise unless the database then answers. One that is silent gives its place up."""
        claim = Claim(self._places[member.server])
        try:
            await claim.granted
            timer = asyncio.get_running_loop().call_later(SILENCE, claim.end)
            try:
                await within(ceiling, _greet(member), lambda: WallTimeout(ceiling, "connect"))
            finally:
                timer.cancel()
            yield
        finally:
            claim.end()


async def _greet(member: Member) -> None:
    """A pooler accepts a connection even when its server hangs, so only an answered query shows that it is up."""
    try:
        conn = await Connection.connect(**parameters(member.dsn))
    except psycopg.Error as error:
        raise cannot_connect(error) from error
    try:
        await call(conn, "SELECT")
    finally:
        await conn.close()
