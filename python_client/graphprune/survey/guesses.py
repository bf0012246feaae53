"""References that have no foreign key, guessed by the rules of sql/functions/catalog/names.sql."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from graphprune.survey.catalog import Column, Reference, Table
from graphprune.survey.reader import Reader, literal

_KEY_CLASSES = ("integer", "uuid", "text", "bytea")


@dataclass(frozen=True)
class TypedId:
    """An id beside a column that says, row by row, which table it belongs to."""

    table: Table
    id: Column
    type: Column
    content_types: Table | None  # Django's, where the type is a foreign key to them


async def typed_ids(reader: Reader, tables: Sequence[Table]) -> list[TypedId]:
    names = await _for_each(
        reader,
        {(name,) for table in tables for name in table.columns},
        "graphprune._snake_case(a), graphprune._type_columns_for(a, false), graphprune._type_columns_for(a, true)",
    )
    found = []
    for table in tables:
        in_words = {names[c.name,][0]: c for c in table.columns.values() if c.type_class in ("text", "enum")}
        django = {key.columns[0].name: key for key in table.foreign_keys if key.named.name == "django_content_type"}
        for column in _unexplained(table):
            if column.type_class in _KEY_CLASSES:
                _, word_names, django_names = names[column.name,]
                found += [TypedId(table, column, in_words[name], None) for name in word_names if name in in_words]
                keys = (django[name] for name in dict.fromkeys(django_names) if name in django)
                found += [TypedId(table, column, key.columns[0], key.named) for key in keys]
    return found


async def by_type(reader: Reader, tables: Sequence[Table], seen: Sequence[tuple[TypedId, str, str]]) -> list[Reference]:
    """`seen` has each type that a sample showed: as it is stored, and as it is called."""
    by_name = _by_name(tables)
    matches = await _for_each(
        reader,
        {(called,) for _, _, called in seen},
        f"ARRAY(SELECT name FROM {_texts(by_name)} name WHERE graphprune._type_names_table(a, name))",
    )
    found = []
    for typed, stored, called in seen:
        # For blog.tag, blog_tag is likelier than tag.
        for name in sorted(matches[called,][0], key=len, reverse=True)[:1]:
            for named in _nearest(by_name[name], typed.table):
                if named.key and _can_compare(typed.id, named.key):
                    only_where = (typed.type, stored)
                    found.append(Reference(typed.table, (typed.id,), named, (named.key,), only_where=only_where))
    return found


async def by_name(reader: Reader, tables: Sequence[Table], typed: Sequence[TypedId]) -> list[Reference]:
    """Columns that are named for a table, or like a foreign key to it."""
    taken = {(it.table, it.id) for it in typed}
    holders = defaultdict(list)
    for table in tables:
        for column in _unexplained(table):
            if (table, column) not in taken:
                holders[column.name].append((table, column))

    # A clue is a table's name with that of a unique column, or with that of a foreign key's column.
    uniques = {(t.name, key[0].name) for t in tables for key in t.unique_keys if len(key) == 1}
    stems = {
        (key.named.name, key.targets[0].name, key.columns[0].name)
        for table in tables
        for key in table.foreign_keys
        if len(key.columns) == 1
    }
    names = (
        f"WITH names AS MATERIALIZED (SELECT name, graphprune._snake_case(name) AS snake FROM {_texts(holders)} name)"
    )
    for_table = await _for_each(
        reader,
        uniques,
        """ARRAY(
            SELECT name FROM (SELECT graphprune._names_for(a, b) OFFSET 0) p (pattern), names
            WHERE snake ~ pattern AND (b = 'id' OR snake ~ 'ids?$' OR strpos(snake, graphprune._snake_case(b)) > 0))""",
        names,
    )
    like_a_use = await _for_each(
        reader,
        {(stem,) for _, _, stem in stems},
        """ARRAY(
            SELECT name FROM names
            WHERE CASE WHEN strpos(name, substr(a, 2)) > 0
                THEN NOT graphprune._is_common_name(a) AND graphprune._is_named_like(name, a) END)""",
        names,
    )
    clues = [(table, target, name) for (table, target), (matched,) in for_table.items() for name in matched]
    clues += [(table, target, name) for table, target, stem in sorted(stems) for name in like_a_use[stem,][0]]

    tables_by_name = _by_name(tables)
    options = defaultdict(list)
    for table_name, target_name, column_name in clues:
        for holder, column in holders[column_name]:
            for named in _nearest(tables_by_name[table_name], holder):
                target = named.columns.get(target_name)
                is_own_name = named is holder and (column,) in holder.unique_keys
                if target and (target,) in named.unique_keys and _can_compare(column, target) and not is_own_name:
                    options[holder, column, named].append(target)
    return [
        Reference(holder, (column,), named, (_likeliest(column, named, targets),))
        for (holder, column, named), targets in options.items()
    ]


async def in_json(reader: Reader, tables: Sequence[Table]) -> list[Reference]:
    by_name = _by_name(tables)
    known = await _for_each(reader, {(name,) for name in by_name}, "graphprune._known_json_use(a)")
    return [
        Reference(holder, (holder.columns[use[1]],), named, (named.key,), path=use[2])
        for named in tables
        if named.key and (use := known[named.name,][0])
        for holder in by_name.get(use[0], [])
        if holder.schema == named.schema and use[1] in holder.columns
    ]


async def _for_each(
    reader: Reader, inputs: Collection[tuple[str, ...]], outputs: str, before: str = ""
) -> dict[tuple[str, ...], list[Any]]:
    """Evaluates the expressions `outputs` for each input, whose first two texts they know as a and b."""
    ordered = sorted(inputs)
    columns = ", ".join(f"{literal([each[place] for each in ordered])}::text[]" for place in (0, -1))
    rows = await reader.catalog(
        f"{before} SELECT jsonb_build_array({outputs}) AS outputs"
        f" FROM unnest({columns}) WITH ORDINALITY input (a, b, place) ORDER BY place"
    )
    return {each: row["outputs"] for each, row in zip(ordered, rows, strict=True)}


def _texts(texts: Iterable[str]) -> str:
    return f"unnest({literal(list(texts))}::text[])"


def _unexplained(table: Table) -> list[Column]:
    explained = {column for key in table.foreign_keys for column in key.columns}
    return [column for column in table.columns.values() if column.type_class and column not in explained]


def _by_name(tables: Sequence[Table]) -> dict[str, list[Table]]:
    found = defaultdict(list)
    for table in tables:
        found[table.name].append(table)
    return found


def _nearest(namesakes: Sequence[Table], holder: Table) -> Sequence[Table]:
    """A schema that has a table of that name is taken for a tenant's, whose columns name only its own."""
    return [table for table in namesakes if table.schema == holder.schema] or namesakes


def _can_compare(column: Column, target: Column) -> bool:
    held = (column.type_class or "").removesuffix("[]")
    return target.type_class in _KEY_CLASSES and held in (target.type_class, "text")


def _likeliest(column: Column, named: Table, targets: Sequence[Column]) -> Column:
    """tag_name holds a tag's name, and tag_id its key, though either could hold the other."""
    ending = column.name.lower().removesuffix("s")
    return max(targets, key=lambda target: (ending.endswith(target.name.lower()), target == named.key))
