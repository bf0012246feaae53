"""The survey's steps: read the catalog, guess the references, sample the tables, and rank what was found."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from graphprune.results import Report
from graphprune.survey import guesses, purposes, samples
from graphprune.survey.catalog import Column, Reference, Table, read_tables
from graphprune.survey.reader import Obstacle, Reader

T = TypeVar("T")
K = TypeVar("K")

# A larger table is not read whole for want of an index, since that would push the application's pages out of memory.
MOST_SCANNED_BYTES = 256 * 2**20


class Survey:
    def __init__(self, reader: Reader, show_progress: Callable[[str, int, int], None]) -> None:
        """`show_progress` is told the step, how many of its tables are done, and how many it has."""
        self._reader, self._show_progress = reader, show_progress
        self._samples: dict[Table, samples.Sample] = {}
        self._unread: dict[Table, str] = {}
        self._candidates: list[Report] = []
        self._kept: set[Table] = set()

    async def run(self) -> Report:
        tables = await read_tables(self._reader)
        typed = await guesses.typed_ids(self._reader, tables)
        by_name = await guesses.by_name(self._reader, tables, typed)
        in_json = await guesses.in_json(self._reader, tables)
        by_type = await self._references_by_type(tables, typed)

        references = [key for table in tables for key in table.foreign_keys]
        references += [guess for guess in by_name + by_type + in_json if not purposes.is_log(guess.holder)]
        uses = _grouped(references, lambda reference: reference.named)
        parents = _grouped(by_type, lambda reference: (reference.holder, reference.columns))
        for column, named in _grouped(by_name, lambda reference: (reference.holder, reference.columns)).items():
            parents[column] = purposes.likeliest_parent(named)
        children = _grouped(filter(None, parents.values()), lambda each: each[0].holder)

        # Tables that must be read whole come last, so that a spent budget costs only their figures.
        def scans(table: Table) -> int:
            return sum(not samples.is_probed(use) for use in uses.get(table, ()))

        for table in self._each("estimating", sorted({**uses, **children}, key=scans)):
            if table in children:
                with self._noting_obstacles(table):
                    await self._estimate_parentless(table, children[table])
            if any(use.holder is not table for use in uses.get(table, ())):
                with self._noting_obstacles(table):
                    await self._estimate_unnamed(table, uses[table])
        return {
            "tables": len(tables),
            "candidates": sorted(self._candidates, key=lambda found: (-found["bytes"], found["table"], found["kind"])),
            "no_figure": sorted({table.quoted for table in self._kept} - {each["table"] for each in self._candidates}),
            "unread": [
                {"table": table.quoted, "reason": self._unread[table]} for table in tables if table in self._unread
            ],
        }

    async def _references_by_type(self, tables: Sequence[Table], typed: Sequence[guesses.TypedId]) -> list[Reference]:
        seen = []
        for each in self._each("reading types", [each for each in typed if not purposes.is_log(each.table)]):
            with self._noting_obstacles(each.table):
                types = await samples.types_in(self._reader, await self._sample(each.table), each)
                seen += [(each, stored, called) for stored, called in types]
        self._kept |= {each.table for each in typed if purposes.is_log(each.table)}
        try:
            return await guesses.by_type(self._reader, tables, seen)
        except Obstacle as obstacle:
            self._unread |= {each.table: str(obstacle) for each, _, _ in seen}
            return []

    async def _estimate_unnamed(self, table: Table, uses: Sequence[Reference]) -> None:
        if not purposes.exists_to_be_named(table):
            self._kept.add(table)
            return
        sample = await self._sample(table)
        for use in uses:
            if (await self._sample(use.holder, table)).heap_bytes > MOST_SCANNED_BYTES and not samples.is_probed(use):
                raise Obstacle(f"no index serves {_spelled(use.holder, use.columns[0])}")
        share = await samples.share_unnamed(self._reader, sample, uses)
        if share > purposes.MOST_PLAUSIBLE_SHARE and not purposes.is_named_for_naming(table):
            self._kept.add(table)
        else:
            self._add(table, "unnamed", share, uses)

    async def _estimate_parentless(self, table: Table, columns: Sequence[Sequence[Reference]]) -> None:
        """Each column has one parent, or one for each type. The column that dangles most gives the table's figure."""
        if purposes.is_never_garbage(table):
            self._kept.add(table)
            return
        sample = await self._sample(table)
        shares = []
        for parents in columns:
            with self._noting_obstacles(table):
                for parent in parents:
                    await self._sample(parent.named, table)
                share = await samples.share_parentless(self._reader, sample, parents)
                # A type says which table is meant. A name, such as stripe_customer_id, may mean none of this database.
                if share <= purposes.MOST_PLAUSIBLE_SHARE or parents[0].only_where:
                    shares.append((share, parents))
                else:
                    self._kept.add(table)
        if shares:
            self._add(table, "parentless", *max(shares, key=lambda each: each[0]))

    def _add(self, table: Table, kind: str, share: float, references: Sequence[Reference]) -> None:
        if not share:
            return
        words = ["graphprune", "attach", table.quoted, "--dry-run"]
        for guess in (reference for reference in references if not reference.operators):
            words += _as_use(guess) if kind == "unnamed" else _as_source(guess)
        sample = self._samples[table]
        self._candidates.append(
            {
                "table": table.quoted,
                "kind": kind,
                "share": share,
                "rows": round(share * sample.rows),
                "bytes": round(share * sample.total_bytes),
                "table_rows": sample.rows,
                "columns": sorted({_spelled(each.holder, column) for each in references for column in each.columns}),
                "dry_run": " ".join(map(_shell_word, words)),
            }
        )

    async def _sample(self, table: Table, needed_by: Table | None = None) -> samples.Sample:
        """A table that cannot be sampled is tried only once. What needs it cannot be estimated either."""
        if table not in self._samples and table not in self._unread:
            with self._noting_obstacles(table):
                self._samples[table] = await samples.take(self._reader, table)
        if table not in self._samples:
            raise Obstacle(f"needs {table.quoted}" if needed_by else self._unread[table])
        return self._samples[table]

    @contextmanager
    def _noting_obstacles(self, table: Table) -> Iterator[None]:
        try:
            yield
        except Obstacle as obstacle:
            self._unread.setdefault(table, str(obstacle))

    def _each(self, step: str, items: Sequence[T]) -> Iterator[T]:
        for done, item in enumerate(items):
            self._show_progress(step, done, len(items))
            yield item


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _spelled(table: Table, column: Column) -> str:
    return f"{table.quoted}.{column.quoted}"


def _shell_word(word: str) -> str:
    return f'"{word}"' if "'" in word and not re.search(r'["$`!\\]', word) else shlex.quote(word)


def _as_use(use: Reference) -> list[str]:
    (column,), (target,) = use.columns, use.targets
    is_plain = target == use.named.key and (use.path or "text" not in (column.type_class or ""))
    by = "" if is_plain else f"={target.quoted}"
    return ["--uses", _spelled(use.holder, column) + by + (f":{use.path}" if use.path else "") + _condition(use)]


def _as_source(parent: Reference) -> list[str]:
    return ["--source", f"{parent.columns[0].quoted}={_spelled(parent.named, parent.targets[0])}{_condition(parent)}"]


def _condition(reference: Reference) -> str:
    """A type has no quote in it."""
    return f" WHERE {reference.only_where[0].quoted} = '{reference.only_where[1]}'" if reference.only_where else ""
