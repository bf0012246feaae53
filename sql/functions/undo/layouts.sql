-- Where a saved row's values belong after the host's migrations.
--
-- A saved row has its values under the names that its columns had then, and points at a layout, which says what that
-- table and those columns were. Layouts are followed through renames, so a value comes back to the column that it
-- would be in had the row never gone. The value of a column that was dropped goes with that column, unless another
-- column had taken its name before the layout was next stored. That is how many migrations change a column's type.

-- The layout under which rows of a table are saved now. r is the reference that owns them, or NULL for the entities.
CREATE OR REPLACE FUNCTION graphprune._layout_to_save_in(g graphprune._attached, r graphprune._ref)
RETURNS uuid
LANGUAGE plpgsql
AS $$
DECLARE
    v_table oid := coalesce(r.host_table, g.table_oid);
    v_columns name[];
    v_attnums smallint[];
    v_id uuid;
BEGIN
    SELECT array_agg(attname), array_agg(attnum) INTO v_columns, v_attnums FROM graphprune._columns_of(v_table);

    SELECT l.id INTO v_id
    FROM graphprune_private._layouts l
    WHERE (l.graph_id, l.table_oid, l.lineage, l.depth) = (g.id, v_table, g.lineage, coalesce(r.depth, 0))
      AND (l.saved_as, l.columns, l.attnums) = (v_columns, v_columns, v_attnums)
      AND l.mark IS NOT DISTINCT FROM r.mark;
    IF NOT FOUND THEN
        INSERT INTO graphprune_private._layouts (
            graph_id, depth, mark, schema_name, table_name, table_oid, lineage, saved_as, columns, attnums, all_columns
        )
        SELECT g.id, coalesce(r.depth, 0), r.mark, n.*, v_table, g.lineage, v_columns, v_columns, v_attnums, v_columns
        FROM graphprune._names_of(v_table) n
        RETURNING id INTO v_id;
    END IF;
    RETURN v_id;
END
$$;

-- A layout as its table is now. g is the graph that saved it, with its references followed. If the table is gone,
-- table_oid is NULL.
CREATE OR REPLACE FUNCTION graphprune._follow_layout(g graphprune._attached, l graphprune_private._layouts)
RETURNS graphprune_private._layouts
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table oid := CASE WHEN l.depth = 0 THEN g.table_oid ELSE coalesce(
        (SELECT r.host_table FROM unnest(g.refs) r WHERE r.mark = l.mark),
        (SELECT oid FROM pg_class WHERE oid = l.table_oid AND l.lineage = graphprune._lineage()),
        graphprune._table(l.schema_name, l.table_name)) END;
    v_is_same boolean := graphprune._is_same_table(l.lineage, l.table_oid, v_table);
    v_columns name[] := graphprune._columns_now(v_table, l.columns, CASE WHEN v_is_same THEN l.attnums END);
    v_all_columns name[] := ARRAY(SELECT attname FROM graphprune._columns_of(v_table));
BEGIN
    l.table_oid := v_table;
    -- In a table that was made anew, a column that is missing beside one that is new may be that same column.
    l.untraced := NOT v_is_same
        AND array_remove(v_columns, NULL) <> array_remove(l.columns, NULL)
        AND NOT v_all_columns <@ l.all_columns;
    IF v_table IS NOT NULL AND NOT l.untraced THEN
        SELECT n.schema_name, n.table_name INTO l.schema_name, l.table_name FROM graphprune._names_of(v_table) n;
        l.lineage := graphprune._lineage();
        l.columns := v_columns;
        l.attnums := graphprune._column_numbers(v_table, v_columns);
        l.all_columns := v_all_columns;
    END IF;
    RETURN l;
END
$$;

-- The layout with this id, as its table is now. g is the described graph at hand, which usually saved it.
CREATE OR REPLACE FUNCTION graphprune._layout_now(g graphprune._attached, p_layout_id uuid)
RETURNS graphprune_private._layouts
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    l graphprune_private._layouts := (SELECT stored FROM graphprune_private._layouts stored WHERE id = p_layout_id);
BEGIN
    IF l.graph_id <> g.id THEN
        g := graphprune._follow_graph(graphprune._stored_graph(l.graph_id));
    END IF;
    RETURN graphprune._follow_layout(g, l);
END
$$;

-- Stores what a described graph's layouts are now, so that a rename is still known after a dump.
CREATE OR REPLACE FUNCTION graphprune._store_layouts(g graphprune._attached)
RETURNS void
LANGUAGE sql
AS $$
    UPDATE graphprune_private._layouts stored
    SET (schema_name, table_name, table_oid, lineage, columns, attnums, all_columns)
        = (l.schema_name, l.table_name, l.table_oid, l.lineage, l.columns, l.attnums, l.all_columns)
    FROM graphprune_private._layouts known, graphprune._follow_layout(g, known) l
    WHERE known.graph_id = g.id AND stored.id = known.id AND l <> known AND l.table_oid IS NOT NULL AND NOT l.untraced
$$;

-- A saved row with its values under the names that a layout's columns have now.
CREATE OR REPLACE FUNCTION graphprune._under_new_names(l graphprune_private._layouts, p_row jsonb)
RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF l.columns = l.saved_as THEN
        RETURN p_row;
    END IF;
    RETURN (
        SELECT coalesce(jsonb_object_agg(c.name, p_row -> c.saved_as), '{}')
        FROM unnest(l.saved_as, l.columns) c (saved_as, name)
        WHERE c.name IS NOT NULL AND p_row ? c.saved_as
    );
END
$$;
