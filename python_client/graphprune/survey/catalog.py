"""The tables of a database, as its catalog has them. Reading this waits for no lock on any of them."""

from dataclasses import dataclass, field

from graphprune.survey.reader import Reader

# An extension's own tables are left out, and a partitioned table stands for its partitions.
_TABLES = """
    WITH RECURSIVE bases (type, base) AS (
        SELECT oid, oid FROM pg_type WHERE typtype NOT IN ('d', 'c') AND typcategory <> 'A'
        UNION ALL
        SELECT t.oid, base FROM bases JOIN pg_type t ON t.typbasetype = type
    ), scalars AS (
        SELECT type, typcategory = 'E' AS is_enum, CASE
            WHEN base::regtype IN ('smallint', 'integer', 'bigint') THEN 'integer'
            WHEN base::regtype IN ('json', 'jsonb') THEN 'json'
            WHEN base::regtype IN ('uuid', 'bytea') THEN typname::text
            WHEN typcategory = 'S' THEN 'text'
        END AS class
        FROM bases JOIN pg_type ON oid = base
    ), classes AS (
        SELECT type, CASE WHEN is_enum THEN 'enum' ELSE class END AS class FROM scalars
        UNION ALL
        SELECT typarray, class || '[]' FROM scalars JOIN pg_type ON oid = type
    ), columns AS (
        SELECT attrelid AS oid, jsonb_object_agg(attnum, jsonb_build_object(
            'name', attname, 'quoted', quote_ident(attname), 'type_class', class)) AS columns
        FROM pg_attribute LEFT JOIN classes ON type = atttypid
        WHERE attnum > 0 AND NOT attisdropped
        GROUP BY attrelid
    )
    SELECT c.oid::bigint, nspname AS schema, relname AS name, format('%I.%I', nspname, relname) AS quoted,
        relkind = 'p' AS is_partitioned, columns,
        (SELECT coalesce(jsonb_agg(jsonb_build_object(
                'columns', (indkey::int2[])[0:indnkeyatts - 1], 'unique', indisunique AND indpred IS NULL)
                ORDER BY indisprimary DESC, indexrelid), '[]')
         FROM pg_index WHERE indrelid = c.oid AND indisvalid) AS indexes
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN columns ON columns.oid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND NOT starts_with(nspname, 'pg_')
      AND nspname NOT IN ('graphprune', 'graphprune_private', 'information_schema')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
    ORDER BY nspname, relname
"""

_FOREIGN_KEYS = """
    SELECT DISTINCT coalesce(pg_partition_root(conrelid), conrelid)::oid::bigint AS holder, confrelid::bigint AS named,
        ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k (n, place)
            JOIN pg_attribute ON (attrelid, attnum) = (conrelid, n) ORDER BY place) AS columns,
        confkey AS targets,
        ARRAY(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
            FROM unnest(conpfeqop) WITH ORDINALITY k (n, place) JOIN pg_operator o ON o.oid = n ORDER BY place
        ) AS operators
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
    ORDER BY 1, 2, 3
"""


@dataclass(frozen=True)
class Column:
    name: str
    quoted: str
    type_class: str | None  # integer, uuid, text, bytea, json or enum, with [] for an array; else None


@dataclass(eq=False)
class Table:
    oid: int
    schema: str
    name: str
    quoted: str  # with its schema
    is_partitioned: bool
    columns: dict[str, Column]
    unique_keys: list[tuple[Column, ...]]  # The primary key comes first.
    indexed: set[Column]  # the first two columns of each index
    foreign_keys: list["Reference"] = field(default_factory=list)

    @property
    def key(self) -> Column | None:
        """The key, if it is one column."""
        return self.unique_keys[0][0] if self.unique_keys and len(self.unique_keys[0]) == 1 else None

    @property
    def from_item(self) -> str:
        return self.quoted if self.is_partitioned else f"ONLY {self.quoted}"


@dataclass(frozen=True)
class Reference:
    """Columns of `holder` that name rows of `named` by its `targets`. Without a foreign key, that is a guess."""

    holder: Table
    columns: tuple[Column, ...]
    named: Table
    targets: tuple[Column, ...]
    operators: tuple[str, ...] = ()  # Only a foreign key has these.
    path: str | None = None
    only_where: tuple[Column, str] | None = None  # the column and the value that give the type of an id


async def read_tables(reader: Reader) -> list[Table]:
    tables: dict[int, Table] = {}
    numbered: dict[int, dict[int, Column]] = {}
    for row in await reader.catalog(_TABLES):
        columns = numbered[row["oid"]] = {int(number): Column(**it) for number, it in row.pop("columns").items()}
        indexes = row.pop("indexes")
        tables[row["oid"]] = Table(
            **row,
            columns={column.name: column for column in columns.values()},
            # An expression has the number 0.
            unique_keys=[
                tuple(columns[n] for n in i["columns"])
                for i in indexes
                if i["unique"] and set(i["columns"]) <= {*columns}
            ],
            indexed={columns[n] for i in indexes for n in i["columns"][:2] if n in columns},
        )
    for row in await reader.catalog(_FOREIGN_KEYS):
        holder, named = tables.get(row["holder"]), tables.get(row["named"])
        # A migration may have added a column between the two queries.
        if holder and named and {*row["columns"]} <= {*holder.columns} and {*row["targets"]} <= {*numbered[named.oid]}:
            held = tuple(holder.columns[name] for name in row["columns"])
            targets = tuple(numbered[named.oid][number] for number in row["targets"])
            holder.foreign_keys.append(Reference(holder, held, named, targets, tuple(row["operators"])))
    return list(tables.values())
