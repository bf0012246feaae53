CREATE OR REPLACE FUNCTION graphprune.resume(graph text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(graph);
BEGIN
    PERFORM graphprune._end_load(g);
    UPDATE graphprune._attached SET paused = false WHERE id = g.id;
END
$$;

COMMENT ON FUNCTION graphprune.resume IS 'Lets collection go on after a pause.';
