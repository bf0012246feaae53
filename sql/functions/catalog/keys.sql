-- Questions to the catalog about foreign keys and indexes.

-- The foreign keys that point at a table. pg_constraint has no index for this question, and pg_depend has.
CREATE OR REPLACE FUNCTION graphprune._keys_into(p_table oid)
RETURNS SETOF pg_catalog.pg_constraint
LANGUAGE sql STABLE
AS $$
    SELECT k.*
    FROM pg_depend d,
        LATERAL (SELECT * FROM pg_constraint WHERE oid = d.objid OFFSET 0) k
    WHERE d.refclassid = 'pg_class'::regclass
      AND d.refobjid = p_table
      AND d.classid = 'pg_constraint'::regclass
      AND d.deptype = 'n'
      AND k.confrelid = p_table
      AND k.confkey[1] = d.refobjsubid
      AND k.conparentid = 0
$$;

-- Whether PostgreSQL checks a foreign key. It does so by triggers, which a key that is NOT ENFORCED lacks.
CREATE OR REPLACE FUNCTION graphprune._is_enforced(p_key oid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT coalesce(bool_and(tgenabled IN ('O', 'A')), false) FROM pg_trigger WHERE tgconstraint = p_key);
END
$$;

-- Whether a foreign key is written with PERIOD. Only PostgreSQL 18 has that column, so the row is read as JSON.
CREATE OR REPLACE FUNCTION graphprune._has_period(k pg_catalog.pg_constraint)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (to_jsonb(k) ->> 'conperiod')::boolean IS TRUE
$$;

-- A table's valid unique indexes on plain columns, the primary key first and then the narrowest. From PostgreSQL 18
-- on, a column's NOT NULL may be NOT VALID, and older rows can then have NULL there.
CREATE OR REPLACE FUNCTION graphprune._unique_indexes(p_table oid)
RETURNS TABLE (index_oid oid, columns name[], is_primary boolean, is_partial boolean, is_not_null boolean)
LANGUAGE sql STABLE
AS $$
    SELECT
        i.indexrelid, graphprune._column_names(p_table, k.attnums), i.indisprimary, i.indpred IS NOT NULL,
        (SELECT bool_and(attnotnull) FROM pg_attribute WHERE attrelid = p_table AND attnum = ANY (k.attnums))
            AND NOT EXISTS (
                SELECT FROM pg_constraint
                WHERE conrelid = p_table AND contype = 'n' AND NOT convalidated AND conkey <@ k.attnums)
    FROM pg_index i, LATERAL (SELECT (i.indkey::smallint[])[0:i.indnkeyatts - 1]) k (attnums)
    WHERE i.indrelid = p_table AND i.indisunique AND i.indisvalid AND NOT i.indisexclusion AND 0 <> ALL (k.attnums)
    ORDER BY i.indisprimary DESC, i.indnkeyatts, k.attnums
$$;

-- Whether no two rows of a table can agree in all of these columns.
CREATE OR REPLACE FUNCTION graphprune._is_unique(p_table oid, p_columns name[])
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM graphprune._unique_indexes(p_table) i WHERE i.columns <@ p_columns AND NOT i.is_partial);
END
$$;

-- The other columns of the first unique index that a column is part of. NULL if it is unique by itself, or in none.
CREATE OR REPLACE FUNCTION graphprune._rest_of_key(p_table oid, p_column name)
RETURNS name[]
LANGUAGE sql STABLE
AS $$
    SELECT array_remove(i.columns, p_column)
    FROM graphprune._unique_indexes(p_table) i
    WHERE p_column = ANY (i.columns) AND NOT i.is_partial AND NOT graphprune._is_unique(p_table, ARRAY[p_column])
    LIMIT 1
$$;

-- How well a table can find its rows by one of p_columns, compared by this operator and in this collation:
--
--   ordered     a default B-tree starts with the column, so an ORDER BY can force the planner to use it
--   unordered   another index serves: a hash, a B-tree for patterns, or one that starts with p_condition_column
--   none        every look-up would scan the table
--
-- A partitioned table is as good as its worst partition.
CREATE OR REPLACE FUNCTION graphprune._index_quality(
    p_table oid, p_columns name[], p_condition_column name, p_operator oid, p_collation oid
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    c_qualities CONSTANT text[] := ARRAY['none', 'unordered', 'ordered'];
BEGIN
    RETURN (
        SELECT c_qualities[coalesce(min(best.rank), array_position(c_qualities, 'ordered'))]
        FROM graphprune._family(p_table) t,
            LATERAL (
                SELECT coalesce(max(array_position(c_qualities, found.quality)), array_position(c_qualities, 'none'))
                FROM pg_index i,
                    generate_series(0, least(1, i.indnkeyatts - 1)) place,
                    LATERAL (SELECT * FROM pg_attribute WHERE attrelid = t AND attnum = i.indkey[place] OFFSET 0) a,
                    LATERAL (SELECT * FROM pg_opclass WHERE oid = i.indclass[place] OFFSET 0) class,
                    LATERAL (SELECT * FROM pg_am WHERE oid = class.opcmethod OFFSET 0) am,
                    LATERAL (
                        SELECT CASE WHEN place = 0 AND am.amname = 'btree' AND class.opcdefault
                            THEN 'ordered' ELSE 'unordered' END
                    ) found (quality)
                WHERE i.indrelid = t
                  AND i.indisvalid
                  AND a.attname = ANY (p_columns)
                  AND (place = 0 OR i.indkey[0] = (SELECT attnum FROM graphprune._column(t, p_condition_column)))
                  AND am.amname IN ('btree', 'hash')
                  AND (i.indpred IS NULL OR pg_get_expr(i.indpred, t) = format('(%I IS NOT NULL)', a.attname))
                  AND (cardinality(p_columns) > 1 OR i.indcollation[place] IN (0, p_collation) AND (
                    class.opcintype IN (SELECT oid FROM pg_type WHERE oid = class.opcintype AND typtype = 'p')
                    OR EXISTS (SELECT FROM pg_amop WHERE amopopr = p_operator AND amopfamily = class.opcfamily)))
            ) best (rank)
        WHERE (SELECT relkind FROM pg_class WHERE oid = t) <> 'p'
    );
END
$$;

-- Whether a table can find its rows by the value of one column or, for an array, by an element of it.
CREATE OR REPLACE FUNCTION graphprune._is_indexed(p_table oid, p_column name, p_condition_column name DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    a pg_attribute := (SELECT col FROM graphprune._column(p_table, p_column) col);
    v_type oid := graphprune._base_type(a.atttypid);
BEGIN
    IF graphprune._type_class(v_type) LIKE '%[]' THEN
        RETURN EXISTS (
            SELECT FROM pg_index i, generate_series(0, i.indnkeyatts - 1) place
            WHERE i.indrelid = p_table AND i.indisvalid AND i.indpred IS NULL AND i.indkey[place] = a.attnum
              AND (SELECT opcname = 'array_ops' AND opcmethod = (SELECT oid FROM pg_am WHERE amname = 'gin')
                   FROM pg_opclass
                   WHERE oid = i.indclass[place])
        );
    END IF;
    RETURN 'none' <> graphprune._index_quality(
        p_table, ARRAY[p_column], p_condition_column, graphprune._equality(v_type, v_type), a.attcollation);
END
$$;
