-- Following what a stored graph knows through the host's migrations: its table, its key, and each reference's table
-- and columns. This is the first half of describing a graph. It looks for nothing new and writes no SQL for the
-- references, so it is cheap enough for a trigger that a migration has left out of date.

CREATE OR REPLACE FUNCTION graphprune._follow_graph(p_stored graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_entities(p_stored);
BEGIN
    IF g.table_oid IS NOT NULL THEN
        g.refs := ARRAY(SELECT graphprune._follow_reference(r, p_stored, g) FROM unnest(g.refs) r);
    END IF;
    RETURN g;
END
$$;
CALL graphprune._give_settings('_follow_graph', 'by index');

-- Whether column numbers that a stored graph holds for the table p_then are still those of the table p_now.
CREATE OR REPLACE FUNCTION graphprune._is_same_table(p_lineage text, p_then oid, p_now oid)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (p_then = p_now AND p_lineage = graphprune._lineage()) IS TRUE
$$;

-- The graph with its table, key and outbox column as they are now. If the key is gone, g.key.columns is NULL.
CREATE OR REPLACE FUNCTION graphprune._follow_entities(p_stored graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    g graphprune._attached := graphprune._locate(p_stored);
    v_is_same boolean := graphprune._is_same_table(g.lineage, p_stored.table_oid, g.table_oid);
    v_columns name[] := coalesce(
        (graphprune._hook_preset(g)).key,
        graphprune._columns_now(g.table_oid, (g.key).columns, CASE WHEN v_is_same THEN g.key_attnums END));
BEGIN
    IF g.table_oid IS NULL THEN
        RETURN g;
    END IF;

    -- A graph keeps its key, since that is what its queue and its saved rows know entities by. Only in a table that
    -- was made anew can a missing column have been renamed unseen.
    IF v_columns = '{}' OR array_position(v_columns, NULL) > 0 AND NOT v_is_same THEN
        SELECT i.columns INTO v_columns
        FROM graphprune._unique_indexes(g.table_oid) i
        WHERE i.is_not_null AND NOT i.is_partial;
    END IF;
    IF v_columns IS NULL OR array_position(v_columns, NULL) > 0 THEN
        g.key := NULL;
    ELSE
        g.key := graphprune._handle_on(g.table_oid, v_columns);
        g.key_attnums := graphprune._column_numbers(g.table_oid, v_columns);
        -- Either form costs one probe for each key.
        SELECT CASE cardinality(v_columns) WHEN 1 THEN format('e.%I %s ANY ($1::%s[])', name, equals, key_type)
            ELSE format(
                'e.ctid = ANY (ARRAY(SELECT (SELECT e.ctid FROM %s WHERE %s LIMIT 1) FROM unnest($1) v (value)))',
                graphprune._entities_sql(g), (g.key).named_sql) END
        INTO g.among_sql
        FROM graphprune._typed_columns(g.table_oid, v_columns);
    END IF;

    IF g.outbox IS NOT NULL THEN
        g.outbox := coalesce(
            (graphprune._columns_now(
                g.table_oid, ARRAY[g.outbox], CASE WHEN v_is_same THEN ARRAY[g.outbox_attnum] END))[1],
            g.outbox);
        g.outbox_attnum := (SELECT attnum FROM graphprune._column(g.table_oid, g.outbox));
    END IF;
    RETURN g;
END
$$;

-- A stored reference as it is now, given its graph as stored and after _follow_entities. Nothing is forgotten: a
-- reference that has lost a column stays, in a state that says so. A foreign key is 'keyless' until describe.sql
-- finds its constraint again.
CREATE OR REPLACE FUNCTION graphprune._follow_reference(
    r graphprune._ref, p_stored graphprune._attached, g graphprune._attached
)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- A table in the graph's own schema is renamed along with that schema.
    v_schema name := CASE r.schema_name WHEN p_stored.schema_name THEN g.schema_name ELSE r.schema_name END;
    v_marker name := format(CASE r.role
        WHEN 'source' THEN 'graphprune_%s_delete' WHEN 'nested' THEN '~ graphprune_%s_exact' ELSE 'Graphprune_%s_hold'
    END, r.mark);
    -- Its table is found by its marker, or else by its foreign key, or else by its name.
    v_table oid := coalesce(
        CASE WHEN r.watched AND g.sweep IS NULL AND r.role IN ('use', 'owned', 'nested', 'source')
            THEN graphprune._marked_table(v_marker, g.id, r.host_table, v_schema, r.table_name) END,
        (SELECT conrelid FROM pg_constraint
         WHERE (conrelid, conname, confrelid) = (r.host_table, r.key_name, g.table_oid)),
        graphprune._table(v_schema, r.table_name));
    v_is_same boolean := graphprune._is_same_table(g.lineage, r.host_table, v_table);
    v_columns name[] := graphprune._columns_now(v_table, r.columns, CASE WHEN v_is_same THEN r.attnums END);
    v_has_same_entities boolean := graphprune._is_same_table(g.lineage, p_stored.table_oid, g.table_oid);
    v_targets name[] := r.targets;
    v_main integer := CASE r.form WHEN 'foreign key' THEN 1 ELSE cardinality(r.columns) END;
    v_condition name;
BEGIN
    IF array_position(v_columns, NULL) > 0 THEN
        r.untraced := CASE r.state WHEN 'gone' THEN r.untraced ELSE v_table IS NOT NULL AND NOT v_is_same END;
        -- A declared reference is gone only with the column that it is known by, which may still hold keys otherwise.
        r.state := CASE WHEN r.form <> 'foreign key' AND r.role <> 'ignored' AND v_columns[v_main] IS NOT NULL
            THEN 'broken' ELSE 'gone' END;
        r.host_table := v_table;
        r.attnums := NULL;
        r.columns[v_main] := CASE r.state WHEN 'broken' THEN v_columns[v_main] ELSE r.columns[v_main] END;
        RETURN r;
    END IF;

    -- After a rename, the name that it has given up becomes its declared one. Whatever takes that name stops the graph
    -- (see health/suspects.sql). An earlier name that something has taken stays, since the application may be writing
    -- there.
    IF (v_table, v_columns[v_main]) IS DISTINCT FROM (graphprune._table(r.schema_name, r.table_name), r.columns[v_main])
        AND NOT EXISTS (
            SELECT FROM graphprune._column(graphprune._former_table(g, r), r.declared_column) a
            WHERE (a.attrelid, a.attnum) IS DISTINCT FROM (r.host_table, r.attnums[v_main]))
    THEN
        r.declared_schema := nullif(r.schema_name, p_stored.schema_name);
        r.declared_table := r.table_name;
        r.declared_column := r.columns[v_main];
    END IF;
    SELECT * INTO r.schema_name, r.table_name FROM graphprune._names_of(v_table);
    r.host_table := v_table;
    r.columns := v_columns;
    r.attnums := graphprune._column_numbers(v_table, v_columns);
    r.state := CASE r.form WHEN 'foreign key' THEN 'keyless' ELSE 'present' END;
    IF r.role IN ('ignored', 'nested') THEN
        RETURN r;
    END IF;

    IF v_targets IS NULL OR v_targets = (p_stored.key).columns THEN
        v_targets := coalesce((g.key).columns, v_targets);
    ELSE
        v_targets := graphprune._columns_now(
            g.table_oid, v_targets, CASE WHEN v_has_same_entities THEN r.target_attnums END);
    END IF;
    IF r.condition_column IS NOT NULL THEN
        v_is_same := CASE r.role WHEN 'source' THEN v_has_same_entities ELSE v_is_same END;
        v_condition := (graphprune._columns_now(
            graphprune._naming_table(g, r), ARRAY[r.condition_column],
            CASE WHEN v_is_same THEN ARRAY[r.condition_attnum] END))[1];
    END IF;

    IF array_position(v_targets, NULL) > 0 OR r.condition_column IS NOT NULL AND v_condition IS NULL THEN
        r.state := 'broken';
        r.target_attnums := NULL;
        r.condition_attnum := NULL;
        RETURN r;
    END IF;

    r.targets := v_targets;
    r.target_attnums := graphprune._column_numbers(g.table_oid, v_targets);
    r.condition_column := v_condition;
    r.condition_attnum := (SELECT attnum FROM graphprune._column(graphprune._naming_table(g, r), v_condition));
    IF graphprune._expressions_of(r) -> 'column_types' <> (
        SELECT jsonb_agg(type_name)
        FROM graphprune._typed_columns(graphprune._naming_table(g, r), graphprune._naming_columns(r)))
    THEN
        r.state := 'broken';
    END IF;
    RETURN r;
END
$$;

-- The table that now has the name under which a reference was declared.
CREATE OR REPLACE FUNCTION graphprune._former_table(g graphprune._attached, r graphprune._ref)
RETURNS oid
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._table(coalesce(r.declared_schema, g.schema_name), r.declared_table)
$$;
