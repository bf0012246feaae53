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
                'WHERE s.ctid = ANY ((SELECT $1::tid[])::tid[]) AND s.layout_id = %L '
                'AND (%L OR s.reason <> ''replaced'' OR s.key = graphprune._shown_key(s.key))',
                (SELECT string_agg(format('%s%s AS %I',
                    CASE WHEN c.class IN ('integer', 'uuid', 'text', 'bytea') THEN graphprune._read_sql(c.type, value)
                        ELSE format('graphprune._saved_value(%s, NULL::%s)', value, c.type_name) END,
                    c.collated, c.name), ', ')
                 FROM graphprune._typed_columns(l.table_oid, ARRAY(SELECT DISTINCT unnest(p_columns))) c, concat(CASE
                    -- Reading the key from the row would fetch the whole row, however large.
                    WHEN l.table_oid = g.table_oid AND ARRAY[c.name] = (g.key).columns
                        THEN 'graphprune._shown_key(s.key)'
                    ELSE format('coalesce(s.row ->> %L, %L)',
                        l.saved_as[array_position(l.columns, c.name)], graphprune._added_values(l) ->> c.name)
                 END) value),
                l.id, p_with_moved),
            ' UNION ALL ') || ' OFFSET 0)'
        FROM unnest(p_layouts) l
    );
END
$$;

-- The places of those saved rows at p_tids that are joined to a live one, by the reference r or by their own key or
-- name. p_saved_sql and p_live_sql are the two FROM items. r has the condition, and says whether an index serves it.
CREATE OR REPLACE FUNCTION graphprune._saved_joined_by(
    g graphprune._attached, r graphprune._ref, p_tids tid[], p_saved_sql text, p_live_sql text
)
RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_joined tid[];
BEGIN
    -- Across shards, Citus can run only a plain join.
    IF NOT r.indexed OR graphprune._is_on_shards(g) THEN
        RETURN ARRAY(SELECT graphprune._scan(r,
            format('SELECT DISTINCT "saved at"::text FROM %s JOIN %s ON %s', p_saved_sql, p_live_sql, r.match),
            p_tids::text[])::tid);
    END IF;
    EXECUTE format('SELECT ARRAY(SELECT "saved at" FROM %s WHERE (SELECT true FROM %s WHERE %s LIMIT 1))',
        p_saved_sql, p_live_sql, r.probe)
    INTO v_joined
    USING p_tids;
    RETURN v_joined;
EXCEPTION WHEN data_exception THEN
    PERFORM graphprune._raise_unreadable(r, SQLSTATE) WHERE r.role IS NOT NULL;
    RAISE;
END
$$;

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
                    graphprune._saved_table_sql(
                        g, v_layouts, graphprune._columns_read(ref, p_of_entities => false), true),
                    graphprune._texts_sql(graph, ref, 'u', NULL))
                INTO tids, named_values
                USING p_tids;
                RETURN NEXT;
            END LOOP;
        END LOOP;
    END LOOP;
END
$$;
