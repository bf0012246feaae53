"""`attach`: planning what an operator declared, and then attaching it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import psycopg

from graphprune.admin.install import report_on
from graphprune.db.migrate import Connection, applied, ddl_transaction, migrate, on_trial, rows, value
from graphprune.results import Report


@dataclass(frozen=True)
class Declaration:
    """What `attach` was given, as typed."""

    table: str
    name: str | None = None
    uses: Sequence[str] = ()
    owns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    keep: str | None = None
    sources: Sequence[str] = ()
    outbox: str | None = None
    sweep: str | None = None
    daily_limit: int | None = None
    grace: str | None = None
    undo_window: str | None = None
    collect_never_used: bool | None = None


def attach(conn: Connection, given: Declaration, *, dry_run: bool = False, allow_publication: bool = False) -> Report:
    """The plan is made first, and apart: it reads the whole table, which must not be locked meanwhile."""
    arguments = asdict(given) | {"dry_run": dry_run, "allow_publication": allow_publication}
    with ddl_transaction(conn), on_trial(conn, allow_publication=allow_publication), _warnings(conn) as warnings:
        to_plan = json.dumps(arguments | {"search": True} if dry_run else arguments)
        plan: Report = value(conn, "SELECT graphprune._plan(graphprune._declare(%s, current_schemas(false)))", to_plan)
    if not dry_run:
        with ddl_transaction(conn):
            if not applied(conn):
                migrate(conn, allow_publication=allow_publication)
            to_attach = json.dumps(arguments | {"search": False})
            rows(conn, "SELECT graphprune._attach_table(%s, current_schemas(false))", to_attach)
        plan["problems"] = report_on(conn, plan["graph"])["problems"]
    return {"problems": [], "warnings": warnings} | plan


@contextmanager
def _warnings(conn: Connection) -> Iterator[list[str]]:
    """Yields a list that gathers the server's warnings."""
    warnings: list[str] = []

    def gather(notice: psycopg.errors.Diagnostic) -> None:
        if notice.severity_nonlocalized == "WARNING":
            warnings.append("; ".join(filter(None, [notice.message_primary, notice.message_hint])))

    conn.add_notice_handler(gather)
    try:
        yield warnings
    finally:
        conn.remove_notice_handler(gather)
