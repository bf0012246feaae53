"""`status`: show the backlog, the runs and the problems."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import typer

from graphprune.admin import status as reporting
from graphprune.cli import display
from graphprune.cli.display import count, duration, moment, say
from graphprune.cli.fleet import execute_on_each
from graphprune.cli.options import All, DsnFiles, Dsns, Graphs, Json
from graphprune.cli.session import Session
from graphprune.results import Report

MOST_ROWS = 50  # People see only the busiest rows of the backlog. JSON has them all.


def status(
    dsn: Dsns = None,
    dsn_file: DsnFiles = None,
    graphs: Graphs = None,
    every: All = False,
    check: Annotated[bool, typer.Option("--check", help="Exit 1 if there is a problem.")] = False,
    as_json: Json = False,
) -> None:
    """Show the backlog, runs and problems."""

    async def work(session: Session) -> Report:
        async with session.database() as db:
            return await reporting.status(db, graphs)

    reports = execute_on_each(dsn, dsn_file, as_json, work, _show_status)
    if check and any(report["problems"] for report in reports):
        raise typer.Exit(1)


def _show_status(report: Report) -> None:
    if report["banks"]:
        _show_backlog(report["banks"])
    else:
        say("No graph is attached; `graphprune attach TABLE` attaches one.")
    if report["runs"]:
        say("")
        display.table(
            ("run", "started", "graph", "bank", "state", "work"),
            (
                [r["id"], moment(r["started_at"]), r["graph"], r["bank"] or None, r["state"], _work(r)]
                for r in report["runs"]
            ),
            unless_empty=["bank"],
        )
    say("")
    _show_failures(report)
    for name in report["unattached"]:
        say(f"Schema {name} has the tables of a graph, and is not attached; `graphprune install --all` attaches it.")
    display.problems(_without_repeats(report))
    if not report["problems"]:
        say("No problems.")


def _show_failures(report: Report) -> None:
    """Each error is printed once, however many runs met it, and not at all if a problem is about to say it."""
    runs_by_error = defaultdict(list)
    for run in report["runs"]:
        if error := run["error"]:
            problems = [each["problem"] for each in report["problems"] if each["graph"] == run["graph"]]
            cause = error.removeprefix("a candidate failed and will be tried again: ")
            is_a_problem = any(problem in cause or cause in problem for problem in problems)
            runs_by_error["see the problems below" if is_a_problem else error].append(str(run["id"]))
    for error, runs in runs_by_error.items():
        say(f"{'Run' if len(runs) == 1 else 'Runs'} {', '.join(runs)} failed: {error}")


def _without_repeats(report: Report) -> Iterator[Report]:
    """A candidate's error may be in two problems: that it fails, and that the runs which tried it did."""
    said = set()
    for each in report["problems"]:
        text = each["problem"]
        for error in {row["error"] for row in report["banks"] if row["error"] and row["error"] in text}:
            text = text.replace(error, "as above") if (each["graph"], error) in said else text
            said.add((each["graph"], error))
        yield each | {"problem": text}


def _show_backlog(banks: list[Report]) -> None:
    shown = banks if len(banks) <= MOST_ROWS else sorted(banks, key=lambda b: (-b["failing"], -b["due"]))[:MOST_ROWS]
    display.table(
        ("graph", "bank", "state", "due", "waiting", "next due", "failing", "lag", "saved", "outbox"),
        (
            [b["graph"], b["bank"], b["state"], b["due"], b["waiting"], moment(b["next_due_at"])]
            + [b["failing"], duration(b["oldest_due_seconds"]), b["saved"], b["outbox"] or None]
            for b in shown
        ),
        unless_empty=["bank", "outbox"],
    )
    if len(shown) < len(banks):
        say(f"And {count(len(banks) - len(shown), 'more row')}; --json has them all.")
    if any(bank["estimated"] for bank in banks):
        say("The largest figures are estimates.")


def _work(run: Report) -> str:
    if run["state"] == "running":
        return f"{run['stage']} for {duration(run['stage_seconds'])}"
    if run["kind"] == "retain":
        return f"wrote {count(run['counters'].get('units_written', 0), 'unit')}"
    return display.work_done(run["counters"])
