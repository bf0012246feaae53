"""The tables and the chart. Whatever has not been measured is shown as a dash."""

import os
import platform
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench import bulk_writes, graphrag, last_look, overhead, writes
from bench.lab import FULL, QUICK, Size
from bench.samples import (
    BULK,
    BULK_WRITES,
    COLD,
    DOCUMENTS,
    FEW,
    GRAPHRAG,
    HINDSIGHT,
    IDLE,
    LAST_LOOK,
    MANY,
    ONE,
    OURS,
    PLAIN,
    RELINK,
    RESCAN,
    RETAIN,
    SWEEP,
    TAGGIT,
    TAGS_SET,
    TENTH,
    WORKER,
    Samples,
    duration,
)

SCHEMA_GRAPHS = {"debian": "Debian", "dense": "dense", "zipf": "Zipf"}
TABLE_GRAPHS = {"debian-tags": "Debian tags", "zipf-tags": "Zipf tags"}
SCHEMA_CASES, TABLE_CASES = (ONE, FEW, MANY, RESCAN), (ONE, MANY)
MISSING = "-"


class Lead(NamedTuple):
    """How many times as fast graphprune was."""

    ratio: float
    at_least: bool

    def __str__(self) -> str:
        digits = 0 if self.ratio >= 20 else 1 if self.ratio >= 1 else 2
        return f"{'more than ' if self.at_least else ''}{self.ratio:,.{digits}f}x"


def lead(samples: Samples, graph: str, case: str, peer: str, who: str = OURS, field: str = "seconds") -> Lead | None:
    ours, theirs = (samples.where(graph=graph, case=case, who=name) for name in (who, peer))
    if not ours or not theirs:
        return None
    return Lead(theirs.median(field) / ours.median(field), field == "seconds" and any(theirs.values("cut_off")))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _worst(small: Samples) -> str:
    leads = [
        (found, f"{name}, {case}")
        for graph, name in SCHEMA_GRAPHS.items()
        for case in SCHEMA_CASES
        if (found := lead(small, graph, case, HINDSIGHT))
    ]
    return "{} ({})".format(*min(leads)) if leads else MISSING


def _throughput(samples: Samples, case: str) -> str:
    """The median over every two pieces of work, in which each side went first once."""
    ours, plain = (samples.where(case=case, who=who).values() for who in (OURS, PLAIN))
    shares = [sum(plain[n : n + 2]) / sum(ours[n : n + 2]) for n in range(0, len(ours), 2)]
    return f"{statistics.median(shares):.0%}" if shares else MISSING


def _relink(samples: Samples) -> str:
    found = lead(samples, "vectors", RELINK, HINDSIGHT)
    if not found:
        return MISSING
    ours, theirs = (samples.where(case=RELINK, who=who).median("recall") for who in (OURS, HINDSIGHT))
    return f"{found}; recall {ours:.3f} against {theirs:.3f}"


def _bounds(samples: Samples) -> str:
    longest = max(samples.values("longest_batch"), default=0)
    megabytes = max(samples.where(who=WORKER).values("megabytes"), default=0)
    return f"{duration(longest) if longest else MISSING}; {f'{megabytes:.0f} MB' if megabytes else MISSING}"


def _stores(size: Size) -> dict[str, str]:
    entities = graphrag.ENTITIES * size.scale
    return {GRAPHRAG: f"GraphRAG, {entities:,.0f} entities", TENTH: f"GraphRAG, {entities / 10:,.0f} entities"}


def _growth(samples: Samples) -> str:
    whole, tenth = (samples.where(graph=graph, who=OURS) for graph in (GRAPHRAG, TENTH))
    return f"{whole.median() / tenth.median():.2f} times as long" if whole and tenth else MISSING


