"""Running one command on each of the databases that it was given."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import typer

from graphprune.cli import display
from graphprune.cli.session import FAILURES, INTERRUPTED, Session, only_dsn, run_until_signal
from graphprune.db.fleet import Admission, Member, read_fleet
from graphprune.errors import Error, describe
from graphprune.results import Report

Work = Callable[[Session], Awaitable[Report]]
Show = Callable[[Report], None]


def databases(
    dsns: Sequence[str] | None, files: Sequence[Path] | None, as_json: bool = False
) -> Session | list[Member]:
    """A session if the options name one database, and otherwise the fleet. A bad DSN among several ends the command."""
    if not files and len(dsns or ()) <= 1:
        return Session(only_dsn(dsns), as_json)
    try:
        members = read_fleet(dsns or (), files or ())
    except Error as error:
        Session("", as_json).conclude({"errors": [describe(error)]}, lambda _: None)
        raise
    return members if len(members) > 1 else Session(members[0].dsn, as_json)


def execute_on_each(
    dsns: Sequence[str] | None,
    files: Sequence[Path] | None,
    as_json: bool,
    work: Work,
    show: Show,
    ceiling: float = 0,
) -> list[Report]:
    """Do the work on each database and print its report. If any has errors, exit with 1 once all are done.

    `ceiling` bounds the wait for a database's first answer, in seconds.
    """
    given = databases(dsns, files, as_json)
    if isinstance(given, Session):
        return [given.execute(lambda: work(given), show)]

    reports: dict[Member, Report] = {}

    def finish(member: Member, report: Report) -> None:
        reports[member] = report
        _show_one(member, report, show, as_json)

    try:
        run_until_signal(lambda: _work_on_all(given, as_json, work, ceiling, finish), stamped_logs=False)
    except asyncio.CancelledError:
        for member in given:
            if member not in reports:
                finish(member, {"errors": [INTERRUPTED]})

    named = [{"database": member.name} | reports[member] for member in given]
    errors = [f"{report['database']}: {error}" for report in named for error in report.get("errors", ())]
    if as_json:
        print(json.dumps({"databases": named, "errors": errors}))
    else:
        failed = sum(bool(report.get("errors")) for report in named)
        display.say(f"{len(named):,} databases, of which {failed:,} failed.")
    if errors:
        raise typer.Exit(1)
    return named


async def _work_on_all(
    members: Sequence[Member], as_json: bool, work: Work, ceiling: float, finish: Callable[[Member, Report], None]
) -> None:
    admission = Admission()

    async def work_on(member: Member) -> None:
        member.name_in_logs()
        try:
            async with admission.admit(member, ceiling):
                report = await work(Session(member.dsn, as_json, in_fleet=True))
        except FAILURES as error:
            report = {"errors": [describe(error)]}
        except typer.BadParameter as error:
            # Options can suit one database and not another, as --no-grace does not suit one with several graphs.
            report = {"errors": [error.message]}
        finish(member, report)

    async with asyncio.TaskGroup() as tasks:
        for member in members:
            tasks.create_task(work_on(member))


def _show_one(member: Member, report: Report, show: Show, as_json: bool) -> None:
    """Each report is printed as soon as it is ready, so that a slow database holds back no other's."""
    if not as_json and set(report) != {"errors"}:
        display.say(f"Database {member.name}:")
        show(report)
        display.say("")
    for line in report.get("errors", ()):
        display.say(f"error: {line} [{member.name}]", display.err)
