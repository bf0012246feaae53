"""`attach`: start collecting a table, and print the plan."""

import shlex
from typing import Annotated, Any

import psycopg
import typer

from graphprune.admin import declaration
from graphprune.cli import display, options
from graphprune.cli.display import count, duration, say
from graphprune.cli.options import AllowPublication, Dsn, Json
from graphprune.cli.session import Session, only_dsn
from graphprune.errors import Error
from graphprune.results import Report

_MEANINGS = {
    "use": "keeps the row",
    "owned": "goes with the row",
    "source": "keeps the rows that name it",
    "ignored": "means nothing",
}


def _references(help: str, metavar: str = "TABLE.COLUMN") -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=metavar, help=f"{help} May be repeated.")
    return option


def attach(
    table: Annotated[str, typer.Argument(help="The table whose unused rows are garbage, spelled as in SQL.")],
    dsn: Dsn = None,
    name: Annotated[str | None, typer.Option(help="The graph's name. Default: schema.table.")] = None,
    uses: Annotated[
        list[str] | None,
        _references(
            "A column or expression that names rows, with no foreign key. Add =COLUMN if it holds another unique "
            "column than the key, :PATH for JSON, and WHERE CONDITION if only some of its rows do."
        ),
    ] = None,
    owns: Annotated[list[str] | None, _references("A column whose rows go with the row that they name.")] = None,
    source: Annotated[
        list[str] | None,
        _references(
            "A column of TABLE that names rows of another. A row goes once all that it names are gone. "
            "It may end in WHERE CONDITION.",
            "COLUMN=TABLE.COLUMN",
        ),
    ] = None,
    ignore: Annotated[list[str] | None, _references("A column that only looks like a use.")] = None,
    keep: Annotated[str | None, typer.Option(metavar="SQL", help="Never delete a row for which this is true.")] = None,
    outbox: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="List this column in graphprune.outbox once a row is gone.")
    ] = None,
    sweep: Annotated[
        float | None, options.duration("Use no triggers, and read the whole table this often instead.")
    ] = None,
    daily_limit: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Delete at most N rows in any 24 hours.")
    ] = None,
    grace: Annotated[float | None, options.duration("Leave an unused row alone this long. At first: 1h.")] = None,
    undo_window: Annotated[float | None, options.duration("Save a deleted row this long. At first: 7d.")] = None,
    collect_never_used: Annotated[
        bool | None,
        typer.Option(
            "--collect-never-used/--no-collect-never-used", help="Also delete rows that never had a use. At first: no."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and change nothing.")] = False,
    allow_publication: AllowPublication = False,
    as_json: Json = False,
) -> None:
    """Collect a table's rows once nothing uses them. Deletes nothing."""
    given = declaration.Declaration(
        table,
        name=name,
        uses=uses or (),
        owns=owns or (),
        ignore=ignore or (),
        keep=keep,
        sources=source or (),
        outbox=outbox,
        sweep=_interval(sweep),
        daily_limit=daily_limit,
        grace=_interval(grace),
        undo_window=_interval(undo_window),
        collect_never_used=collect_never_used,
    )
    session = Session(only_dsn(dsn), as_json)

    def work(conn: psycopg.Connection[Any]) -> Report:
        try:
            return declaration.attach(conn, given, dry_run=dry_run, allow_publication=allow_publication)
        except psycopg.errors.ObjectNotInPrerequisiteState as refusal:
            # Several faults come as a heading and a line for each, which would be hard to read as one line.
            heading, _, faults = (refusal.diag.message_primary or "").partition(":\n")
            if as_json or not faults:
                raise
            for line in f"{heading}:\n{faults}\n\n{refusal.diag.message_hint}\n".split("\n"):
                say(line, display.err)
            raise Error("nothing was changed") from refusal

    session.execute(lambda: session.directly(work), lambda plan: _show_plan(plan, dry_run))


def _interval(seconds: float | None) -> str | None:
    return None if seconds is None else f"{seconds:f} seconds"


def _show_plan(plan: Report, dry_run: bool) -> None:
    say(f"{'Would attach' if dry_run else 'Attached'} {plan['graph']}. These refer to its rows:")
    display.table(("reference", "through", "role"), map(_reference_row, plan["references"]))
    for source in plan["references"]:
        if source["rest_of_key"]:
            say(
                f"{source['table']}.{source['column']} is only part of its table's key, which also has "
                f"{', '.join(source['rest_of_key'])}. A source counts as existing while any row has its value."
            )
    saved = (
        f"can be restored for {duration(plan['undo_window_seconds'])}"
        if plan["undo_window_seconds"]
        else "is not saved"
    )
    is_swept, grace = plan["sweep_seconds"] is not None, duration(plan["grace_seconds"])
    if is_swept:
        say(f"It has no triggers. Collectors read the whole table every {duration(plan['sweep_seconds'])}.")
        say(f"A row is deleted once two looks, {grace} apart, found it unused, and {saved}.")
        say("Nothing is rescued: a writer that reuses a row must hold it FOR KEY SHARE, or retry.")
    else:
        has_sources = any(reference["role"] == "source" for reference in plan["references"])
        last = "source or use" if has_sources else "use"
        say(f"A row is deleted {grace} after it loses its last {last}, and {saved}.")
    if plan["daily_limit"] is not None:
        say(f"At most {count(plan['daily_limit'], 'row is', 'rows are')} deleted in any 24 hours.")
    if plan["keep"]:
        say(f"A row is kept where {plan['keep']} ({count(plan['kept'], 'unused row')} now).")
    if plan["outbox"]:
        say(f"When a row can no longer come back, its {plan['outbox']} is listed in graphprune.outbox.")
    for trigger in plan["delete_triggers"]:
        say(f"A delete fires the trigger {trigger['name']} on {trigger['table']}. No undo reverses what that does.")
    unused = f"{count(plan['unused'], 'row is', 'rows are')} unused now."
    rescan = f"`graphprune rescan --graph {shlex.quote(plan['graph'])}`"
    if is_swept or plan["collect_never_used"]:
        say(f"{unused} Unused rows go after the grace, even if they were never used.")
    elif plan["attached_before"]:
        say(f"{unused} Rows that were not seen to lose a use stay until you run {rescan}.")
    else:
        say(f"{unused} Such rows, and new ones that are never used, stay until you run {rescan}.")
    if plan["accepts"]:
        say(f"This accepts that some losses went unseen ({plan['accepts']}). What they left unused stays too.")
    for warning in plan["warnings"]:
        say(f"Warning: {warning}.")
    display.problems(plan["problems"])
    say(
        "Nothing was changed."
        if dry_run
        else "Nothing was deleted. Collect with `graphprune worker` or `graphprune run`."
    )


def _reference_row(reference: Report) -> list[str]:
    name = f"{reference['table']}.{reference['column']}"
    if reference["role"] == "source":
        name = f"{reference['entity_column']}={name}"
    elif reference["entity_column"]:
        name += f"={reference['entity_column']}"
    if reference["path"]:
        name += f":{reference['path']}"
    if reference["condition"]:
        name += f" WHERE {reference['condition']}"
    through = "foreign key" if reference["form"] == "foreign key" else f"declared {reference['form']}"
    if reference["deferred"]:
        through = f"deferred {through}"
    role = f"{reference['role']}: {_MEANINGS[reference['role']]}"
    if reference["keeps"] is not None:
        role += f" ({reference['keeps']:,} now)"
    return [name, through, role]
