"""Reports for people. Users' text is never read as markup, and its control characters are spelled out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from graphprune.errors import printable

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(text: str, console: Console = out) -> None:
    console.print(printable(text), soft_wrap=True)


def progress_bar(hidden: bool = False) -> Progress:
    """A bar that is drawn only on a terminal, and is removed when the work ends."""
    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    return Progress(*columns, console=err, transient=True, disable=hidden or not err.is_terminal)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], unless_empty: Collection[str] = ()) -> None:
    """Print the rows, if there are any. A column in `unless_empty` is left out when all its values are None."""
    rows = list(rows)
    if not rows:
        return
    columns = {
        heading: values
        for heading, values in zip(headings, zip(*rows, strict=True), strict=True)
        if heading not in unless_empty or any(value is not None for value in values)
    }
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading, (first, *_) in columns.items():
        # People copy a key into `restore --key`, so it is not broken across lines.
        whole = heading == "key" and len(str(first)) <= 40
        shown.add_column(heading, justify="right" if isinstance(first, int) else "left", overflow="fold", no_wrap=whole)
    for row in zip(*columns.values(), strict=True):
        shown.add_row(*map(_cell, row))
    # In a pipe, each row stays on one line, so that grep finds all of it.
    (out if out.is_terminal else Console(markup=False, emoji=False, highlight=False, width=10_000)).print(shown)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def duration(seconds: float) -> str:
    for size, unit in ((86_400, "day"), (3_600, "hour"), (60, "minute")):
        if seconds >= size:
            amount = round(seconds / size, 1)
            return f"1 {unit}" if amount == 1 else f"{amount:g} {unit}s"
    return f"{round(seconds, 1):g} s"


def moment(iso: str | None) -> str | None:
    """The time to the second, in this machine's time zone."""
    return iso and f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M:%S}"


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def row(values: Mapping[str, str | None], key: str) -> str:
    """A row in one short line. Its key and empty columns are left out, and columns that look like names lead."""
    said = {name: value for name, value in values.items() if value not in (None, "", "{}", key)}
    names = sorted(said, key=lambda name: not any(word in name.lower() for word in ("name", "title", "label")))
    return _cut(", ".join(f"{name}={_cut(str(said[name]), 40)}" for name in names), 120)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def work_done(counters: Mapping[str, Any]) -> str:
    """What a run did. Its orphans and stale pairs are those that `audit` counts."""
    done = Counter(counters)
    text = f"pruned {count(done['orphan_entities_pruned'], 'orphan')}"
    if done["entities_saved"]:
        text += f" ({done['entities_saved']:,} saved)"
    with_orphans = done["orphan_cooccurrences_pruned"]
    if pairs := done["stale_cooccurrences_pruned"] + with_orphans:
        text += f" and {count(pairs, 'stale pair')}"
    if with_orphans:
        text += f" ({count(with_orphans, 'with its entity', 'with their entities')})"
    if done["relink_units_processed"]:
        text += (
            f"; added {count(done['relink_links_added'], 'link')} to {count(done['relink_units_processed'], 'unit')}"
        )
    return text


def problems(found: Iterable[Mapping[str, str]]) -> None:
    for problem in found:
        say("Problem in {graph}: {problem}; {hint}".format(**problem))
