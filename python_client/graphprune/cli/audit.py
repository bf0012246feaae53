"""`audit`: count or list all garbage."""

from typing import Annotated

import typer

from graphprune.admin import audit as auditing
from graphprune.cli import display
from graphprune.cli.display import count, say
from graphprune.cli.options import All, Bank, Dsn, Graphs, Json, Limit
from graphprune.cli.session import Session, only_dsn
from graphprune.results import Report


def audit(
    dsn: Dsn = None,
    graphs: Graphs = None,
    every: All = False,
    listing: Annotated[bool, typer.Option("--list", help="Name the unused entities, and what keeps each.")] = False,
    limit: Limit = 100,
    as_json: Json = False,
    bank: Bank = None,
) -> None:
    """Count all garbage in attached tables, by a full read. Changes nothing."""
    session = Session(only_dsn(dsn), as_json)
    most_listed = limit if listing else 0
    session.execute(lambda: session.directly(lambda conn: auditing.audit(conn, graphs, bank, most_listed)), _show_audit)


def _show_audit(report: Report) -> None:
    if listed := report.get("entities"):
        display.table(
            ("graph", "key", "row", "kept by"),
            ([e["graph"], e["key"], display.row(e["row"], e["key"]), e["kept_by"]] for e in listed),
        )
        if (more := report["orphan_entities"] + report["kept_entities"] - len(listed)) > 0:
            say(f"And {more:,} more; raise --limit to list them.")
        say("")
    if any(row["kind"] == "schema" for row in report["banks"]):
        _show_counts_with_pairs(report)
    else:
        _show_counts(report)
    if any(row["orphan_entities"] and not row["collect_never_used"] for row in report["banks"]):
        say("Orphans go a grace after their last use. Those that never had one stay until `graphprune rescan`.")


def _show_counts(report: Report) -> None:
    keys = ("graph", "orphan_entities", "kept_entities")
    display.table(("graph", "orphans", "kept"), ([row[key] for key in keys] for row in report["banks"]))
    say(f"{count(report['orphan_entities'], 'orphan')}, and {report['kept_entities']:,} kept. Nothing was changed.")


def _show_counts_with_pairs(report: Report) -> None:
    """Only agent-memory graphs have banks and pairs, so only their users are shown those words."""
    keys = ("graph", "bank", "orphan_entities", "stale_cooccurrences", "kept_entities")
    display.table(
        ("graph", "bank", "orphans", "stale pairs", "kept"), ([row[key] for key in keys] for row in report["banks"])
    )
    orphans = count(report["orphan_entities"], "orphan entity", "orphan entities")
    pairs = count(report["stale_cooccurrences"], "stale pair")
    kept = count(report["kept_entities"], "entity with no posting is", "entities with no posting are")
    say(f"{orphans} and {pairs}; {kept} kept. Nothing was changed.")
