"""`survey`: which tables may hold garbage."""

import time
from collections import defaultdict
from typing import Annotated

import psycopg
from psycopg.rows import dict_row
from rich.filesize import decimal

from graphprune.cli import display
from graphprune.cli.display import count, say
from graphprune.cli.options import Dsn, Json, duration
from graphprune.cli.session import Session, only_dsn
from graphprune.db.database import Connection, name_of
from graphprune.db.dsn import cannot_connect, parameters
from graphprune.errors import Error, WallTimeout
from graphprune.results import Report
from graphprune.runs.tasks import within
from graphprune.survey.reader import Obstacle, Reader
from graphprune.survey.survey import Survey

_MOST_SHOWN = 20
_SECONDS_BETWEEN_LINES = 5


def survey(
    dsn: Dsn = None,
    budget: Annotated[float, duration("End within this time, and list what was not read.", 0.001, 86_400)] = 60,
    as_json: Json = False,
) -> None:
    """Estimate which tables may hold garbage. Needs no install, and only reads."""
    session = Session(only_dsn(dsn), as_json)
    session.execute(lambda: _survey(session, budget), _show)


async def _survey(session: Session, budget: float) -> Report:
    said_at = time.monotonic()
    deadline = said_at + 0.95 * budget  # The rest is for the last statement's cancelling, and for printing.
    try:
        connecting = Connection.connect(**parameters(session.dsn), row_factory=dict_row)
        conn = await within(budget, connecting, lambda: WallTimeout(budget, "connect"))
    except psycopg.Error as error:
        raise cannot_connect(error) from error
    session.reached = name_of(conn)

    with display.progress_bar() as bar:
        task = bar.add_task("reading the catalog", total=None)

        def show_progress(step: str, done: int, total: int) -> None:
            nonlocal said_at
            line = f"{step}: {done:,} of {count(total, 'table')}"
            bar.update(task, description=line, completed=done, total=total)
            if bar.disable and time.monotonic() > said_at + _SECONDS_BETWEEN_LINES:
                said_at = time.monotonic()
                say(line, display.err)

        try:
            return await Survey(Reader(conn, budget, deadline), show_progress).run()
        except Obstacle:
            raise Error("time ran out before the catalog was read; raise --budget, or statement_timeout") from None
        finally:
            await conn.close()


def _show(report: Report) -> None:
    candidates = report["candidates"]
    shown = candidates[:_MOST_SHOWN]
    display.table(
        ("candidate", "kind", "share", "rows", "size"),
        ([c["table"], c["kind"], _percent(c["share"]), c["rows"], decimal(c["bytes"])] for c in shown),
    )
    if len(candidates) > len(shown):
        say(f"And {len(candidates) - len(shown):,} smaller ones; --json has them all.")
    found = f"{count(len(candidates), 'candidate')} among {count(report['tables'], 'table')}"
    say(f"{found}, estimated from samples. Nothing was changed.")
    if report["no_figure"]:
        say(f"No figure, since their rows probably matter anyway: {_listed(report['no_figure'])}.")
    unread = defaultdict(list)
    for each in report["unread"]:
        unread[each["reason"]].append(each["table"])
    for reason, tables in unread.items():
        say(f"Not read ({reason}): {_listed(tables)}.")
    if shown:
        say("A use may be hidden from a survey. A dry run looks harder, counts exactly, and changes nothing:")
        for candidate in shown:
            say(f"  {candidate['dry_run']}")


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _listed(tables: list[str]) -> str:
    more = len(tables) - _MOST_SHOWN
    return ", ".join(tables[:_MOST_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
