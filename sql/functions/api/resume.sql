CREATE OR REPLACE FUNCTION graphprune.resume(graph text)
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    UPDATE graphprune._attached SET paused = false WHERE id = (SELECT id FROM graphprune._graph_named(graph))
$$;

COMMENT ON FUNCTION graphprune.resume IS 'Lets collection go on after a pause.';