def _overhead(size: Size, samples: Samples) -> list[str]:
    def write(case: str, per_second: float, unit: str) -> list[str]:
        plain, ours = (samples.where(case=case, who=who) for who in (PLAIN, OURS))
        if not plain or not ours:
            return [case, MISSING, MISSING, MISSING]
        times = (f"{per_second * s.median():,.{int(unit == 'ms')}f} {unit}" for s in (plain, ours))
        return [case, *times, f"{ours.median() / plain.median():.3g}"]

    headings = [PLAIN, OURS, "times as long"]
    idle, memory = samples.where(case=IDLE), samples.where(graph=BULK_WRITES, case=bulk_writes.MEMORY)
    return [
        _table(["one write and its commit", *headings], (write(case, 1e6, "µs") for case in writes.STATEMENTS)),
        _table(["one statement's processor time", *headings], (write(c, 1e3, "ms") for c in bulk_writes.STATEMENTS)),
        f"The server process's own memory, in a delete of {bulk_writes.DELETED_SOURCES * size.scale:,.0f} sources: "
        + (f"{memory.median('megabytes'):.0f} MB." if memory else MISSING),
        f"The server's CPU in a minute, for an idle worker with {overhead.idle_graphs(size)} graphs in one schema: "
        + (f"{1000 * idle.median():.0f} ms." if idle else MISSING),
    ]


def _last_look(size: Size, samples: Samples) -> str:
    def row(use: str) -> list[str]:
        found = samples.where(graph=LAST_LOOK, case=use)
        return [use, *(duration(found.median(field)) if found else MISSING for field in ("seconds", "longest_step"))]

    heading = f"a round over {last_look.SAVED * size.scale:,.0f} saved rows, with"
    return _table([heading, "processor time", "its longest step"], map(row, last_look.USES))


def _headline(size: Size, samples: Samples, small: Samples) -> str:
    def each(case: str, peer: str = HINDSIGHT, who: str = OURS, field: str = "seconds") -> str:
        graphs = SCHEMA_GRAPHS if peer == HINDSIGHT else TABLE_GRAPHS
        return " / ".join(str(lead(samples, graph, case, peer, who, field) or MISSING) for graph in graphs)

    ingests = (BULK, RETAIN, TAGS_SET)
    rows = {
        "one document, against Hindsight": each(ONE),
        "the same from a new connection, as from cron": each(ONE, who=COLD),
        "1% at once": each(FEW),
        "20% at once": each(MANY),
        "a first rescan": each(RESCAN),
        "the quick size, its worst row, once warm": _worst(small),
        "relink, against Hindsight": _relink(samples),
        "the writer's delete of one document, against Hindsight's": each(ONE, field="delete_seconds"),
        f"ingest against no triggers: {'; '.join(ingests)}": "; ".join(_throughput(samples, c) for c in ingests),
        "table graph, one item, against the sweep": each(ONE, SWEEP),
        f"table graph, one item, against `{TAGGIT}`": each(ONE, TAGGIT),
        "table graph, 20% at once, saving every row, against the sweep": each(MANY, SWEEP),
        f"table graph, 20% at once, against `{TAGGIT}`": each(MANY, TAGGIT),
        f"{_stores(size)[GRAPHRAG]}, one document, against the sweep": str(
            lead(samples, GRAPHRAG, DOCUMENTS, SWEEP) or MISSING
        ),
        "the same drain, against one in a tenth of that store": _growth(samples),
        "longest batch; worker's memory": _bounds(samples),
    }
    return _table(["measure, on a busy server", "measured"], rows.items())


def _time(runs: Samples) -> str:
    if not runs:
        return MISSING
    if any(runs.values("cut_off")):
        return f"more than {runs.median():.0f} s"
    spread = (max(runs.values()) - min(runs.values())) / 2 / runs.median()
    return duration(runs.median()) + (f" ±{spread:.0%}" if len(runs) > 1 else "")


