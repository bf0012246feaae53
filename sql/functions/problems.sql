-- What is wrong with a graph's tables: the faults that stop collection, or else what only hampers it.
CREATE OR REPLACE FUNCTION graphprune._schema_problems(p_schema text, p_graph_id integer)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
ROWS 1
AS $$
DECLARE
    -- A role that only monitors is not expected to have a collector's rights.
    v_as_collector boolean := has_table_privilege('graphprune._queue', 'DELETE');
BEGIN
    RETURN QUERY SELECT * FROM graphprune._faults(p_schema, v_as_collector, true);
    IF FOUND THEN
        RETURN;
    END IF;

    RETURN QUERY
    SELECT
        format('trigger %s on %s is missing or disabled', t.name, t.host_table),
        'graphprune install repairs it, and rescans'
    FROM graphprune._missing_triggers(p_schema, p_graph_id) t
    UNION ALL
    SELECT
        format('the foreign key from %s (%s) to entities has no index, so orphans cost a scan of that table',
            k.host_table, listed.columns),
        format('CREATE INDEX CONCURRENTLY ON %s (%s);', k.host_table, listed.columns)
    FROM graphprune._other_keys(p_schema) k,
        LATERAL (SELECT string_agg(quote_ident(name), ', ') FROM unnest(k.columns) name) listed (columns)
    WHERE NOT EXISTS (
        SELECT FROM pg_index i
        JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0]
        WHERE i.indrelid = k.host_table
          AND i.indisvalid
          AND a.attname = ANY (k.columns)
          AND (i.indpred IS NULL OR pg_get_expr(i.indpred, i.indrelid) = format('(%I IS NOT NULL)', a.attname))
        OFFSET 0
    );
END
$$;
