"""The tables and the chart."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from bench.lab import Samples, duration
from bench.prune import FEW, MANY, ONE, RESCAN, Race


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x"


def prune_targets(races: list[Race]) -> list[list[str]]:
    def each(delete: str, figure: Callable[[Race], str]) -> str:
        return " / ".join(figure(race) for race in races if race.delete == delete)

    def lead(race: Race) -> str:
        return times(race.ratio("Hindsight", "graphprune"))

    def writer(race: Race) -> str:
        return times(race.ratio("Hindsight", "graphprune", "delete_seconds"))

    longest = max(s.longest_batch for race in races for who in ("graphprune", "busy") for s in race.results[who].all)
    return [
        ["one document at a time, against Hindsight", "50x (dense: 25x)", "200x", each(ONE, lead)],
        ["the same, against the floor", "within 8x", "2x", each(ONE, lambda r: times(r.ratio("graphprune", "floor")))],
        ["1% at once, against Hindsight", "10x / 5x / 5x", "25x", each(FEW, lead)],
        ["20% at once, against Hindsight", "1x", "10x", each(MANY, lead)],
        ["a first rescan, against Hindsight", "1x", "10x", each(RESCAN, lead)],
        ["the writer's delete of one document, against Hindsight's", "1x", "3x", each(ONE, writer)],
        ["the writer's delete of 20%, against Hindsight's", "1x", "3x", each(MANY, writer)],
        ["longest batch", "1 s", "250 ms", duration(longest)],
    ]


def prune_details(races: list[Race]) -> str:
    def time(samples: Samples | None) -> str:
        return "" if samples is None else str(samples) if samples.all else "cut off at 60 s"

    def pages(samples: Samples | None) -> str:
        return f"{samples.median('pages'):,.0f}" if samples and samples.all else ""

    tables = []
    for cell, names in (
        (time, ("graphprune", "busy", "cold", "Hindsight", "sweep", "floor")),
        (pages, ("graphprune", "busy", "Hindsight", "sweep", "floor")),
    ):
        rows = ([race.graph, race.delete, *(cell(race.results.get(name)) for name in names)] for race in races)
        tables.append(table(["graph", "delete", *names], rows))
    return f"### Drain time\n\n{tables[0]}\n\n### Pages touched\n\n{tables[1]}"


def chart(races: list[Race], path: Path) -> None:
    colours = {"Hindsight": "#c9803a", "graphprune": "#2a6fb0", "floor": "#b5b5b5"}
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for axes, delete in zip(figure.subplots(1, 4, sharey=True), (ONE, FEW, MANY, RESCAN), strict=True):
        shown = [race for race in races if race.delete == delete]
        for place, (who, colour) in enumerate(colours.items()):
            heights = [race.results[who].median() for race in shown]
            bars = axes.bar([n + 0.28 * place for n in range(len(shown))], heights, 0.26, color=colour, label=who)
            if who == "graphprune":
                labels = [times(race.ratio("Hindsight", who)) for race in shown]
                axes.bar_label(bars, labels, fontsize=8, rotation=90, padding=3, color=colour)
        axes.set(title=delete, yscale="log")
        axes.set_xticks([n + 0.28 for n in range(len(shown))], [race.graph for race in shown])
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("seconds to drain (log scale)")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
