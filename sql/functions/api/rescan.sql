CREATE OR REPLACE FUNCTION graphprune.rescan(graph text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(graph);
BEGIN
    -- The rescan covers whatever was missed until now, so that is noted first.
    PERFORM graphprune._end_load(g);
    UPDATE graphprune._attached SET missed = NULL WHERE id = g.id;
    PERFORM graphprune._start_rescan(g, 'rescan');
END
$$;

COMMENT ON FUNCTION graphprune.rescan IS
    'Queues every entity again. What it finds unused, or never used, is deleted after the grace.';