def _times(samples: Samples, graphs: dict[str, str], cases: Sequence[str], contestants: Sequence[str]) -> str:
    """The last contestant is the peer that the lead is over."""
    peer = contestants[-1]

    def row(graph: str, case: str) -> list[str]:
        here = samples.where(graph=graph, case=case)
        deletes = [here.where(who=who) for who in (OURS, peer)]
        return [
            graphs[graph],
            case,
            *(_time(here.where(who=who)) for who in contestants),
            str(lead(samples, graph, case, peer) or MISSING),
            " / ".join(duration(d.median("delete_seconds")) for d in deletes)
            if all(deletes) and case != RESCAN
            else MISSING,
        ]

    headings = ["graph", "delete", *contestants, f"against {peer}", f"the writer's delete: {OURS} / {peer}"]
    return _table(headings, (row(graph, case) for graph in graphs for case in cases))


def _details(samples: Samples) -> list[str]:
    return [
        _times(samples, SCHEMA_GRAPHS, SCHEMA_CASES, (OURS, COLD, HINDSIGHT)),
        _times(samples, TABLE_GRAPHS, TABLE_CASES, (OURS, TAGGIT, SWEEP)),
    ]


def tables(size: Size, samples: Samples, small: Samples) -> str:
    sections = [
        f"The {size.name} size, on {os.cpu_count()} cores ({platform.machine()}). "
        "Above 1x graphprune is faster, and below it the peer is.\n"
        "Three figures are Debian / dense / Zipf, and two are Debian tags / Zipf tags.",
        _headline(size, samples, small),
        "### Writers and idle workers",
        *_overhead(size, samples),
        "### The last look",
        _last_look(size, samples),
        "### Drain times",
        *(_details(samples) if size is FULL else []),
        _times(samples, _stores(size), [DOCUMENTS], (OURS, SWEEP)),
        f"### Drain times on small graphs ({QUICK.scale:.0%} of the full size)",
        *_details(small),
    ]
    return "\n\n".join(sections) + "\n"


def chart(samples: Samples, path: Path) -> None:
    colours = {OURS: "#2a6fb0", HINDSIGHT: "#c9803a", SWEEP: "#8a8a8a", TAGGIT: "#6a9f58"}
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    upper, lower = figure.subfigures(2, 1, squeeze=False)[:, 0]
    kinds = [
        (upper, "Entity graphs", SCHEMA_GRAPHS, SCHEMA_CASES, (HINDSIGHT, OURS)),
        (lower, "Table graphs", TABLE_GRAPHS, TABLE_CASES, (TAGGIT, SWEEP, OURS)),
    ]
    for row, kind, graphs, cases, contestants in kinds:
        peer, width = contestants[-2], 0.8 / len(contestants)
        row.suptitle(f"{kind}, with graphprune's speed against {peer}", x=0.01, ha="left", weight="bold")
        for axes, case in zip(row.subplots(1, len(cases), sharey=True, squeeze=False)[0], cases, strict=True):
            for n, graph in enumerate(graphs):
                for place, who in enumerate(contestants):
                    if runs := samples.where(graph=graph, case=case, who=who):
                        bar = axes.bar(n - 0.4 + width * (place + 0.5), runs.median(), 0.92 * width, color=colours[who])
                        if runs[0].cut_off:
                            axes.bar_label(bar, ["cut off"], fontsize=7, color=colours[who])
                        if who == OURS and (found := lead(samples, graph, case, peer)):
                            label = str(found).replace("more than ", ">")
                            axes.bar_label(bar, [label], fontsize=8, padding=2, color=colours[who])
            axes.set(yscale="log", ymargin=0.12, xlim=(-0.55, len(graphs) - 0.45))
            axes.set_title(case, fontsize=10)
            axes.set_xticks(range(len(graphs)), graphs.values())
            axes.spines[["top", "right"]].set_visible(False)
        row.axes[0].set_ylabel("seconds to drain (log scale)")
    keys = [Patch(color=colour, label=who) for who, colour in colours.items()]
    lower.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=130)
