CREATE OR REPLACE FUNCTION graphprune.relink_batch(graph text, bank text DEFAULT NULL, batch_size integer DEFAULT 1000)
RETURNS graphprune.counters
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._one_batch(graph, 'relink', bank, batch_size)
$$;

COMMENT ON FUNCTION graphprune.relink_batch IS
    'Claims units that lost links, and tops them up. queues_drained is false while more are due.';
