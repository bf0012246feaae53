-- Where a saved row's values belong after the host's migrations.
--
-- A saved row has its values under the names that its columns had then, and points at a layout, which says what that
-- table and those columns were. Layouts are followed through renames, so a value comes back to the column that it
-- would be in had the row never gone. The value of a column that was dropped goes with that column, unless another
-- column had taken its name before the layout was next stored. That is how many migrations change a column's type.
--
-- Rows come back only into their own table, or into its restore from a dump. In a table that a migration has made anew
-- under the same name, their keys may mean anything.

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

-- The table that stands in the place of a layout's now, or NULL.
CREATE OR REPLACE FUNCTION graphprune._in_place_of(g graphprune._attached, l graphprune_private._layouts)
RETURNS oid
LANGUAGE sql STABLE
AS $$
    SELECT CASE WHEN l.depth = 0 THEN g.table_oid ELSE coalesce(
        (SELECT r.host_table FROM unnest(g.refs) r WHERE r.mark = l.mark),
        (SELECT oid FROM pg_class WHERE oid = l.table_oid AND l.lineage = graphprune._lineage()),
        graphprune._table(l.schema_name, l.table_name)) END
$$;

-- A layout as its table is now. g is the graph that saved it, with its references followed. If the table is gone,
-- table_oid is NULL.
CREATE OR REPLACE FUNCTION graphprune._follow_layout(g graphprune._attached, l graphprune_private._layouts)
RETURNS graphprune_private._layouts
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table oid := graphprune._in_place_of(g, l);
    v_is_own boolean;
    v_is_same boolean;
    v_columns name[];
    v_all_columns name[];
BEGIN
    -- The table that stands in its place may be another.
    IF v_table IS NULL
        OR EXISTS (SELECT FROM graphprune_private._layout_changes WHERE layout_id = l.id AND table_is_gone)
    THEN
        v_is_own := false;
    -- In another catalog, the saved rows themselves came from the dump that brought the table.
    ELSIF v_table = l.table_oid OR l.lineage IS DISTINCT FROM graphprune._lineage() THEN
        v_is_own := true;
    ELSIF g.sweep IS NULL THEN
        -- A dump carries our triggers, and a migration makes none. A table that is no longer owned has lost them.
        v_is_own := EXISTS (SELECT FROM graphprune._our_triggers() WHERE host_table = v_table AND graph_id = g.id::text)
            OR l.depth > 0 AND NOT EXISTS (SELECT FROM unnest(g.refs) r WHERE r.mark = l.mark);
    ELSE
        -- A swept graph has no trigger to go by. But a restore brings the rows before their key, and a new table is
        -- empty.
        EXECUTE format('SELECT EXISTS (SELECT FROM %s)', graphprune._entities_sql(g)) INTO v_is_own;
    END IF;
    IF NOT v_is_own THEN
        l.table_oid := NULL;
        RETURN l;
    END IF;

    v_is_same := graphprune._is_same_table(l.lineage, l.table_oid, v_table);
    v_columns := graphprune._columns_now(v_table, l.columns, CASE WHEN v_is_same THEN l.attnums END);
    v_all_columns := ARRAY(SELECT attname FROM graphprune._columns_of(v_table));
    l.table_oid := v_table;
    -- In a table that was made anew, a column that is missing beside one that is new may be that same column.
    l.untraced := NOT v_is_same
        AND array_remove(v_columns, NULL) <> array_remove(l.columns, NULL)
        AND NOT v_all_columns <@ l.all_columns;
    IF NOT l.untraced THEN
        SELECT * INTO l.schema_name, l.table_name FROM graphprune._names_of(v_table);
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

-- The layouts of the saved rows at p_tids, as their tables are now.
CREATE OR REPLACE FUNCTION graphprune._layouts_of(g graphprune._attached, p_tids tid[])
RETURNS SETOF graphprune_private._layouts
LANGUAGE sql STABLE
AS $$
    SELECT l.*
    FROM (SELECT DISTINCT s.layout_id FROM graphprune_private._saved_rows s WHERE s.ctid = ANY (p_tids)) each_once,
        graphprune._layout_now(g, each_once.layout_id) l
$$;

-- Stores what a described graph's layouts are now, so that a rename is still known after a dump, an added value after a
-- rewrite, and a table that was made anew after it has been given triggers.
CREATE OR REPLACE FUNCTION graphprune._store_layouts(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_stored graphprune_private._layouts;
    l graphprune_private._layouts;
    v_added record;
    v_saved_as name;
BEGIN
    FOR v_stored IN SELECT * FROM graphprune_private._layouts WHERE graph_id = g.id LOOP
        l := graphprune._follow_layout(g, v_stored);
        IF l.table_oid IS NULL AND graphprune._in_place_of(g, v_stored) IS NOT NULL THEN
            INSERT INTO graphprune_private._layout_changes AS known (layout_id, table_is_gone) VALUES (l.id, true)
            ON CONFLICT (layout_id) DO UPDATE SET table_is_gone = true WHERE NOT known.table_is_gone;
        END IF;
        CONTINUE WHEN l.table_oid IS NULL OR l.untraced;

        -- An added column joins the layout under a name that no saved row has, and is then followed like the others.
        FOR v_added IN
            SELECT * FROM jsonb_each(graphprune._added_values(l)) WHERE (key = ANY (l.columns)) IS NOT TRUE
        LOOP
            v_saved_as := gen_random_uuid();
            l.saved_as := l.saved_as || v_saved_as;
            l.columns := l.columns || v_added.key::name;
            INSERT INTO graphprune_private._layout_changes AS known (layout_id, added_values)
            VALUES (l.id, jsonb_build_object(v_saved_as, v_added.value))
            ON CONFLICT (layout_id) DO UPDATE SET added_values = known.added_values || excluded.added_values;
        END LOOP;
        l.attnums := graphprune._column_numbers(l.table_oid, l.columns);

        UPDATE graphprune_private._layouts
        SET (schema_name, table_name, table_oid, lineage, saved_as, columns, attnums, all_columns)
            = (l.schema_name, l.table_name, l.table_oid, l.lineage, l.saved_as, l.columns, l.attnums, l.all_columns)
        WHERE id = l.id AND l <> v_stored;
    END LOOP;
END
$$;

-- The value that the live rows got in each column that was added since a layout's rows were saved, as text under the
-- column's name. PostgreSQL keeps that value in its catalog, but only until the table is rewritten.
CREATE OR REPLACE FUNCTION graphprune._added_values(l graphprune_private._layouts)
RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT coalesce(jsonb_object_agg(a.attname, array_to_string(a.attmissingval, '')), '{}')
        FROM graphprune._family(l.table_oid) t, graphprune._columns_of(t) a
        WHERE a.atthasmissing AND (a.attname = ANY (l.columns)) IS NOT TRUE
    ) || graphprune._under_new_names(
        l, coalesce((SELECT added_values FROM graphprune_private._layout_changes WHERE layout_id = l.id), '{}'));
END
$$;
CALL graphprune._give_settings('_added_values', 'exact text');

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
