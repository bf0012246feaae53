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

-- The other columns of the first unique index that these are part of. NULL if they are unique as they are, or in none.
CREATE OR REPLACE FUNCTION graphprune._rest_of_key(p_table oid, p_columns name[])
RETURNS name[]
LANGUAGE sql STABLE
AS $$
    SELECT ARRAY(SELECT c FROM unnest(i.columns) c WHERE c <> ALL (p_columns))
    FROM graphprune._unique_indexes(p_table) i
    WHERE p_columns <@ i.columns AND NOT i.is_partial AND NOT graphprune._is_unique(p_table, p_columns)
    LIMIT 1
$$;

-- How well a table can find its rows by one of p_terms, which are quoted columns or expressions as PostgreSQL prints
-- them, compared by this operator and in this collation:
--
--   ordered     a default B-tree starts with the term, so an ORDER BY can force the planner to use it
--   unordered   another index serves: a hash, a B-tree for patterns, GIN for a list, or one in which only columns of
--               p_leading come before the term
--   none        every look-up would scan the table
--
-- An index may leave out the rows that do not meet p_condition. A partitioned table is as good as its worst partition.
CREATE OR REPLACE FUNCTION graphprune._index_quality(
    p_table oid, p_terms text[], p_leading name[], p_condition text, p_operator oid, p_collation oid
)
RETURNS text
LANGUAGE plpgsql STABLE
SET standard_conforming_strings = on
AS $$
DECLARE
    c_qualities CONSTANT text[] := ARRAY['none', 'unordered', 'ordered'];
    -- Printing an index's expression locks its table, so that is done only where it could be the term.
    v_is_expression boolean := p_terms[1] !~ '^([a-z0-9_]+|("[^"]*")+)$';
    v_is_list boolean := EXISTS (SELECT FROM pg_operator WHERE oid = p_operator AND oprname IN ('&&', '@>'));
BEGIN
    RETURN (
        SELECT c_qualities[coalesce(min(best.rank), array_position(c_qualities, 'ordered'))]
        FROM graphprune._family(p_table) t,
            LATERAL (
                SELECT coalesce(max(array_position(c_qualities, found.quality)), array_position(c_qualities, 'none'))
                FROM pg_index i,
                    generate_series(0, i.indnkeyatts - 1) place,
                    LATERAL (
                        SELECT coalesce(
                            (SELECT quote_ident(attname) FROM pg_attribute
                             WHERE attrelid = t AND attnum = i.indkey[place]) COLLATE "default",
                            CASE WHEN v_is_expression
                                THEN graphprune._portable_sql(pg_get_indexdef(i.indexrelid, place + 1, false)) END)
                        OFFSET 0
                    ) indexed (term),
                    LATERAL (SELECT * FROM pg_opclass WHERE oid = i.indclass[place] OFFSET 0) class,
                    LATERAL (SELECT * FROM pg_am WHERE oid = class.opcmethod OFFSET 0) am,
                    LATERAL (
                        SELECT CASE WHEN place = 0 AND am.amname = 'btree' AND class.opcdefault
                            THEN 'ordered' ELSE 'unordered' END
                    ) found (quality)
                WHERE i.indrelid = t
                  AND i.indisvalid
                  AND (indexed.term = ANY (p_terms) OR indexed.term = '(' || p_terms[1] || ')')
                  AND CASE WHEN v_is_list THEN am.amname = 'gin' ELSE am.amname IN ('btree', 'hash') AND (
                    place = 0 OR (i.indkey::smallint[])[:place - 1] <@ graphprune._column_numbers(t, p_leading)) END
                  AND (i.indpred IS NULL OR graphprune._portable_sql(pg_get_expr(i.indpred, t))
                    IN (format('(%s IS NOT NULL)', indexed.term), p_condition))
                  AND (cardinality(p_terms) > 1 OR (i.indcollation[place] IN (0, p_collation)) IS NOT FALSE AND (
                    NOT v_is_list
                        AND class.opcintype IN (SELECT oid FROM pg_type WHERE oid = class.opcintype AND typtype = 'p')
                    OR EXISTS (SELECT FROM pg_amop WHERE amopopr = p_operator AND amopfamily = class.opcfamily)))
            ) best (rank)
        WHERE (SELECT relkind FROM pg_class WHERE oid = t) <> 'p'
    );
END
$$;

-- Whether a table can find its rows by the value of one term or, for a list, by an item of it. p_type is the term's
-- base type, which a plain column need not be given.
CREATE OR REPLACE FUNCTION graphprune._is_searchable(
    p_table oid, p_term text, p_type oid DEFAULT NULL, p_leading name[] DEFAULT NULL, p_condition text DEFAULT NULL
)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT 'none' <> graphprune._index_quality(
        p_table, ARRAY[p_term COLLATE "default"], p_leading, p_condition,
        CASE WHEN graphprune._type_class(type) LIKE '%[]' THEN '&&(anyarray, anyarray)'::regoperator::oid
            WHEN type = 'jsonb'::regtype THEN '@>(jsonb, jsonb)'::regoperator::oid
            ELSE graphprune._equality(type, type) END,
        attcollation)
    FROM (SELECT) term LEFT JOIN graphprune._columns_of(p_table) ON quote_ident(attname) = p_term COLLATE "C",
        coalesce(p_type, graphprune._base_type(atttypid)) type
$$;
