"""Runs the benchmark, prints its tables, and writes them, the chart and each part's samples to bench/out."""

import argparse
import asyncio
import gc
import re
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import blog, bulk_writes, graphrag, ingest, last_look, overhead, relink, report, schema_graphs, table_graphs
from bench.lab import FULL, QUICK, SETTINGS, Lab, Measure, Size
from bench.race import check_rows
from bench.samples import COLD, HINDSIGHT, OURS, PROBING_SWEEP, SWEEP, TAGGIT, WORKER, Samples
from harness import graphs, tags
from harness.embedded import embedded_server

Prepare = Callable[[Lab, Size], Measure]

OUT = Path(__file__).parent / "out"
DOCS = Path(__file__).parents[1] / "docs"
RACES: dict[str, Prepare] = {
    **{name: partial(schema_graphs.prepare, name) for name in graphs.GRAPHS},
    **{f"{name}-tags": partial(table_graphs.prepare, name) for name in tags.GRAPHS},
}
PARTS: dict[str, Prepare] = {
    **RACES,
    "graphrag": graphrag.prepare,
    "relink": relink.prepare,
    "ingest": ingest.prepare,
    "writes": overhead.prepare_writes,
    "bulk-writes": bulk_writes.prepare,
    "idle": overhead.prepare_idle,
    "last-look": last_look.prepare,
}
SMALL = "small"  # the races at the quick size, as a part of the full run
CONTESTANTS = {
    "graphprune": [OURS, COLD, WORKER],
    "hindsight": [HINDSIGHT],
    "sweep": [SWEEP, PROBING_SWEEP],
    "taggit": [TAGGIT],
}


def jobs(size: Size, part: str) -> list[tuple[Path, Prepare, Size]]:
    """What a part measures, and where each result is kept."""
    if part != SMALL:
        return [(OUT / size.name / f"{part}.json", PARTS[part], size)]
    prefix = f"{SMALL}-" if size is FULL else ""
    return [(OUT / size.name / f"{prefix}{name}.json", prepare, QUICK) for name, prepare in RACES.items()]


def measure(size: Size, parts: list[str], chosen: list[str]) -> None:
    todo = {path: (prepare, at) for part in parts for path, prepare, at in jobs(size, part)}
    with embedded_server(SETTINGS) as dsn:
        lab = Lab(dsn)
        schema_graphs.create_tables(lab)
        blog.create_tables(lab)
        # Templates are built side by side, and all before anything is timed.
        with ThreadPoolExecutor(2) as builders:
            prepared = {path: builders.submit(prepare, lab, at) for path, (prepare, at) in todo.items()}
        measures = {path: future.result() for path, future in prepared.items()}
        gc.collect()
        gc.freeze()  # or a pause to walk the imported libraries lands in someone's time
        for path, run in measures.items():
            fresh = asyncio.run(run(chosen))
            samples = Samples(fresh + [old for old in Samples.load(path) if not fresh.where(who=old.who)])
            samples.save(path)
            check_rows(samples)
            write_results(size)


def stored(size: Size, parts: list[str]) -> Samples:
    samples = Samples(sample for part in parts for path, _, _ in jobs(size, part) for sample in Samples.load(path))
    check_rows(samples)
    return samples.with_the_faster_sweep()


def write_results(size: Size) -> str:
    """Builds the tables from all the samples that are kept, so a run that is stopped leaves those it has finished."""
    results = report.tables(size, stored(size, list(PARTS)), small=stored(size, [SMALL]))
    (OUT / "results.md").write_text(results)
    return results


def publish(results: str) -> None:
    page = DOCS / "performance.md"
    between_marks = r"(?s)(?<=<!-- begin bench/out/results.md -->\n).*(?=<!-- end bench/out/results.md -->)"
    text, found = re.subn(between_marks, lambda _: results, page.read_text())
    if not found:
        raise SystemExit(f"{page} has lost the comments that mark the place of the results")
    page.write_text(text)
    shutil.copy(OUT / "performance.png", DOCS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--full", action="store_true", help="the full size, which takes about 20 minutes")
    parser.add_argument(
        "--only",
        nargs="*",
        choices=[*PARTS, SMALL],
        default=[*PARTS, SMALL],
        help="measure only these parts, or none, and take the rest from earlier runs",
    )
    parser.add_argument("--who", nargs="+", choices=CONTESTANTS, default=CONTESTANTS, help="the same for contestants")
    parser.add_argument("--publish", action="store_true", help="put the tables and the chart into docs/performance.md")
    options = parser.parse_args()
    if options.publish and not options.full:
        parser.error("the docs show the full size, so --publish needs --full")
    size = FULL if options.full else QUICK

    (OUT / size.name).mkdir(parents=True, exist_ok=True)
    if options.only:
        measure(size, options.only, [who for name in options.who for who in CONTESTANTS[name]])
    results = write_results(size)
    report.chart(stored(size, list(PARTS)), OUT / "performance.png")
    if options.publish:
        publish(results)
    print(results)


main()
