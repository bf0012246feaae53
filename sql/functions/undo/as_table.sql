-- Saved rows, shown as a table with typed columns. A reference's own SQL can then ask about them as it would about
-- live rows, whatever its form.

-- A subquery for the saved rows that are at the places in the array $1 and have one of p_layouts, which must all be of
-- one table. It has p_columns of that table, and each row's place as "saved at". Its ctid is that of no live row.
-- Whatever names a key that another row has taken now means that one, so a row that has moved aside (see replaced.sql)
-- is left out, unless p_with_moved.
CREATE OR REPLACE FUNCTION graphprune._saved_table_sql(
    g graphprune._attached, p_layouts graphprune_private._layouts[], p_columns name[], p_with_moved boolean
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT '(' || string_agg(
            format(
                'SELECT s.ctid AS "saved at", ''(0,0)''::tid AS ctid, %s FROM graphprune_private._saved_rows s '
                'WHERE s.ctid = ANY ((SELECT $1)::tid[]) AND s.layout_id = %L '
                'AND (%L OR s.reason <> ''replaced'' OR s.key = graphprune._shown_key(s.key))',
                (SELECT string_agg(graphprune._saved_column_sql(g, l, a), ', ' ORDER BY a.attnum)
                 FROM graphprune._columns_of(l.table_oid) a
                 WHERE a.attname = ANY (p_columns)),
                l.id, p_with_moved),
            ' UNION ALL ') || ' OFFSET 0)'
        FROM unnest(p_layouts) l
    );
END
$$;

-- One column of that subquery.
CREATE OR REPLACE FUNCTION graphprune._saved_column_sql(
    g graphprune._attached, l graphprune_private._layouts, a pg_catalog.pg_attribute
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_type oid := graphprune._base_type(a.atttypid);
    v_text text := CASE
        -- Reading the key from the row would fetch the whole row, however large.
        WHEN l.table_oid = g.table_oid AND ARRAY[a.attname] = (g.key).columns THEN 'graphprune._shown_key(s.key)'
        ELSE format('coalesce(s.row ->> %L, %L)',
            l.saved_as[array_position(l.columns, a.attname)], graphprune._added_values(l) ->> a.attname)
    END;
BEGIN
    RETURN format('%s%s AS %I',
        CASE WHEN graphprune._type_class(v_type) IN ('integer', 'uuid', 'text', 'bytea')
            THEN graphprune._read_sql(v_type, v_text)
            ELSE format('graphprune._saved_value(%s, NULL::%s)', v_text, graphprune._type_name(v_type)) END,
        graphprune._collate(a.attcollation), a.attname);
END
$$;

-- The places of the saved rows that are joined to a live one. p_saved_sql and p_live_sql are the two FROM items, and
-- p_match is the condition. p_probe is that condition for an index, or NULL if none can be used.
CREATE OR REPLACE FUNCTION graphprune._saved_joined(
    g graphprune._attached, p_tids tid[], p_saved_sql text, p_live_sql text, p_match text, p_probe text
)
RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_joined tid[];
BEGIN
    -- Across shards, Citus can run only a plain join.
    IF p_probe IS NULL OR graphprune._is_on_shards(g) THEN
        RETURN graphprune._saved_joined_by_scan(p_tids, p_saved_sql, p_live_sql, p_match);
    END IF;
    EXECUTE format('SELECT ARRAY(SELECT "saved at" FROM %s WHERE (SELECT true FROM %s WHERE %s LIMIT 1))',
        p_saved_sql, p_live_sql, p_probe)
    INTO v_joined
    USING p_tids;
    RETURN v_joined;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._saved_joined_by_scan(
    p_tids tid[], p_saved_sql text, p_live_sql text, p_match text
)
RETURNS tid[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = on
SET enable_mergejoin = off
AS $$
DECLARE
    v_joined tid[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT DISTINCT "saved at" FROM %s JOIN %s ON %s)', p_saved_sql, p_live_sql, p_match)
    INTO v_joined
    USING p_tids;
    RETURN v_joined;
END
$$;
CALL graphprune._set_planner('_saved_joined_by_scan', 'whole tables');

-- What the saved rows at p_tids point at, in any graph: a row for each use or owned reference in their tables, with its
-- described graph, the values that are named through it, and the place of the row that names each. g is the graph at
-- hand, which usually saved those rows.
CREATE OR REPLACE FUNCTION graphprune._named_by_saved(g graphprune._attached, p_tids tid[])
RETURNS TABLE (graph graphprune._attached, ref graphprune._ref, tids tid[], named_values text[])
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_table oid;
    v_layouts graphprune_private._layouts[];
BEGIN
    FOR v_table, v_layouts IN
        SELECT l.table_oid, array_agg(l)
        FROM graphprune._layouts_of(g, p_tids) l
        WHERE l.table_oid IS NOT NULL
        GROUP BY l.table_oid
    LOOP
        FOR graph IN SELECT * FROM graphprune._graphs_on(v_table) LOOP
            graph := CASE graph.id WHEN g.id THEN g ELSE graphprune._describe(graph) END;
            FOR ref IN SELECT * FROM graphprune._holders(graph) r WHERE r.host_table = v_table LOOP
                EXECUTE format(
                    'SELECT array_agg(u."saved at"), array_agg(v.value) FROM %s u, LATERAL (%s) v '
                    'WHERE v.value IS NOT NULL',
                    graphprune._saved_table_sql(g, v_layouts, graphprune._host_columns_read(ref), true),
                    graphprune._texts_sql(graph, ref, 'u', NULL))
                INTO tids, named_values
                USING p_tids;
                RETURN NEXT;
            END LOOP;
        END LOOP;
    END LOOP;
END
$$;
