-- What the Django app reads before and after it attaches a table, in order to say what changed.

-- The graph of a table as it is stored, in the words of attach_table: a row for each setting that has a value, and one
-- for each reference. A table that has no graph gives no rows.
CREATE OR REPLACE FUNCTION graphprune._declaration_of_table(p_table oid)
RETURNS TABLE (argument text, value text)
LANGUAGE plpgsql STABLE STRICT
SET search_path = pg_catalog, pg_temp
SET intervalstyle = postgres
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_of_table(p_table);
BEGIN
    IF g.asks_for_roles THEN
        RETURN QUERY
        SELECT graphprune._argument_for(r.role), graphprune._as_typed(g, r) COLLATE "default"
        FROM unnest(g.refs) r
        UNION ALL
        SELECT setting.*
        FROM graphprune.graphs shown, jsonb_each_text(jsonb_strip_nulls(to_jsonb(shown))) setting
        WHERE shown.id = g.number AND setting.key IN (
            'name', 'keep', 'outbox', 'sweep', 'daily_limit', 'grace', 'undo_window', 'collect_never_used');
    END IF;
END
$$;
