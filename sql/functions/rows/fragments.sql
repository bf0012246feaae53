-- Pieces of SQL that read a reference's table. As in describe/handles.sql, e is an entity and u is a row of that table.

-- A reference's table, for a FROM clause. A foreign key covers a table's partitions, but not tables that inherit it.
CREATE OR REPLACE FUNCTION graphprune._table_sql(r graphprune._ref)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF r.in_family THEN
        IF (SELECT relkind FROM pg_class WHERE oid = r.host_table) <> 'p' THEN
            RETURN format('ONLY %I.%I', r.schema_name, r.table_name);
        END IF;
    END IF;
    RETURN format('%I.%I', r.schema_name, r.table_name);
END
$$;

-- The FROM item u that a reference's `match` and `probe` speak of. For a scanned one it has a row for each value.
CREATE OR REPLACE FUNCTION graphprune._users_sql(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._is_scanned(r) THEN
        -- Without OFFSET 0, reading a value would be part of the join's condition. To run that less often, the planner
        -- would hash this side, however large it is.
        RETURN format('(%s OFFSET 0) u',
            graphprune._items_sql(g, r, 'u', graphprune._table_sql(r), p_with_ctid => true));
    END IF;
    RETURN graphprune._table_sql(r) || ' u';
END
$$;

-- The text that an unscanned reference's row p_alias is joined by, or NULL if it is joined to nothing.
CREATE OR REPLACE FUNCTION graphprune._value_sql(g graphprune._attached, r graphprune._ref, p_alias text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT coalesce(
        'CASE WHEN ' || CASE WHEN r.role <> 'source' THEN graphprune._condition_sql(g, r, p_alias) END
            || ' THEN ' || value || ' END',
        value)
    FROM graphprune._text_sql(
        r.host_table, p_alias, CASE r.role WHEN 'source' THEN r.columns ELSE graphprune._term_columns(r) END) value
$$;

-- A query for each `value`, as one text, that the terms of the row p_alias name. p_from is as for _items_sql.
CREATE OR REPLACE FUNCTION graphprune._item_texts_sql(
    g graphprune._attached, r graphprune._ref, p_alias text, p_from text
)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('SELECT %s COLLATE "C" AS value FROM (%s) v',
        graphprune._one_text_sql(array_agg('v.value' || t.place), array_agg(graphprune._type_class(t.key_type))),
        graphprune._items_sql(g, r, p_alias, p_from))
    FROM graphprune._terms(g, r, p_alias) t
$$;

-- A query for each `value`, as text, that the row p_alias is joined by. p_from is as for _items_sql.
CREATE OR REPLACE FUNCTION graphprune._texts_sql(g graphprune._attached, r graphprune._ref, p_alias text, p_from text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN graphprune._is_scanned(r) THEN graphprune._item_texts_sql(g, r, p_alias, p_from)
        ELSE format('SELECT %s COLLATE "C" AS value%s',
            graphprune._value_sql(g, r, p_alias), ' FROM ' || p_from || ' ' || p_alias) END
$$;

-- An array of the values that a trigger's row p_row is joined by, and its row p_other, if one is given, is not.
CREATE OR REPLACE FUNCTION graphprune._difference_sql(
    g graphprune._attached, r graphprune._ref, p_row text, p_other text
)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('ARRAY(SELECT v.value FROM (%s) v WHERE v.value IS NOT NULL)', string_agg(
        -- An insert has no OLD and a delete no NEW. Their columns read as NULL, from which an expression such as
        -- coalesce could still make a key.
        concat(graphprune._texts_sql(g, r, alias, NULL),
            CASE WHEN r.form = 'expression' AND r.role <> 'source' THEN format(' WHERE num_nulls(%s) = 0', alias) END),
        ' EXCEPT '))
    FROM unnest(array_remove(ARRAY[p_row, p_other], NULL)) alias
$$;

-- The condition that e names at least one source, whether or not that exists. It is true in a graph with no sources.
CREATE OR REPLACE FUNCTION graphprune._names_a_source_sql(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce((
        SELECT '(' || string_agg(
            concat_ws(' AND ',
                (SELECT CASE WHEN count(*) FILTER (WHERE is_list) > 1
                    THEN format('EXISTS (SELECT FROM (%s) v WHERE v.value IS NOT NULL)',
                        graphprune._item_texts_sql(g, r, 'e', NULL))
                    ELSE string_agg(
                        format(CASE WHEN is_list THEN 'num_nonnulls(VARIADIC %s) > 0' ELSE '%s IS NOT NULL' END, named),
                        ' AND ') END
                 FROM graphprune._sources_named(g, r)),
                graphprune._condition_sql(g, r, 'e')),
            ' OR ') || ')'
        FROM graphprune._keeping(g) r
        WHERE r.role = 'source'
    ), 'true');
END
$$;

-- The distinct values that these keys of p_count columns have in one of them. With p_bits they are integers, and those
-- are left out that do not fit into so many bits and a sign.
CREATE OR REPLACE FUNCTION graphprune._values_at(p_keys text[], p_count integer, p_place integer, p_bits integer)
RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ARRAY(
        SELECT DISTINCT parts[p_place]
        FROM unnest(p_keys) key, graphprune._split_value(key, p_count) parts
        WHERE CASE WHEN p_bits IS NULL THEN true
            ELSE parts[p_place]::numeric <@ numrange(-(2.0 ^ p_bits), 2.0 ^ p_bits) END)
$$;

-- These keys as JSON may have them: as strings, and those that are integers as numbers too.
CREATE OR REPLACE FUNCTION graphprune._keys_as_json(p_keys text[])
RETURNS jsonb[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ARRAY(
        SELECT spelled
        FROM unnest(p_keys) key, unnest(ARRAY[to_jsonb(key), to_jsonb(graphprune._as_integer(key))]) spelled
        WHERE spelled IS NOT NULL)
$$;

-- The condition that e names one of the source's rows whose keys are in the text array p_keys_sql.
-- It is written so that the index on e's term serves it. Text that spells an integer or a uuid otherwise than
-- PostgreSQL prints it is therefore missed, and such a row waits for a rescan.
CREATE OR REPLACE FUNCTION graphprune._names_these_sources_sql(
    g graphprune._attached, r graphprune._ref, p_keys_sql text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_count integer := cardinality(r.columns);
    v_telling record;
    v_conditions text[];
    v_element oid;
    v_keys text;
    t record;
BEGIN
    SELECT * INTO v_telling FROM graphprune._telling_term(g, r);
    FOR t IN SELECT * FROM graphprune._terms(g, r, 'e') LOOP
        -- Beside a list, the planner must not be offered an index that has only the tenant.
        CONTINUE WHEN v_telling.form IN ('array', 'json') AND t.place <> v_telling.place;
        v_element := CASE t.form WHEN 'array' THEN (SELECT typelem FROM pg_type WHERE oid = t.type) ELSE t.type END;
        -- The planner can work these out in advance, and so tells from its statistics whether a source has many
        -- entities. The source's key may be a wider integer than the term, and a cast of such a key would fail.
        v_keys := format('graphprune._values_at(%s, %s, %s, %L)', p_keys_sql, v_count, t.place, (
            SELECT 8 * typlen - 1 FROM pg_type
            WHERE oid = graphprune._base_type(v_element) AND graphprune._type_class(oid) = 'integer'));
        v_conditions := v_conditions || format(
            CASE t.form
                WHEN 'json' THEN '%1$s OPERATOR(pg_catalog.@>) ANY (graphprune._keys_as_json(%2$s))'
                WHEN 'array' THEN '%1$s OPERATOR(pg_catalog.&&) %2$s::%3$s[]'
                ELSE '%1$s %4$s ANY (%2$s::%3$s[])'
            END,
            t.term, v_keys, graphprune._type_name(v_element),
            graphprune._operator_name(graphprune._equality(t.type, t.type)));
    END LOOP;

    -- So far each term was asked by itself, and one tenant's id would pass for another's.
    IF v_count > 1 THEN
        v_conditions := v_conditions || format(
            '(SELECT bool_or(graphprune._digest(v.value) IN (SELECT graphprune._digest(key) FROM unnest(%s) key)) '
            'FROM (%s) v)', p_keys_sql, graphprune._item_texts_sql(g, r, 'e', NULL));
    END IF;
    RETURN array_to_string(v_conditions || graphprune._condition_sql(g, r, 'e'), ' AND ');
END
$$;

-- The row p_alias as a JSON object of texts, which is how rows are saved and shown. to_jsonb would lose JSON's own
-- null, an array's bounds and a float's digits. The statement must run under the settings 'exact text'.
CREATE OR REPLACE FUNCTION graphprune._row_sql(p_table oid, p_alias text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT format('jsonb_object(%L::text[], ARRAY[%s])',
            array_agg(attname),
            string_agg(format(
                CASE atttypid WHEN 'boolean'::regtype THEN '%1$s.%2$I::text'
                    ELSE 'CASE WHEN num_nulls(%1$s.%2$I) = 0 THEN concat(%1$s.%2$I) COLLATE "C" END' END,
                p_alias, attname), ', '))
        FROM graphprune._columns_of(p_table)
    );
END
$$;
