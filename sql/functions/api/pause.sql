CREATE OR REPLACE FUNCTION graphprune.pause(graph text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(graph);
BEGIN
    PERFORM graphprune._wait_for_batches(g);
    UPDATE graphprune._attached SET paused = true WHERE id = g.id;
END
$$;

COMMENT ON FUNCTION graphprune.pause IS 'Stops collection, and waits for the batches in flight. Capture goes on.';
