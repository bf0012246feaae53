"""The queries that read the host's tables. In them, `s` is a sampled row and `o` a row of the other table."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphprune.survey.catalog import Column, Reference, Table
from graphprune.survey.guesses import TypedId
from graphprune.survey.reader import Reader, literal

# Garbage often lies together, so a sample takes a few rows from each of many pages.
PAGES = 1000
ROWS = 2000
_MOST_TYPES = 100
_SPELLINGS = {"integer": "^[0-9]{1,18}$", "uuid": "^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"}


@dataclass(frozen=True)
class Sample:
    """A table's size, and how to read the same sample of it again."""

    rows: int
    heap_bytes: int
    total_bytes: int
    from_where: str


async def take(reader: Reader, table: Table) -> Sample:
    parts = f"pg_partition_tree({table.oid})" if table.is_partitioned else f"(SELECT {table.oid}::oid) t (relid)"
    (size,) = await reader.tables(f"""
        SELECT sum(pg_relation_size(relid))::bigint AS heap, sum(pg_total_relation_size(relid))::bigint AS total,
            current_setting('block_size')::integer AS page
        FROM {parts}
    """)
    fraction = min(1, PAGES * size["page"] / max(1, size["heap"]))
    pages = f"{table.from_item} TABLESAMPLE SYSTEM ({100 * fraction:.12f}) REPEATABLE (0)"
    seen = (await reader.tables(f"SELECT count(*) FROM {pages}"))[0]["count"]
    thinned = f"{pages} WHERE hashtid(ctid) & 65535 < {65536 * ROWS // max(ROWS, seen)}"
    return Sample(round(seen / fraction), size["heap"], size["total"], thinned)


async def types_in(reader: Reader, sample: Sample, typed: TypedId) -> list[tuple[str, str]]:
    """The commonest types, each as it is stored and as it is called. Only what looks like a class's name counts."""
    called = "stored::text"
    if typed.content_types:
        called = f"(SELECT concat(app_label, '.', model) FROM {typed.content_types.quoted} WHERE id = stored)"
    rows = await reader.tables(f"""
        SELECT stored::text, called
        FROM (
            SELECT {typed.type.quoted} AS stored FROM {sample.from_where}
            GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {_MOST_TYPES}
        ) types, LATERAL (SELECT {called}) c (called)
        WHERE length(called) <= 200 AND called COLLATE "C" ~ E'^[\\\\w:.\\\\\\\\]+$'
    """)
    return [(row["stored"], row["called"]) for row in rows]


async def share_unnamed(reader: Reader, sample: Sample, uses: Sequence[Reference]) -> float:
    """The share of the sampled rows that none of the uses names."""
    columns = {target for use in uses for target in use.targets}
    return await _share(reader, sample, columns, " AND ".join(f"NOT EXISTS ({_naming(use)})" for use in uses))


async def share_parentless(reader: Reader, sample: Sample, parents: Sequence[Reference]) -> float:
    """The share of the sampled rows that name a parent which is gone. A NULL, or a value that is no key, names none."""
    conditions, columns = [], set()
    for parent in parents:
        (column,), (target,) = parent.columns, parent.targets
        columns |= {column, *(parent.only_where or ())[:1]}
        key = _as_key(f"s.{column.quoted}", column.type_class, target)
        # OFFSET keeps the planner to the parent's index. Otherwise it might read the whole parent.
        lookup = f"SELECT FROM {parent.named.from_item} o WHERE o.{target.quoted} = {key} OFFSET 0"
        conditions.append(f"{_is_of_type(parent, 's')} AND {key} IS NOT NULL AND NOT EXISTS ({lookup})")
    return await _share(reader, sample, columns, " OR ".join(conditions))


async def _share(reader: Reader, sample: Sample, columns: set[Column], condition: str) -> float:
    (counts,) = await reader.tables(f"""
        WITH s AS MATERIALIZED (SELECT {", ".join(column.quoted for column in columns)} FROM {sample.from_where})
        SELECT (SELECT count(*) FROM s WHERE {condition}) AS found, (SELECT count(*) FROM s) AS sampled
    """)
    return float(counts["found"] / max(1, counts["sampled"]))


def _naming(use: Reference) -> str:
    """A query for the rows that name `s`."""
    rows = f"{use.holder.from_item} o"
    if use.operators:
        pairs = zip(use.targets, use.operators, use.columns, strict=True)
        return f"SELECT FROM {rows} WHERE " + " AND ".join(f"s.{t.quoted} {op} o.{c.quoted}" for t, op, c in pairs)

    (column,), (target,) = use.columns, use.targets
    value, held = f"o.{column.quoted}", column.type_class or ""
    if use.path:
        rows += f", jsonb_path_query({value}::jsonb, {literal(use.path)}) v (item)"
        value, held = "(v.item #>> '{}')", "text"
    elif held.endswith("[]"):
        rows += f", unnest({value}) v (item)"
        value, held = "v.item", held.removesuffix("[]")
    return f"SELECT FROM {rows} WHERE {_is_of_type(use, 'o')} AND {_as_key(value, held, target)} = s.{target.quoted}"


def _is_of_type(reference: Reference, row: str) -> str:
    if not reference.only_where:
        return "true"
    column, constant = reference.only_where
    return f"{row}.{column.quoted} = {literal(constant)}"


def _as_key(value: str, type_class: str | None, target: Column) -> str:
    """Text may spell an integer or a uuid. Where it does not, the key is NULL."""
    if type_class == target.type_class or target.type_class not in _SPELLINGS:
        return value
    cast = "bigint" if target.type_class == "integer" else "uuid"
    return f"""CASE WHEN {value}::text COLLATE "C" ~ '{_SPELLINGS[target.type_class]}' THEN {value}::text::{cast} END"""


def is_probed(use: Reference) -> bool:
    """Whether an index may spare reading the whole table of a use."""
    same_types = use.operators or (not use.path and use.columns[0].type_class == use.targets[0].type_class)
    return bool(same_types and use.holder.indexed & set(use.columns))
