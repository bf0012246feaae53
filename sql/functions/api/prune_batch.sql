CREATE OR REPLACE FUNCTION graphprune.prune_batch(graph text, bank text DEFAULT NULL, batch_size integer DEFAULT 1000)
RETURNS graphprune.counters
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._one_batch(graph, 'prune', bank, batch_size)
$$;

COMMENT ON FUNCTION graphprune.prune_batch IS
    'Claims one batch, and deletes its garbage. queues_drained is false while more is due to be pruned.';
