-- Pieces of SQL that read a reference's table. As in describe/handles.sql, e is an entity and u is a row of that table.

-- A reference's table, for a FROM clause. A foreign key covers a table's partitions, but not tables that inherit it.
CREATE OR REPLACE FUNCTION graphprune._table_sql(r graphprune._ref)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table text := format('%I.%I', r.schema_name, r.table_name);
BEGIN
    IF r.in_family AND (SELECT relkind FROM pg_class WHERE oid = r.host_table) <> 'p' THEN
        RETURN 'ONLY ' || v_table;
    END IF;
    RETURN v_table;
END
$$;

-- The FROM item u that a reference's `match` and `probe` speak of. For a scanned one it has a row for each value.
CREATE OR REPLACE FUNCTION graphprune._users_sql(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._is_scanned(r) THEN
        RETURN format('(%s) u', graphprune._items_sql(g, r, 'u', graphprune._table_sql(r), p_with_ctid => true));
    END IF;
    RETURN graphprune._table_sql(r) || ' u';
END
$$;

-- A query for each `value` that a scanned reference's column holds, as the type that the entity has it in.
-- It reads the row p_alias: of the table p_from or, with NULL, a trigger's own.
CREATE OR REPLACE FUNCTION graphprune._items_sql(
    g graphprune._attached, r graphprune._ref, p_alias text, p_from text, p_with_ctid boolean DEFAULT false
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_own_type oid := (SELECT graphprune._base_type(atttypid) FROM graphprune._column(r.host_table, r.columns[1]));
    v_target_type oid := (SELECT graphprune._base_type(atttypid) FROM graphprune._column(g.table_oid, r.targets[1]));
    v_column text := format('%s.%I', p_alias, r.columns[1]);
    v_item text;
BEGIN
    IF v_own_type = 'json'::regtype THEN
        v_column := format('graphprune._as_jsonb(%s)', v_column);
    END IF;
    v_item := CASE r.form
        -- The second path opens an array of keys that the first has led to.
        WHEN 'json' THEN format(
            'jsonb_path_query(jsonb_path_query(%s, %L, silent => true), ''$[*]'') #>> ''{}''', v_column, r.path)
        WHEN 'array' THEN format('unnest(%s)', v_column)
        ELSE v_column
    END;

    RETURN format('SELECT %s AS value%s FROM (SELECT %s AS item%s%s%s) items',
        CASE WHEN graphprune._type_class(v_own_type) = graphprune._type_class(v_target_type) || '[]' THEN 'items.item'
            ELSE graphprune._read_sql(v_target_type, 'items.item::text COLLATE "default"') END,
        CASE WHEN p_with_ctid THEN ', items.ctid' END,
        v_item,
        CASE WHEN p_with_ctid THEN format(', %s.ctid', p_alias) END,
        ' FROM ' || p_from || ' ' || p_alias,
        ' WHERE ' || graphprune._condition_sql(g, r, p_alias));
END
$$;

-- The text that an unscanned reference's row p_alias is joined by, or NULL if it is joined to nothing.
CREATE OR REPLACE FUNCTION graphprune._value_sql(g graphprune._attached, r graphprune._ref, p_alias text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_text text := graphprune._text_sql(r.host_table, p_alias, r.columns);
BEGIN
    IF r.condition_column IS NULL OR r.role = 'source' THEN
        RETURN v_text;
    END IF;
    RETURN format('CASE WHEN %s THEN %s END', graphprune._condition_sql(g, r, p_alias), v_text);
END
$$;

-- A query for each `value`, as text, that the row p_alias is joined by. p_from is as for _items_sql.
CREATE OR REPLACE FUNCTION graphprune._texts_sql(g graphprune._attached, r graphprune._ref, p_alias text, p_from text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF graphprune._is_scanned(r) THEN
        RETURN format('SELECT %s COLLATE "C" AS value FROM (%s) v',
            graphprune._as_text_sql(graphprune._class_of(g.table_oid, r.targets[1]), 'v.value'),
            graphprune._items_sql(g, r, p_alias, p_from));
    END IF;
    RETURN format('SELECT %s COLLATE "C" AS value%s',
        graphprune._value_sql(g, r, p_alias), ' FROM ' || p_from || ' ' || p_alias);
END
$$;

-- An array of the distinct values that the rows of a table are joined by.
CREATE OR REPLACE FUNCTION graphprune._all_values_sql(g graphprune._attached, r graphprune._ref, p_from text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('ARRAY(SELECT DISTINCT v.value FROM (%s) v WHERE v.value IS NOT NULL)',
        graphprune._texts_sql(g, r, 'u', p_from))
$$;

-- An array of the values that a trigger's row p_row is joined by, and its row p_other is not.
CREATE OR REPLACE FUNCTION graphprune._difference_sql(
    g graphprune._attached, r graphprune._ref, p_row text, p_other text
)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('ARRAY(SELECT v.value FROM (%s EXCEPT %s) v WHERE v.value IS NOT NULL)',
        graphprune._texts_sql(g, r, p_row, NULL), graphprune._texts_sql(g, r, p_other, NULL))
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
                format(CASE r.form WHEN 'array' THEN 'num_nonnulls(VARIADIC %s) > 0' ELSE '%s IS NOT NULL' END,
                    graphprune._named_source_sql(r)),
                graphprune._condition_sql(g, r, 'e')),
            ' OR ') || ')'
        FROM graphprune._sources(g) r
    ), 'true');
END
$$;

-- Those of these integers that fit into so many bits and a sign.
CREATE OR REPLACE FUNCTION graphprune._integers_within(p_values text[], p_bits integer)
RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ARRAY(SELECT v FROM unnest(p_values) v WHERE v::numeric <@ numrange(-(2.0 ^ p_bits), 2.0 ^ p_bits))
$$;

-- The condition that e names one of the source's rows whose keys are in the text array p_keys_sql.
-- It is written so that the index on e's column serves it. A text column that spells an integer or a uuid otherwise
-- than PostgreSQL prints it is therefore missed, and such a row waits for a rescan.
CREATE OR REPLACE FUNCTION graphprune._names_these_sources_sql(
    g graphprune._attached, r graphprune._ref, p_keys_sql text
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    t pg_type := (
        SELECT base
        FROM graphprune._column(g.table_oid, r.targets[1]) a
        JOIN pg_type base ON base.oid = graphprune._base_type(a.atttypid)
    );
    v_element oid := CASE r.form WHEN 'array' THEN t.typelem ELSE t.oid END;
    -- The source's key may be a wider integer than the column that names it, and a cast of such a key would fail.
    v_bits integer := (
        SELECT 8 * typlen - 1 FROM pg_type
        WHERE oid = graphprune._base_type(v_element) AND graphprune._type_class(oid) = 'integer');
    -- The planner can work this out in advance, and so tells from its statistics whether a source has many entities.
    v_keys text := format('%s::%s[]',
        coalesce('graphprune._integers_within(' || p_keys_sql || ', ' || v_bits || ')', p_keys_sql),
        graphprune._type_name(v_element));
BEGIN
    RETURN concat_ws(' AND ',
        CASE r.form
            WHEN 'array' THEN format('e.%I OPERATOR(pg_catalog.&&) %s', r.targets[1], v_keys)
            ELSE format('e.%I %s ANY (%s)', r.targets[1], graphprune._equality_of(g.table_oid, r.targets[1]), v_keys)
        END,
        graphprune._condition_sql(g, r, 'e'));
END
$$;

-- The bank of the entity e. A graph with no banks has one, whose name is empty.
CREATE OR REPLACE FUNCTION graphprune._bank_sql(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce((graphprune._hook_preset(g)).bank_sql, $sql$''::text$sql$)
$$;

-- The row p_alias as a JSON object of texts, which is how rows are saved and shown. to_jsonb would lose JSON's own
-- null, an array's bounds and a float's digits. The statement must run under the settings of _set_exact_text.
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
